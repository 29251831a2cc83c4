import { error } from '../../lib/common/diagnostics';
import { BridgeError, Fault } from '../../lib/common/errors';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import type { Plan } from '../../lib/config/plan';
import { RUNNING } from '../../lib/engine/health';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Done, RedNode } from './red';
import type { StatusReporter } from './status';
import type { Tracker } from './tracker';

/** The behaviour of one running node. The deployer takes all participants through each step before the next. */
export interface DeployParticipant {
  /** A deploy or a stop is about to close nodes. */
  prepare?(deployDiff: DeployDiff): void;
  /** The flow has started. Apply the new plan, and stop whatever it no longer includes. */
  apply(plan: Plan): void | Promise<void>;
  /** Every participant has applied the plan, and the recorded subscriptions have been compared with it. */
  start?(): void;
  close?(): void | Promise<void>;
}

/** Keeps closing out-nodes open until other closing nodes have sent them their last messages. */
export class LastSends {
  readonly #sending = new Set<Promise<void>>();

  async add(sending: Promise<void>): Promise<void> {
    this.#sending.add(sending);
    await sending;
    this.#sending.delete(sending);
  }

  async finished(): Promise<void> {
    // Node-RED calls all close handlers in one tick, so every `add` has been called after this.
    await Promise.resolve();
    await Promise.all(this.#sending);
  }
}

/**
 * Keeps a node's input, in order, until the returned function is called: nodes can send before the flow has
 * started. An input that was kept comes with the time of its arrival.
 */
export function gateInput(
  node: RedNode,
  handle: (msg: FlowMessage, done: Done, arrivedAt?: number) => void,
): () => void {
  let early: [FlowMessage, Done, number][] | undefined = [];
  node.on('input', (msg, _send, done) => {
    if (early) early.push([msg, done, Date.now()]);
    else handle(msg, done);
  });
  return () => {
    const waiting = early ?? [];
    early = undefined;
    for (const input of waiting) handle(...input);
  };
}

/** Node-RED does not show the inside of a subflow that is installed as a module, so its wiring cannot be checked. */
export function notInPlan(reporter: StatusReporter): void {
  const reason = 'This node is inside a packaged subflow, where it cannot run';
  const problem = error('IN_PACKAGED_SUBFLOW', reason, 'Move it to a tab or an ordinary subflow.');
  reporter.describe(RUNNING, [{ ...problem, field: 'z' }]);
}

/** For a node that is invalid: a message that an in-node read waits until the node is corrected, and any other fails. */
export function refuseInput(
  tracker: Tracker,
  { id }: RedNode,
  why: Fault,
  msg: FlowMessage,
  done: Done,
): void {
  const ackHandle = tracker.ackHandleOf(msg);
  if (!ackHandle.isTracked) return done(new BridgeError('NODE_INVALID', `Not sent: ${why.reason}`, why.cure));
  ackHandle.parkAt(
    id,
    new Fault('config', 'NODE_INVALID', `${tracker.describeNode(id)} is invalid: ${why.reason}`, why.cure),
  );
  ackHandle.left(id, msg);
}
