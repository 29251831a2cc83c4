import { Fault, textOf, TransientFault } from '../../lib/common/errors';
import { isRecord } from '../../lib/common/records';
import { describeNode } from '../../lib/config/wiring';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import { withReasonOf } from '../../lib/message/flow-outcome';
import { AckHandle } from '../../lib/tracking/ack-handle';
import type { Attempt } from '../../lib/tracking/attempt';
import { TokenRegistry, type Registration } from '../../lib/tracking/token-registry';
import { decline } from '../mapping-rule/mapping';
import { BatchFollower, JoinFollower, SortFollower } from './following/collectors';
import { DelayFollower } from './following/delay';
import { isResent } from './following/derive';
import { FilterFollower } from './following/filter';
import { Follower, type FollowingParts } from './following/follower';
import { FunctionFollower } from './following/function';
import { HttpRequestFollower, TcpRequestFollower } from './following/requests';
import { CsvFollower, SplitFollower, SplitterFollower } from './following/splitters';
import { SwitchFollower } from './following/switch';
import { TriggerFollower } from './following/trigger';
import { missingMemberOf, takesInput, watchErrors } from './node-red-internals';
import type { CompleteEvent, ReceiveAnswer, ReceiveEvent, Red, RedNode, SendEvent } from './red';
import type { RunningFlow } from './running-flow';

const HOOK_LABEL = 'amlenMq';
const SHOWN_ERROR_CHARACTERS = 200;

/** The core nodes for which `done` does not tell the whole story. */
const FOLLOWERS = new Map<string, new (parts: FollowingParts, node: RedNode) => Follower>([
  ['join', JoinFollower],
  ['batch', BatchFollower],
  ['sort', SortFollower],
  ['split', SplitFollower],
  ['csv', CsvFollower],
  ['html', SplitterFollower],
  ['file in', SplitterFollower],
  ['switch', SwitchFollower],
  ['function', FunctionFollower],
  ['trigger', TriggerFollower],
  ['delay', DelayFollower],
  ['rbe', FilterFollower],
  ['http request', HttpRequestFollower],
  ['tcp request', TcpRequestFollower],
]);
/** These are followed from their first message, tracked or not, since they keep it among later ones. */
const COLLECTORS = new Set(['join', 'batch', 'sort', 'switch']);

/** In Node-RED 5 a function with no outputs can still make a link call. */
const canSendOn = ({ wires, type }: RedNode): boolean => wires.length > 0 || type === 'function';

/** Follows the copies of each message through the flow, with hooks that return at once for an untracked message. */
export class Tracker {
  readonly #tokenRegistry = new TokenRegistry();
  readonly #followers = new WeakMap<RedNode, Follower>();
  /** The core nodes that cannot be followed, with the reason. A tracked message waits before such a node. */
  readonly #unfollowable = new WeakMap<RedNode, Fault>();
  readonly #red: Red;
  readonly #flow: RunningFlow;

