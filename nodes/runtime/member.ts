import { RUNNING } from '../../lib/delivery/condition';
import { Fault } from '../../lib/delivery/fault';
import type { Plan } from '../../lib/flow/plan';
import type { Upheaval } from '../../lib/flow/upheaval';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Done, RedNode } from './red';
import type { StatusBoard } from './status-board';
import type { Tracker } from './tracker';

/** The behaviour of one running node. The bridge takes all members through each step before the next. */
export interface Member {
  /** A deploy or a stop is about to close nodes. */
  prepare?(upheaval: Upheaval): void;
  /** The flow has started. Take on the plan, and end whatever it does away with. */
  apply(plan: Plan): void | Promise<void>;
  /** Every member has applied the plan, and old subscriptions are accounted for. */
  start?(): void;
  close?(): void | Promise<void>;
}

/** Keeps a node's input, in order, until the returned function is called: nodes can send before the flow has started. */
export function gateInput(node: RedNode, handle: (msg: FlowMessage, done: Done) => void): () => void {
  let early: [FlowMessage, Done][] | undefined = [];
  node.on('input', (msg, _send, done) => {
    if (early) early.push([msg, done]);
    else handle(msg, done);
  });
  return () => {
    const waiting = early ?? [];
    early = undefined;
    for (const [msg, done] of waiting) handle(msg, done);
  };
}

/** Node-RED does not show the inside of a subflow that is installed as a module, so its wiring cannot be checked. */
export function notInPlan(board: StatusBoard): void {
  const message =
    'This node is inside a packaged subflow, where it cannot run. Move it to a tab or an ordinary subflow.';
  board.describe(RUNNING, [{ severity: 'error', field: 'z', message }]);
}

/** For a node that is invalid: a message that an in-node read waits for the cure, and any other fails. */
export function refuseInput(
  tracker: Tracker,
  { id }: RedNode,
  why: Fault,
  msg: FlowMessage,
  done: Done,
): void {
  const trail = tracker.trailOf(msg);
  if (!trail.isFollowed) return done(new Error(`Not sent: ${why.message}`));
  trail.parkAt(id, new Fault('config', `${tracker.describeNode(id)} is invalid: ${why.reason}`, why.cure));
  trail.left(id, msg);
}

export function sendFrom(node: RedNode, port: number, msg: FlowMessage): void {
  const byPort = new Array<FlowMessage | null>(port + 1).fill(null);
  byPort[port] = msg;
  node.send(byPort);
}
