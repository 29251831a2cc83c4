// The core nodes that keep their inputs until more have come: join, batch and sort.
import { isRecord } from '../../../lib/common/records';
import { derivedIdOf } from '../../../lib/engine/delivery-id';
import { byteOriginOf } from '../../../lib/message/byte-origin';
import type { FlowMessage } from '../../../lib/message/flow-message';
import { leavingGroup } from '../../../lib/message/group';
import type { Collecting } from '../../../lib/tracking/copy-counter';
import type { Setback } from '../../../lib/tracking/setbacks';
import type { Registration } from '../../../lib/tracking/token-registry';
import { markOf } from '../../mapping-rule/mapping';
import { internalsOf, isOverflow, runCloseHandlers } from '../node-red-internals';
import type { SendEvent } from '../red';
import { derive, outputsOf, withdraw } from './derive';
import { Follower } from './follower';
import { brokenSequenceAt, overflowOf, overflowsOf, sequenceOf, type Dropped } from './dropped';

/** The inputs that a node has let go unsent in one tick, and its error if it has reported one. */
interface Loss {
  dropped: Dropped[];
  cause?: 'overflow' | 'error';
}

/**
 * A withdrawn message will come again, so its copy must leave the node first. These nodes can only forget
 * all that they have, so the other inputs are then given to them once more.
 */
abstract class Collector extends Follower {
  override readonly refusesWithdrawn = true;
  /** In order, the untracked too. */
  protected readonly waiting = new Map<FlowMessage, Registration | undefined>();
  #isPurgeDue = false;
  #loss: Loss | undefined;

  protected abstract get collecting(): Collecting;

  /** True if only the rest of an input's sequence makes it send. */
  protected abstract get awaitsSequence(): boolean;

  /** Makes the node forget its inputs. False if it cannot. */
  protected abstract clear(): boolean;

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    this.waiting.set(msg, registration);
    if (!registration) return;
    const sequence = this.awaitsSequence ? sequenceOf(msg) : undefined;
    registration.ackHandle.collectedAt(this.node.id, this.collecting, sequence);
    (registration.entry.closers ??= []).push(() => {
      if (this.waiting.has(msg)) this.#schedulePurge();
    });
  }

  override onDone(msg: FlowMessage): void {
    if (this.isFailing) this.noteDropped(msg);
    this.waiting.delete(msg);
    super.onDone(msg);
  }

  /** It fails one input, and calls `done` for the others that it throws away with it. */
  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    const hasOverflowed = isOverflow(this.parts.red, this.node, error);
    this.#openLoss().cause = hasOverflowed ? 'overflow' : 'error';
    if (hasOverflowed) this.onDone(msg);
    this.waiting.delete(msg);
    return hasOverflowed ? undefined : super.onError(msg, error);
  }

  /** True for the rest of the tick in which it has reported an error. */
  protected get isFailing(): boolean {
    return this.#loss?.cause !== undefined;
  }

  /** The input is sent again if the node reports an error in this tick. */
  protected noteDropped(msg: FlowMessage): void {
    const { dropped } = this.#openLoss();
    if (this.waiting.has(msg)) dropped.push({ msg, registration: this.waiting.get(msg) });
    this.waiting.delete(msg);
  }

  protected get saved(): FlowMessage {
    return this.parts.flow.plan.propertiesOf(this.node.id);
  }

  protected sendReset(like: FlowMessage): void {
    this.node.receive({ ...like, _msgid: undefined, _delivery: undefined, reset: true });
  }

  #openLoss(): Loss {
    if (this.#loss) return this.#loss;
    const loss: Loss = (this.#loss = { dropped: [] });
    // A verdict is taken only in a later turn.
    queueMicrotask(() => {
      this.#loss = undefined;
      if (!loss.cause) return;
      const setbackOf = this.#setbacksOf(loss);
      for (const { msg, registration } of loss.dropped)
        if (!this.isTapFor(msg)) registration?.ackHandle.each((attempt) => attempt.request(setbackOf(msg)));
    });
    return loss;
  }

  #setbacksOf({ dropped, cause }: Loss): (msg: FlowMessage) => Setback {
    if (cause === 'overflow' && this.awaitsSequence)
      return overflowsOf(this.name, dropped, this.parts.tokens);
    const setback = cause === 'overflow' ? overflowOf(this.name) : brokenSequenceAt(this.name);
    return () => setback;
  }

  #schedulePurge(): void {
    if (this.#isPurgeDue) return;
    this.#isPurgeDue = true;
    queueMicrotask(() => {
      this.#isPurgeDue = false;
      this.#purge();
    });
  }

  #purge(): void {
    const { node, waiting, parts } = this;
    const withdrawn = [...waiting.keys()].filter(({ _delivery }) => parts.tokens.isWithdrawn(_delivery));
    if (withdrawn.length === 0 || parts.red.nodes.getNode(node.id) !== node) return;
    this.isReplaying = true;
    try {
      if (!this.clear()) return;
      for (const msg of withdrawn) waiting.delete(msg);
      for (const msg of waiting.keys()) node.receive(msg);
    } finally {
      this.isReplaying = false;
    }
  }
}

