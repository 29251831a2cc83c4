import { Fault } from '../common/errors';
import type { Attempt } from '../tracking/attempt';
import type { Collector } from '../tracking/copy-counter';
import type { Derived } from '../tracking/derived-set';
import type { Setback } from '../tracking/setbacks';
import type { Registration } from '../tracking/token-registry';
import { Delivery, type ContentRefusal, type DeliveryOwner, type Dispatcher, type Policy } from './delivery';
import { DerivedGroup, type Parent } from './derived-group';
import type { Counter } from './health';
import { Sequence, type SequenceMember } from './sequence';
import type { Traced } from './tracing';

export interface Derivation {
  node: string;
  /** The messages that it was made from. Each has a source. */
  inputs: readonly Registration[];
  /** Its `msg.parts`. */
  parts: unknown;
  /** Whether an out-node or a settle node lies ahead of it. */
  expectsCommit: boolean;
  /** False if the inputs still need a commit of their own, as when this message goes to a tap. */
  replacesInputs: boolean;
  /** It also holds messages that no source can give again, so it is never withdrawn. */
  hasOnlyCopy?: boolean;
  /** Puts it into the flow, for each attempt. */
  send(attempt: Attempt): void;
}

/** The delivery that retries the message, or undefined if there is none. */
export function deliveryOf({ ackHandle }: Registration): Delivery | undefined {
  const watcher = ackHandle.source?.watcher;
  return watcher instanceof Delivery ? watcher : undefined;
}

/**
 * A message that a node has made from others: a part of a split, or a joined batch. It is retried from
 * that node, so a batch stays as it is, and a part that has been committed is not repeated. The messages
 * that it was made from wait for it, and are undeliverable if it is.
 */
export class DerivedDelivery implements Derived, DeliveryOwner, SequenceMember {
  readonly policy: Policy;
  readonly dispatcher: Dispatcher;
  readonly group: DerivedGroup;

  readonly #node: string;
  readonly #delivery: Delivery;
  readonly #sequences: readonly Sequence[];
  readonly #window: DeliveryOwner;
  readonly #hasOnlyCopy: boolean;
  #isFinished = false;
  #hasAcknowledged = false;
  /** A node has made extra outputs from it, which another attempt would add to the same transaction again. */
  #hasExtras = false;

