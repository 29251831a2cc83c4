import { error, quote, type Finding } from '../../common/diagnostics';

const MAX_LENGTH = 256;

/** Node-RED's property expressions, without those that nest one in another. */
const EXPRESSION = /^([^\s.[\]'"]+)(?:\.[\w$][^\s.[\]'"]*|\[(?:\d+|"[^"]+"|'[^']+')\])*$/;

const OF_ONE_DELIVERY = new Set(['_msgid', '_delivery', 'attempt', 'redelivered']);

/** The property of `msg` that an `idempotencyKey` names. */
export const keyPropertyOf = (key: string): string => key.replace(/^msg\./, '');

/** The names and indexes that lead to the property of a valid key. */
export function namesIn(key: string): string[] {
  return [...keyPropertyOf(key).matchAll(/\["([^"]+)"\]|\['([^']+)'\]|([^.[\]]+)/g)].map(
    ([, double, single, plain]) => double ?? single ?? plain ?? '',
  );
}

export function checkIdempotencyKey(key: string): Finding | undefined {
  if (key === '') return undefined;
  if (key.length > MAX_LENGTH)
    return error('VALUE_TOO_LONG', `has ${key.length} characters`, `Use at most ${MAX_LENGTH}.`);
  const [, first] = EXPRESSION.exec(keyPropertyOf(key)) ?? [];
  if (first === undefined || first === 'msg') {
    const cure = 'Name one property, such as payload.orderId or userProperties["order id"].';
    return error('IDEMPOTENCY_KEY_INVALID', `is ${quote(key)}, which is not a property of msg`, cure);
  }
  if (!OF_ONE_DELIVERY.has(first)) return undefined;
  const reason = `is ${quote(key)}, which differs each time that a message is delivered`;
  return error(
    'IDEMPOTENCY_KEY_UNSTABLE',
    reason,
    'Name a property that its publisher sets, such as payload.orderId.',
  );
}
