import type { Cause } from '../check/test-result';
import { BridgeError, type Fault } from '../common/errors';
import { capitalised } from '../common/words';

/** For each of our codes, Amlen's message id without its prefix. */
const CODES = {
  FAILED: '0100',
  UNKNOWN_PATH_TYPE: '0111',
  BAD_VALUE: '0112',
  NOT_FOUND: '0113',
  TRAILING_SPACE: '0115',
  BAD_NAME: '0122',
  WRONG_TYPE: '0127',
  EMPTY_LIST: '0132',
  LONG_NAME: '0133',
  MISSING_FIELD: '0134',
  NO_SUCH_OBJECT: '0136',
  BAD_CALL: '0137',
  FIELD_UNKNOWN: '0138',
  UNKNOWN_BODY_TYPE: '0140',
  LONG_VALUE: '0144',
  DEEP_TOPIC: '0276',
  RULE_ENABLED: '0300',
  EDIT_WHILE_DISABLING: '0301',
  CONNECTION_LOCKED: '0302',
  CONNECTION_IN_USE: '0303',
  NO_BROKER: '0304',
  CUSTOM_WIRING: '0305',
  MISSING_PASSWORD: '0305',
  CALLER_GONE: '0305',
  DEPLOY_CONFLICT: '0305',
  DEPLOY_UNSAFE: '0305',
  CANNOT_START: '0305',
  SOURCE_WITHOUT_DESTINATION: '0305',
  RULE_LIMIT: '0306',
  VERIFY_TLS: '0308',
  VERIFY_CHANNEL: '0309',
  VERIFY_HOST: '0310',
  VERIFY_DOWN: '0311',
  VERIFY_SETTINGS: '0312',
  VERIFY_NAME: '0313',
  VERIFY_OTHER: '0314',
  VERIFY_LOGIN: '0315',
  NOT_RUNNING: '0316',
  NOT_JSON: '6001',
  DONE: '6011',
  BAD_END: '6210',
  RETAINED_ON_QUEUE: '6211',
  RETAINED_ON_SEVERAL: '6212',
  NEEDLESS_SUB_LEVEL: '6245',
} as const;

export type AnswerCode = keyof typeof CODES;

/** Any other refusal has 400. */
const STATUSES: Partial<Record<AnswerCode, number>> = {
  DONE: 200,
  DEPLOY_CONFLICT: 409,
  FAILED: 500,
  UNKNOWN_PATH_TYPE: 404,
  NOT_FOUND: 404,
  NO_SUCH_OBJECT: 404,
};

export const VERIFY_CODES: Record<Cause, AnswerCode> = {
  settings: 'VERIFY_SETTINGS',
  client: 'VERIFY_OTHER',
  host: 'VERIFY_HOST',
  tls: 'VERIFY_TLS',
  channel: 'VERIFY_CHANNEL',
  login: 'VERIFY_LOGIN',
  name: 'VERIFY_NAME',
  down: 'VERIFY_DOWN',
  admin: 'VERIFY_OTHER',
  state: 'VERIFY_OTHER',
  lock: 'VERIFY_OTHER',
  other: 'VERIFY_OTHER',
};

export interface Answer {
  status: number;
  body: Record<string, unknown>;
}

/** A refused call, which changes nothing. It never quotes a password. */
export class Rejection extends BridgeError {
  constructor(
    override readonly code: AnswerCode,
    reason: string,
    cure: string,
  ) {
    super(code, reason, cure);
  }
}

export const dataAnswer = (data: Record<string, unknown>): Answer => ({
  status: 200,
  body: { Version: 'v1', ...data },
});

export const codedAnswer = (code: AnswerCode, Message: string, status = STATUSES[code] ?? 400): Answer => ({
  ...dataAnswer({ Code: `CWLNA${CODES[code]}`, Message }),
  status,
});

export const doneAnswer = (sentences: readonly string[]): Answer => codedAnswer('DONE', sentences.join(' '));

/** A `Fault` here is an edit that the flow's wiring does not allow. */
export const refusalAnswer = (error: Rejection | Fault): Answer =>
  error instanceof Rejection
    ? codedAnswer(error.code, error.message)
    : codedAnswer('CUSTOM_WIRING', capitalised(error.message));