/** A batch has the mapping of its last input, which must not take the others to a destination not theirs. */
function haveOneDestination(inputs: readonly FlowMessage[]): boolean {
  const marks = inputs.flatMap((msg) => markOf(msg) ?? []);
  const fields = ['kind', 'destination', 'targetQueueManager'] as const;
  return marks.every((mark) => fields.every((field) => mark[field] === marks[0]?.[field]));
}

/** A batch is as persistent as its most persistent input, though it has the fields of the last. */
function persistenceFor(msg: FlowMessage, inputs: readonly Registration[]): FlowMessage {
  const isPersistent = ({ entry }: Registration): boolean => entry.original?.message.persistent === true;
  const last = inputs.at(-1);
  if (!last || isPersistent(last) || !inputs.some(isPersistent)) return {};
  return { qos: msg.qos === 0 ? 1 : msg.qos, jms: { ...(isRecord(msg.jms) && msg.jms), deliveryMode: 2 } };
}

/** `join` sends its output, and then calls `done` for each input of it, all in one tick. */
export class JoinFollower extends Collector {
  /** The inputs of the output that is being sent. */
  #joined: FlowMessage[] | undefined;
  #hasSent = false;
  /** True while it keeps what it has sent. Its timeout then runs no more, unless an input restarts it. */
  #isAccumulating = false;
  #latest: { isComplete: boolean; restartsTimeout: boolean } | undefined;

  protected get collecting(): Collecting {
    const isOver = this.#isAccumulating && !this.#latest?.restartsTimeout;
    return internalsOf(this.node, 'join').timer > 0 && !isOver ? 'timed' : 'untimed';
  }

  protected get awaitsSequence(): boolean {
    return internalsOf(this.node, 'join').mode !== 'custom';
  }

