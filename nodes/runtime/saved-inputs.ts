import type { Fault } from '../../lib/common/errors';
import { fullDeployDiff, type DeployDiff } from '../../lib/config/deploy-diff';
import { BufferLimit } from '../../lib/engine/buffer-limit';
import type { Policy } from '../../lib/engine/delivery';
import type { Received } from '../../lib/engine/source';
import { sizeOfBody } from '../../lib/message/body';
import type { MessageRecord } from '../../lib/message/file-form';
import { Original, toFlowMessage, type FlowMessage } from '../../lib/message/flow-message';
import { SavedConsumer } from '../../lib/state/saved/consumer';
import { recordOfMsg } from '../../lib/state/saved/records';
import { ownerOf, type Destination, type Label, type Recipient } from '../../lib/state/saved/label';
import type { SavedStore } from '../../lib/state/saved/store';
import type { Attempt } from '../../lib/tracking/attempt';
import { WiredDispatcher, type TrackingParts } from './dispatcher';
import type { Done, Red, RedNode } from './red';
import { noteSaved, type StatusReporter } from './status';

const CAUSES = {
  stopped: 'they came from other nodes, and were waiting at a stop or a deploy',
  spilled: 'they came from other nodes, and could not wait in memory',
  failed: 'they came from other nodes, were refused, and no catch node took them',
};
/** Saving all waiting inputs is slow, so after a failure it is not tried again for this long. */
const SPILL_RETRY_MS = 1000;
const POLICY: Policy = {
  deadLetter: '',
  maxAttempts: 3,
  whenDropped: 'retry',
  dropTimeoutMs: 2000,
  filterCure: 'To filter on purpose, wire a settle node.',
  whenUnmatched: 'undeliverable',
};

/** A `msg` for a message that was saved from a flow. */
export function msgOfSaved(
  red: Red,
  { message, extras }: Received,
): { msg: FlowMessage; original: Original } {
  const original = new Original(message, 'auto', Date.now());
  return { msg: Object.assign(toFlowMessage(original), red.util.cloneMessage(extras ?? {})), original };
}

/** An estimate for the buffer limit, before the message is converted. */
export function roughSizeOf({ payload }: FlowMessage): number {
  if (typeof payload === 'string' || Buffer.isBuffer(payload)) return payload.length;
  return sizeOfBody(recordOfMsg({ payload }).message.body);
}

/** Gives saved messages back to the node that saved them. */
class InputDispatcher extends WiredDispatcher {
  readonly sent = new WeakSet<object>();
  readonly #node: RedNode;

  constructor(parts: TrackingParts, node: RedNode) {
    super(parts);
    this.#node = node;
  }

  follow(): void {
    this.trace([this.#node.id]);
  }

  send(attempt: Attempt, received: Received, redelivered: boolean): void {
    const { msg, original } = msgOfSaved(this.parts.red, received);
    if (redelivered) msg.redelivered = true;
    this.sent.add(received);
    this.parts.tracker.begin(msg, attempt, received, original);
    this.#node.receive(msg);
  }
}

export interface SavingParts extends TrackingParts {
  saved: SavedStore;
}

export interface SavedInputsHost {
  parts: SavingParts;
  node: RedNode;
  reporter: StatusReporter;
  recipient(): Recipient;
  /** False while the node is invalid. */
  isWorking(): boolean;
  /** For a node whose messages go on through a flow, which may filter them. */
  policy?: Partial<Policy>;
  /** Called with the destinations that an operator chose for messages that are still due. */
  onDestinations?(destinations: Destination[]): void;
  /** Offered each input that is about to be saved for later. True if the node has given it up instead. */
  givesUp?(msg: FlowMessage): boolean;
  /** Handles an input whose turn has come. */
  take(msg: FlowMessage, done: Done): void;
}

/**
 * Saves a node's untracked inputs, which no source would redeliver, if they are still waiting when it closes.
 * At the next start they go first, and new ones wait behind them.
 */
export class SavedInputs {
  readonly #host: SavedInputsHost;
  readonly #dispatcher: InputDispatcher;
  readonly #consumer: SavedConsumer;
  #room = new BufferLimit();
  #deferred: [FlowMessage, Done][] = [];
  /** Inputs that the node took and could not deliver. They are older than any saved ones. */
  #unsaved: FlowMessage[] = [];
  /** Those that go behind any saved ones. */
  #newer: FlowMessage[] = [];
  /** By cause. */
  readonly #failed = new Map<string, MessageRecord[]>();
  #isCaught = false;
  #nextSpillAt = 0;
  #state: 'open' | 'behind-saved' | 'closing' | 'closed' = 'open';

  constructor(host: SavedInputsHost) {
    const { parts, node, reporter } = host;
    this.#host = host;
    this.#dispatcher = new InputDispatcher(parts, node);
    this.#consumer = new SavedConsumer(parts.saved, {
      recipient: () => host.recipient(),
      isWorking: () => host.isWorking(),
      dispatcher: this.#dispatcher,
      policy: { ...POLICY, ...host.policy },
      everything: () => fullDeployDiff(parts.flow.plan.graph),
      onHealth: (health) => reporter.report('saved', health),
      onChange: () => this.#review(),
      warn: (text) => node.warn(text),
    });
  }

  /** True for the identity of a message that was saved for this node. */
  isOwn(identity: object): boolean {
    return this.#dispatcher.sent.has(identity);
  }