  /** It takes its policy from `origin`, the delivery of one of the inputs. */
  constructor(origin: Delivery, derivation: Derivation) {
    const { node, inputs, expectsCommit, hasOnlyCopy = false } = derivation;
    const { owner, latest } = origin;
    const window = (this.#window = owner instanceof DerivedDelivery ? owner.#window : owner);
    this.#node = node;
    this.policy = window.policy;
    this.#hasOnlyCopy = hasOnlyCopy;

    const retryPolicy = latest?.retryPolicy;
    this.dispatcher = {
      expectsCommit: () => expectsCommit,
      leadsToCommit: (id) => window.dispatcher.leadsToCommit(id),
      isDisabled: (id) => window.dispatcher.isDisabled(id),
      describeNode: (id) => window.dispatcher.describeNode(id),
      send: (attempt) => {
        attempt.retryPolicy = retryPolicy;
        attempt.passed(node);
        derivation.send(attempt);
      },
    };
    const number = inputs.reduce(
      (least, { ackHandle }) => Math.min(least, ackHandle.source?.number ?? 1),
      Infinity,
    );
    this.#delivery = new Delivery(origin.received, origin.source, this, number - 1);
    this.group = DerivedDelivery.#groupFor(derivation, window);
    this.group.add(this);
    const inherited = owner instanceof DerivedDelivery ? owner.#sequences : [];
    this.#sequences = Sequence.enter(this, derivation.parts, inherited, this.policy.dropTimeoutMs);
    this.#delivery.dispatch();
  }

  /** An input that is itself derived hands on its parents. */
  static #groupFor(derivation: Derivation, window: DeliveryOwner): DerivedGroup {
    const { node, inputs, replacesInputs, expectsCommit } = derivation;
    const earlierGroups = new Set<DerivedGroup>();
    const parents = new Map<Attempt, Parent>();
    const addParent = (attempt: Attempt, parent: Parent): void => {
      const known = parents.get(attempt);
      if (attempt.ended || (known && parent.failedAt.length === 0 && !parent.isCredited)) return;
      const failedAt = known ? [...new Set([...known.failedAt, ...parent.failedAt])] : parent.failedAt;
      parents.set(attempt, { isCredited: parent.isCredited || known?.isCredited === true, failedAt });
    };
    for (const { ackHandle, failedAt } of inputs) {
      ackHandle.each((attempt, isCredited) => {
        const { watcher } = attempt;
        const earlier = watcher instanceof Delivery && isCredited ? watcher.owner : undefined;
        if (earlier instanceof DerivedDelivery) {
          if (replacesInputs) attempt.handOn();
          else if (expectsCommit && earlier.#delivery.source.isTransacted) earlier.#hasExtras = true;
          earlierGroups.add(replacesInputs ? earlier.group : earlier.group.uncredited);
        } else if (attempt.follows(node)) {
          addParent(attempt, { isCredited: isCredited && replacesInputs, failedAt });
        }
      });
    }
    const [only] = earlierGroups;
    if (only && earlierGroups.size === 1 && parents.size === 0) return only;
    for (const group of earlierGroups)
      for (const [attempt, parent] of group.parents) addParent(attempt, parent);
    return new DerivedGroup(parents, (action) => window.defer(action));
  }

  get traced(): readonly Traced[] {
    return this.group.traced;
  }

  get fault(): Fault | undefined {
    return this.#delivery.fault;
  }

  get isStalled(): boolean {
    return this.#delivery.latest?.isStalled === true;
  }

  get hasCopiesInFlow(): boolean {
    return this.#running?.hasCopiesInFlow ?? true;
  }

  get waitsForFlow(): boolean {
    return this.#running?.waitsForFlow ?? true;
  }

  get collector(): Collector | undefined {
    return this.#running?.collector;
  }

  get isAtRest(): boolean {
    return this.#running?.isAtRest === true;
  }

  get visited(): string[] {
    return this.#delivery.latest?.visited ?? [];
  }

  get nodesWithCopies(): string[] {
    return this.#running?.nodesWithCopies ?? [this.#node];
  }

  forgetCopiesAt(node: string): void {
    const running = this.#running;
    if (running) running.forgetCopiesAt(node);
    else if (node === this.#node) this.cancel(false);
  }

  cancel(withdrawn: boolean): void {
    if (this.#isFinished) return;
    this.#isFinished = true;
    this.#delivery.latest?.end(withdrawn && !this.#hasOnlyCopy);
    this.#finish(withdrawn);
    if (withdrawn) this.group.interrupt();
  }

  /** Another output of its rule has taken the message that it was made from. */
  supersede(): void {
    if (!this.#isFinished) this.#finish(false);
  }

  defer(action: () => void): void {
    this.#window.defer(() => {
      action();
      this.#review();
    });
  }

  pauseFor(ms: number): void {
    this.#window.pauseFor(ms);
  }

  onChange({ stage, fault, latest }: Delivery): void {
    if (this.#isFinished) return;
    // With no fault, it was interrupted.
    if (stage === 'ready' && !fault) return this.cancel(true);
    if (stage === 'ready' && fault && this.#hasExtras) return this.#giveUp({ kind: 'failed', fault });
    if (stage === 'ready') this.#delivery.dispatch();
    else if (stage === 'in-flight' && latest?.parked) this.group.parkAt(latest.parkedAt, latest.parked);
    this.#review();
  }

  /**
   * In a catch flow, a settle node speaks of the message that failed. And a message that has gone into a later
   * one cannot be sent again by itself: a join would wait for the rest of its sequence.
   */
  takeSetback(attempt: Attempt, setback: Setback): boolean {
    const isDecided = setback === attempt.requested && this.group.isInCatchFlow;
    const resumes = setback.kind === 'postponed' && setback.resumes === true;
    if (!isDecided && (!(attempt.isHandedOn || this.#hasExtras) || resumes)) return false;
    this.#giveUp(setback, isDecided);
    return true;
  }

  onDelivered(_delivery: Delivery, attempt: Attempt, counter?: Counter): void {
    this.#passOnAcknowledgement(attempt);
    this.group.deliver(attempt, this.#node, counter);
    this.#finish(false);
  }

  onUndeliverable(_delivery: Delivery, fault: Fault, contentRefusal?: ContentRefusal): void {
    this.#giveUp({ kind: 'refused', fault, reported: contentRefusal === 'reported' });
  }

  onBroken(): void {
    this.#window.defer(() => this.#review());
  }

  onIncomplete(node: string): void {
    const reason = `${this.dispatcher.describeNode(node)} waits for a part that was filtered out or settled before it`;
    const cure = 'Let every part reach that node, or filter with a switch that recreates the sequence.';
    this.#giveUp({ kind: 'failed', fault: new Fault('message', 'SEQUENCE_INCOMPLETE', reason, cure) });
  }

  /** Its latest attempt, unless it waits for another or is about to. */
  get #running(): Attempt | undefined {
    const { stage, latest } = this.#delivery;
    return stage === 'in-flight' && (latest?.verdict()?.kind ?? 'succeeded') === 'succeeded'
      ? latest
      : undefined;
  }

  #review(): void {
    if (this.#isFinished) return;
    // Its commit is that of the message that failed, which must first be cleared.
    const { latest, isStaged } = this.#delivery;
    if (latest && isStaged) this.#passOnAcknowledgement(latest);
    // It would wait for ever for the rest of its sequence. A parent with a setback must keep its count of attempts.
    const isStranded = this.#sequences.some(({ isBroken }) => isBroken) && this.collector !== undefined;
    if (isStranded && !this.group.hasSetback) this.cancel(true);
    else this.#report();
  }

  #passOnAcknowledgement({ isSettledByNode }: Attempt): void {
    if (!isSettledByNode || this.#hasAcknowledged || !this.group.isInCatchFlow) return;
    this.#hasAcknowledged = true;
    this.group.acknowledgeFromCatch();
  }

  #giveUp(setback: Setback, isDecided = false): void {
    if (this.#isFinished) return;
    this.group.setBack(this.#delivery.latest, setback, isDecided);
    this.#finish(true);
  }

  #finish(isMissed: boolean): void {
    this.#isFinished = true;
    this.#delivery.finish();
    this.#report();
    // A catch flow's copy has the `parts` of a message that is still in its sequence, and may be tried again.
    if (isMissed && !this.group.isInCatchFlow) for (const sequence of this.#sequences) sequence.break();
  }

  #report(): void {
    this.group.review(this, this.#isFinished);
    for (const sequence of this.#sequences) sequence.review(this, this.#isFinished);
  }
}
