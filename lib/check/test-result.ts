import { cureForOneTry, describe, type Explanation } from '../common/errors';

/** The causes of a failed connection, and a report's heading for each. */
export const CAUSES = {
  settings: 'Settings',
  client: "IBM's client is missing",
  host: 'Host or port',
  tls: 'TLS',
  channel: 'Channel',
  login: 'Login',
  name: 'Queue manager name',
  down: 'Server not available',
  admin: 'Admin URL',
  state: 'State queue',
  other: 'Failed',
} as const;

export type Cause = keyof typeof CAUSES;

export interface Failure extends Explanation {
  ok: false;
  cause: Cause;
}

/** Plain data that holds no secret. `reached` is a phrase, such as "QM1 at mq(1414) through channel APP". */
export type TestResult = { ok: true; reached: string; warnings?: string[] } | Failure;

/** The longest that a test waits for a server, whatever a running rule would allow. */
export const MAX_TEST_SECONDS = 30;

export function failure(cause: Cause, { code, reason, cure }: Explanation, ownCure = cure): Failure {
  return { ok: false, cause, code, reason, cure: cureForOneTry(ownCure) };
}

/** One line, in the same words for the editor and the command. */
export function sentenceOf(result: TestResult): string {
  return result.ok
    ? [`Reached ${result.reached}.`, ...(result.warnings ?? [])].join(' ')
    : `${CAUSES[result.cause]}: ${describe(result)}`;
}