  /** True if the input must wait its turn. `take` is then called for it later, or it is saved. */
  defer(msg: FlowMessage, done: Done, sizeOf: (msg: FlowMessage) => number): boolean {
    if (this.#state === 'open') return false;
    if (this.#state === 'closed') {
      if (this.#deferred.push([msg, done]) === 1) queueMicrotask(() => this.#saveDeferred());
      return true;
    }
    const overflow = this.#room.take(sizeOf(msg));
    if (overflow) this.spill(msg, done, overflow);
    else this.#deferred.push([msg, done]);
    return true;
  }

  /** For an input that the node has no room for. It is saved behind the deferred ones, or else fails with `error`. */
  spill(msg: FlowMessage, done: Done, error: Error): void {
    const { saved } = this.#host.parts;
    if (performance.now() < this.#nextSpillAt) return done(error);
    const records = this.#recordsOf([...this.#deferred.map(([waiting]) => waiting), msg]);
    if (!saved.trySave(this.#label(CAUSES.spilled, true), records)) {
      this.#nextSpillAt = performance.now() + SPILL_RETRY_MS;
      return done(error);
    }
    [this.#deferred, this.#room] = [[], new BufferLimit()];
  }

  /** Reports the failure of an input, and lists the input unless a catch node takes it. */
  fail(msg: FlowMessage, done: Done, fault: Fault): void {
    // During a deploy the catch nodes may be closed.
    const isCaught = this.#isCaught && !this.#host.parts.flow.isDeploying;
    if (!isCaught) this.list(msg, fault);
    done(fault);
  }

  /** Saves an input for an operator. */
  list(msg: FlowMessage, fault: Fault, cause = CAUSES.failed): void {
    if (this.#failed.size === 0) setImmediate(() => this.#listFailed());
    const records = this.#failed.get(cause) ?? [];
    records.push({ ...recordOfMsg(msg), reason: fault.disclosed.reason });
    this.#failed.set(cause, records);
  }

  /** For an input that the node can no longer deliver. Complete nodes are told when it is delivered later. */
  save(msg: FlowMessage): void {
    if (this.#unsaved.push(msg) === 1) queueMicrotask(() => this.#flush());
  }

  /** As `save`, but behind those that are saved already. */
  append(msg: FlowMessage): void {
    if (this.#newer.push(msg) === 1) queueMicrotask(() => this.#saveNewer());
  }

  /** Writes now what `save`, `append` and `list` were given. */
  write(): void {
    this.#flush();
    this.#saveNewer();
    this.#listFailed();
  }

  /** While paused, saved inputs stay on disk. */
  setPaused(isPaused: boolean): void {
    this.#consumer.setPaused(isPaused);
  }

  prepare(deployDiff: DeployDiff): void {
    this.#consumer.cancelAffected(deployDiff, this.#dispatcher.isChangedBy(deployDiff));
  }

  /** Call it at each deploy, before the node takes any input. */
  start(): void {
    this.#isCaught = this.#host.parts.flow.plan.graph.isCaught(this.#host.node.id);
    this.#dispatcher.follow();
    this.#consumer.resume();
  }

  /** `finish` delivers what the node can, and calls `save` for the rest. */
  async close(finish: () => Promise<void>): Promise<void> {
    this.#state = 'closing';
    await Promise.all([this.#consumer.stop(), finish()]);
    this.#state = 'closed';
    this.write();
    this.#saveDeferred();
  }

  #review(): void {
    const { parts, reporter } = this.#host;
    if (this.#state === 'closing' || this.#state === 'closed') return;
    const { id } = this.#consumer.recipient;
    noteSaved(reporter, parts.saved.countsFor(id));
    const destinations = parts.saved.dueFor(id).map(({ description }) => description.destination);
    this.#host.onDestinations?.(destinations.filter((destination) => destination !== undefined));
    // New inputs do not wait behind saved ones that go to another destination.
    this.#state = this.#consumer.isBusy && destinations.includes(undefined) ? 'behind-saved' : 'open';
    if (this.#state !== 'open') return;
    this.#room = new BufferLimit();
    for (const [msg, done] of this.#deferred.splice(0)) this.#host.take(msg, done);
  }

  #recordsOf(messages: readonly FlowMessage[]): MessageRecord[] {
    return messages.flatMap((msg) => (this.#host.givesUp?.(msg) ? [] : recordOfMsg(msg)));
  }

  #flush(): void {
    const records = this.#recordsOf(this.#unsaved.splice(0));
    this.#host.parts.saved.forceSave(this.#label(CAUSES.stopped, true), records, { isOldest: true });
  }

  #saveNewer(): void {
    const records = this.#recordsOf(this.#newer.splice(0));
    this.#host.parts.saved.forceSave(this.#label(CAUSES.stopped, true), records);
  }

  #saveDeferred(): void {
    const records = this.#recordsOf(this.#deferred.splice(0).map(([msg]) => msg));
    this.#host.parts.saved.forceSave(this.#label(CAUSES.stopped, true), records);
  }

  #listFailed(): void {
    const { parts, node } = this.#host;
    const failed = [...this.#failed];
    this.#failed.clear();
    for (const [cause, records] of failed) {
      const label = this.#label(cause, false);
      if (this.#state === 'closing' || this.#state === 'closed') parts.saved.forceSave(label, records);
      else if (!parts.saved.trySave(label, records))
        node.error(
          `Cannot save ${records.length} refused messages. Make room for saved messages, or wire a catch node.`,
        );
    }
  }

  #label(cause: string, isDue: boolean): Label {
    return { owner: ownerOf(this.#host.recipient()), cause, isDue };
  }
}