  constructor(red: Red, flow: RunningFlow) {
    this.#red = red;
    this.#flow = flow;
    // Hooks outlive the package when it is loaded again, and a repeated label throws.
    red.hooks.remove(`*.${HOOK_LABEL}`);
    red.hooks.add(`onSend.${HOOK_LABEL}`, (events) => this.#onSend(events));
    red.hooks.add(`preDeliver.${HOOK_LABEL}`, ({ msg, destination }) =>
      this.ackHandleOf(msg).sentTo(destination.id),
    );
    red.hooks.add(`onReceive.${HOOK_LABEL}`, (event) => this.#onReceive(event));
    red.hooks.add(`postReceive.${HOOK_LABEL}`, (event) => this.#postReceive(event));
    red.hooks.add(`onComplete.${HOOK_LABEL}`, (event) => this.#onComplete(event));
  }

  /** Makes `msg` the first copy of an attempt. It is given an id if it has none. */
  begin(msg: FlowMessage, attempt: Attempt, identity: object, original: Original | undefined): void {
    const { token, entry } = this.#tokenRegistry.open(attempt, identity, original);
    entry.sharedId = msg._msgid;
    msg._msgid ??= token;
    msg._delivery = token;
  }

  /** From here on, one more attempt follows this copy and its clones. */
  alsoTrack(msg: FlowMessage, registration: Registration, attempt: Attempt): void {
    msg._delivery = this.#tokenRegistry.branch(registration, registration.ackHandle.with(attempt)).token;
  }

  registrationOf(msg: FlowMessage): Registration | undefined {
    return this.#tokenRegistry.find(msg._delivery);
  }

  ackHandleOf(msg: FlowMessage): AckHandle {
    return this.registrationOf(msg)?.ackHandle ?? AckHandle.NONE;
  }

  /** True for a copy of a message that has been, or will be, sent again. */
  isWithdrawn(msg: FlowMessage): boolean {
    return this.#tokenRegistry.isWithdrawn(msg._delivery ?? msg._msgid);
  }

  describeNode(id: string): string {
    const node = this.#flow.plan.graph.nodes.get(id);
    return node ? describeNode(node) : 'its in-node';
  }

  /** Accounts for a copy that is bound for a disabled or absent node, which Node-RED would drop silently. */
  checkDestination(msg: FlowMessage, id: string): void {
    const { graph, rules } = this.#flow.plan;
    if (!graph.nodes.get(id)?.disabled) {
      if (!this.#flow.isDeploying || !graph.leadsToEffect(id) || this.#red.nodes.getNode(id)) return;
      const cure = 'It waits for the deploy to finish. If that has stopped, see the log.';
      return this.ackHandleOf(msg).parkAt(
        id,
        new Fault('busy', 'NODE_BEING_DEPLOYED', `${this.describeNode(id)} is being deployed`, cure),
      );
    }
    const rule = rules.get(id);
    if (rule) {
      decline(rule, msg, this.ackHandleOf(msg));
    } else if (
      graph.leadsToAnyCommit(id) ||
      (graph.leadsToRequest(id) && !this.ackHandleOf(msg).source?.expectsCommit)
    ) {
      this.ackHandleOf(msg).parkAt(
        id,
        new Fault('busy', 'NODE_DISABLED', `${this.describeNode(id)} is disabled`, 'Enable it, and deploy.'),
      );
    }
  }

  #followerOf(node: RedNode): Follower {
    let follower = this.#followers.get(node);
    if (follower) return follower;
    const parts = { red: this.#red, flow: this.#flow, tokens: this.#tokenRegistry };
    const Special = FOLLOWERS.get(node.type);
    const fault = Special && this.#whyUnfollowable(node);
    if (fault) this.#unfollowable.set(node, fault);
    follower = new (Special && !fault ? Special : Follower)(parts, node);
    this.#followers.set(node, follower);
    watchErrors(node, this.#onError);
    return follower;
  }

  #whyUnfollowable(node: RedNode): Fault | undefined {
    const member = missingMemberOf(node);
    const isRunning = this.#red.nodes.getNode(node.id) === node;
    const name = this.describeNode(node.id);
    if (isRunning && !takesInput(node))
      return new Fault('config', 'NODE_INVALID', `${name} did not start`, 'See its error in the log.');
    if (!member) return undefined;
    const reason = `this Node-RED's ${node.type} node does not show ${member}, so messages could be lost`;
    const cure = 'Update this package, or go back to the Node-RED version that it last ran on.';
    return new Fault('config', 'NODE_RED_CHANGED', reason, cure);
  }

  #onSend(events: SendEvent[]): Promise<void> | undefined {
    const [first] = events;
    if (!first) return undefined;
    for (const { msg, source } of events) this.#restoreToken(msg, source.id);
    const followed = isResent(first.msg) ? undefined : this.#followers.get(first.source.node)?.onSend(events);
    if (followed) return followed.then(() => this.#checkDestinations(events));
    this.#checkDestinations(events);
    return undefined;
  }

  /** For a message that a node has made anew. */
  #restoreToken(msg: FlowMessage, node: string): void {
    const lastInput = this.registrationOf(msg)
      ? undefined
      : this.#tokenRegistry.lastInputOf(msg._msgid, node);
    if (!lastInput) return;
    msg._delivery = lastInput.registration.token;
    if (lastInput.mapping !== undefined) msg.mapping ??= lastInput.mapping;
  }

  #checkDestinations(events: readonly SendEvent[]): void {
    for (const { msg, destination } of events)
      if (this.registrationOf(msg)) this.checkDestination(msg, destination.id);
  }

  #onReceive({ msg, destination: { node } }: ReceiveEvent): ReceiveAnswer {
    let registration = this.registrationOf(msg);
    const follower =
      registration || COLLECTORS.has(node.type) ? this.#followerOf(node) : this.#followers.get(node);
    if (follower?.isReplaying) return undefined;
    if (!registration) {
      if (FOLLOWERS.has(node.type) && this.isWithdrawn(msg) && this.#followerOf(node).refusesWithdrawn)
        return false;
      follower?.onReceive(msg, undefined);
      return undefined;
    }
    if (node.type === 'complete') {
      const { entry, ackHandle } = registration;
      const handle = this.#isAwaited(node.id, ackHandle) ? ackHandle.caught() : AckHandle.NONE;
      // It carries no failure, even if the node that it watches is in a catch flow.
      registration = this.#tokenRegistry.branch({ entry, failedAt: [] }, handle);
    } else if (node.type === 'catch') {
      const { source } = msg.error as { source: { id: string } };
      registration = this.#tokenRegistry.branch(registration, registration.ackHandle.caught(), source.id);
    }
    msg._delivery = registration.token;
    if (canSendOn(node)) this.#tokenRegistry.remember(msg._msgid, node.id, registration, msg.mapping);
    registration.ackHandle.arrivedAt(node.id, msg);
    const fault =
      this.#unfollowable.get(node) ??
      (follower?.objectionTo && registration.ackHandle.hasSource ? follower.objectionTo(msg) : undefined);
    if (fault) {
      registration.ackHandle.parkAt(node.id, fault);
      return false;
    }
    const free = follower?.whenFree();
    if (free) return free.then(() => this.#receiveLate(node, msg));
    follower?.onReceive(msg, registration);
    return undefined;
  }

  #receiveLate(node: RedNode, msg: FlowMessage): false | undefined {
    if (this.isWithdrawn(msg)) return false;
    this.#followerOf(node).onReceive(msg, this.registrationOf(msg));
    return undefined;
  }

  #postReceive({ msg, destination: { node } }: ReceiveEvent): void {
    const follower = this.#followers.get(node);
    if (follower && !follower.isReplaying) follower.afterReceive(msg);
  }

  #onComplete({ msg, node, error }: CompleteEvent): void {
    const follower = this.#followers.get(node.node);
    // An error goes on to `node.error`, and is counted there.
    if (!follower || follower.isReplaying || error) return;
    for (const id of this.#flow.plan.graph.completeNodesOf(node.id)) this.#checkCompleteNode(msg, id);
    follower.onDone(msg);
  }

  #isAwaited(completeNode: string, { source }: AckHandle): boolean {
    return source !== undefined && this.#flow.plan.graph.isAwaited(completeNode, source.expectsCommit);
  }

  #checkCompleteNode(msg: FlowMessage, id: string): void {
    if (this.#isAwaited(id, this.ackHandleOf(msg))) this.checkDestination(msg, id);
  }

  readonly #onError = (node: RedNode, error: unknown, msg: unknown): void => {
    if (!isRecord(msg)) return;
    const registration = this.#followerOf(node).onError(msg, error);
    if (!registration) return;
    // Catch nodes are about to be given clones of it.
    msg._delivery = registration.token;
    const { ackHandle } = registration;
    if (error instanceof Fault) {
      ackHandle.failedAt(node.id, msg, error, !(error instanceof TransientFault));
      return;
    }
    const reason = `${this.describeNode(node.id)} failed a message`;
    // The error can quote the message.
    const disclosed = withReasonOf(msg, `${reason}: ${textOf(error).slice(0, SHOWN_ERROR_CHARACTERS)}`);
    const cure = 'Correct that node, or handle the error in a catch flow that ends in a settle node.';
    ackHandle.failedAt(
      node.id,
      msg,
      new Fault('message', 'NODE_FAILED', reason, cure).disclosing(disclosed),
      false,
    );
  };
}
