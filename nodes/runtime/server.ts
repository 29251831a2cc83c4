import type { AdminTarget } from '../../lib/amlen/admin/target';
import type { OpenSink } from '../../lib/delivery/sink';
import type { OpenSource } from '../../lib/delivery/source';
import type { Input, Subscription } from '../../lib/flow/intakes';
import type { PlannedEnd } from '../../lib/flow/plan';
import type { Address } from '../../lib/message/message';
import type { MqTarget } from '../../lib/mq/session';
import { isError, type FieldProblem } from '../../lib/rules/problem';
import type { Side } from '../../lib/rules/rule-types';
import { SERVER_FIELDS, SERVER_NODES } from '../../lib/settings/node-types';
import type { OutSettings } from '../../lib/settings/out-node';

/** A configured broker or queue manager. It holds no connection: each source and sink makes its own. */
export interface Server {
  side: Side;
  addresses: string[];
  problems: FieldProblem[];
  sandbox: boolean;
  /** Amlen's REST API, if the user has given it. */
  admin?: AdminTarget;
  /** How to reach a queue manager. */
  target?: MqTarget;
  source(input: Input): OpenSource;
  /** `kind` can decide the protocol. */
  sink(writer: PlannedEnd<OutSettings>, kind: Address['kind']): OpenSink;
  removeSubscription(subscription: Subscription, signal: AbortSignal): Promise<void>;
}

/** Why a node cannot use the server that it names. */
export function serverProblems(
  { side, server: id }: Pick<PlannedEnd<unknown>, 'side' | 'server'>,
  server: Server | undefined,
): FieldProblem[] {
  const problem = (message: string): FieldProblem => ({
    severity: 'error',
    field: SERVER_FIELDS[side],
    message,
  });
  if (server?.side !== side) {
    return id
      ? [problem(`Its ${SERVER_NODES[side]} is missing or disabled. Enable it, or pick another.`)]
      : [];
  }
  return server.problems
    .filter(isError)
    .map(({ message }) => problem(`In its ${SERVER_NODES[side]}: ${message}`));
}