  get #accumulates(): boolean {
    const { accumulate, mode } = internalsOf(this.node, 'join');
    return accumulate === true && mode === 'custom';
  }

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    this.#joined = undefined;
    if (this.#accumulates) {
      this.#latest = { isComplete: 'complete' in msg, restartsTimeout: 'restartTimeout' in msg };
      if ('reset' in msg) this.#isAccumulating = false;
    }
    super.onReceive(msg, registration);
  }

  override onSend(events: SendEvent[]): Promise<void> | undefined {
    this.#hasSent = true;
    this.#isAccumulating = this.#latest?.isComplete === false;
    if (![...this.waiting.values()].some(Boolean)) return undefined;
    const joined: FlowMessage[] = (this.#joined = []);
    return Promise.resolve().then(() => {
      if (this.#joined === joined) this.#joined = undefined;
      try {
        this.#derive(events, joined);
      } finally {
        for (const msg of joined) super.onDone(msg);
      }
    });
  }

  /** In its automatic mode, a reset of no one sequence makes it forget all, without calling `done`. */
  override afterReceive(msg: FlowMessage): void {
    if ('reset' in msg && sequenceOf(msg) === undefined && internalsOf(this.node, 'join').mode === 'auto')
      for (const forgotten of this.waiting.keys()) super.onDone(forgotten);
    super.afterReceive(msg);
  }

  override onDone(msg: FlowMessage): void {
    const joined = this.#joined;
    const reduces = internalsOf(this.node, 'join').mode === 'reduce';
    // When it reduces, it goes on with its queue in the same tick, and calls `done` before it reports an error.
    if (joined && (!reduces || sequenceOf(msg) === sequenceOf(joined[0] ?? msg)))
      return void joined.push(msg);
    if (reduces) this.noteDropped(msg);
    super.onDone(msg);
  }

  protected clear(): boolean {
    const join = internalsOf(this.node, 'join');
    // It keeps inputs that have been acknowledged, which cannot be given to it again.
    if (this.#accumulates && this.#hasSent) return false;
    if (join.mode === 'reduce') Object.assign(join, { pending: {}, pending_count: 0 });
    else
      for (const msg of new Map([...this.waiting.keys()].map((one) => [sequenceOf(one), one])).values())
        this.sendReset(msg);
    return true;
  }

  #derive(events: readonly SendEvent[], joined: readonly FlowMessage[]): void {
    const { tokens } = this.parts;
    const [output] = outputsOf(events);
    const inputs = joined.flatMap((msg) => {
      const registration = tokens.find(msg._delivery);
      return registration?.ackHandle.hasSource ? registration : [];
    });
    if (!output) return;
    const isOnlyCopy = (msg: FlowMessage): boolean =>
      !('complete' in msg) &&
      !tokens.find(msg._delivery)?.ackHandle.hasSource &&
      !tokens.isWithdrawn(msg._delivery);
    const ids = joined.map(({ deliveryId }) => deliveryId).filter(Boolean);
    const changes = {
      deliveryId: derivedIdOf(ids),
      ...(haveOneDestination(joined) ? {} : { mapping: undefined }),
      ...persistenceFor(output.msg, inputs),
      ...leavingGroup(output.msg, inputs.at(-1)?.entry.original?.message),
    };
    const byteOrigins = joined.map((msg) => byteOriginOf(msg, tokens.find(msg._delivery)?.entry.original));
    derive(this.parts, this.node, output, {
      inputs,
      changes,
      hasOnlyCopy: joined.some(isOnlyCopy),
      byteOrigins,
    });
  }
}

/** Sends each input on as part of a new sequence. A part that fails is sent again as that part. */
abstract class Sequencer extends Collector {
  override onSend(events: SendEvent[]): undefined {
    for (const output of outputsOf(events)) {
      const input = this.registrationOf(output.msg);
      // A batch that concatenates can send the very inputs that it has just failed.
      if (input && this.isFailing) withdraw(this.parts.tokens, output.events);
      else if (input) derive(this.parts, this.node, output, { inputs: [input] });
    }
  }
}

export class BatchFollower extends Sequencer {
  protected readonly awaitsSequence = false;

  protected get collecting(): Collecting {
    return this.saved.mode === 'interval' ? 'timed' : 'untimed';
  }

  /** It drops a message of another topic without calling `done`. */
  override afterReceive(msg: FlowMessage): void {
    if (internalsOf(this.node, 'batch').topics?.includes(msg.topic) === false) this.onDone(msg);
    super.afterReceive(msg);
  }

  protected clear(): boolean {
    this.sendReset({});
    return true;
  }
}

export class SortFollower extends Sequencer {
  protected readonly collecting = 'untimed';
  protected readonly awaitsSequence = true;

  /** It collects nothing when it sorts an array inside each message. */
  get #sortsSequences(): boolean {
    return this.saved.targetType !== 'msg';
  }

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    if (this.#sortsSequences) super.onReceive(msg, registration);
  }

  override onSend(events: SendEvent[]): undefined {
    if (this.#sortsSequences) super.onSend(events);
  }

  protected clear(): boolean {
    runCloseHandlers(this.node);
    return true;
  }
}
