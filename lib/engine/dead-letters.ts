import { Fault, faultOf, SetAside } from '../common/errors';
import type { ContentRefusal, Delivery } from './delivery';
import type { Counter } from './health';
import { Hold, type DeadLetterDecision, type OperatorCommand } from './hold';
import type { RetryWatch } from './retry-outcome';
import { NoDeadLetter, type Received, type Source } from './source';

/** A limit is needed because a decision stays behind when another program removes its message. */
const MAX_DECISIONS = 1000;

/** What the dead letter handler needs from its window. */
interface WindowAccess {
  readonly source: Source | undefined;
  readonly unsettled: Delivery[];
  abandon(deliveries: readonly Delivery[]): void;
  onChange(): void;
}

export interface DeadLetterEvents {
  onCount(counter: Counter, count: number): void;
  onDeadLettered?(received: Received, why: Fault): void;
  /** `reported` is true if catch nodes have been told why already. */
  onDiscarded?(received: Received, why: Fault, reported: boolean): void;
  /** Saves a message for an operator. Rejects with a Fault. */
  setAside?(received: Received, why: Fault): Promise<void>;
}

const isUndeliverable = ({ stage }: Delivery): boolean => stage === 'held' || stage === 'undeliverable';

/** Removes a window's undeliverable messages from the source. One that cannot be removed is held. */
export class DeadLetterHandler {
  /** The oldest held message. */
  hold: Hold | undefined;
  /** Set while an operator waits for the outcome of a retry. */
  retried: RetryWatch | undefined;

  /** Moves are chained, to keep their order. */
  #moves: Promise<void> = Promise.resolve();
  /** By message id, for when the source redelivers a held message. */
  readonly #decisions = new Map<string, DeadLetterDecision>();
  readonly #window: WindowAccess;
  readonly #events: DeadLetterEvents;

  constructor(window: WindowAccess, events: DeadLetterEvents) {
    this.#window = window;
    this.#events = events;
  }

  decisionOf(received: Received): DeadLetterDecision | undefined {
    // A source may compute the id lazily, so it is read only when needed.
    const id = this.#decisions.size > 0 ? received.id : undefined;
    return id === undefined ? undefined : this.#decisions.get(id);
  }

  add(delivery: Delivery, why: Fault, contentRefusal?: ContentRefusal): void {
    // A transaction keeps the order by itself, and may need a later move before it can make this one.
    if (delivery.source.isTransacted && !this.hold?.isOf(delivery.received))
      queueMicrotask(() => void this.#dispose(delivery, why, contentRefusal));
    else this.#moves = this.#moves.then(() => this.#dispose(delivery, why, contentRefusal));
  }

  /** Resolves when no move is under way. */
  moved(): Promise<void> {
    return this.#moves;
  }

  /** Tries again to move the messages that are held. */
  retryHeld(): void {
    for (const delivery of this.#window.unsettled) {
      if (delivery.stage === 'held' && delivery.fault) delivery.markUndeliverable(delivery.fault);
    }
  }

  /** Restarts the held messages with their attempt counts reset. */
  resetRetries(): void {
    this.#decisions.clear();
    for (const delivery of this.#window.unsettled.filter(({ stage }) => stage === 'held')) {
      delivery.forgetPathFrom(() => true);
      delivery.restart();
    }
    this.#endHold();
  }

  /** Ends the hold if the source has not redelivered its message. */
  review(): void {
    if (this.hold && !this.#window.unsettled.some(isUndeliverable)) this.#endHold();
  }

  async #dispose(delivery: Delivery, why: Fault, contentRefusal?: ContentRefusal): Promise<void> {
    const { received, source } = delivery;
    const isCurrent = (): boolean => source === this.#window.source && delivery.stage === 'undeliverable';
    if (!isCurrent()) {
      this.#window.abandon([delivery]);
      return;
    }
    const decision = { why, target: this.decisionOf(received)?.target ?? delivery.retryPolicy.deadLetter };
    const taken = this.hold?.isOf(received) ? this.hold.takeCommand() : undefined;
    try {
      await this.#remove(delivery, decision, taken?.command, contentRefusal);
    } catch (error) {
      const fault = faultOf(error);
      taken?.conclude(fault);
      if (!isCurrent()) this.#window.abandon([delivery]);
      // If the operator's target refused it, keep the earlier fault, which says why the rule is held.
      else this.#holdMessage(delivery, decision, (taken && this.hold?.moveFault) ?? fault);
      return;
    }
    taken?.conclude();
    this.retried?.see(received, 'removed');
    if (received.id !== undefined) this.#decisions.delete(received.id);
    delivery.finish();
    if (this.hold?.isOf(received)) this.#endHold();
    else this.review();
  }

  async #remove(
    { received, source, traced }: Delivery,
    { why, target }: DeadLetterDecision,
    command: OperatorCommand | undefined,
    contentRefusal: ContentRefusal | undefined,
  ): Promise<void> {
    const events = this.#events;
    const discard = (): void => {
      source.acknowledge(received);
      traced?.noteRemoved('discarded', why);
      events.onCount('discarded', 1);
    };
    if (command?.action === 'discard') {
      discard();
      return;
    }
    try {
      await source.deadLetter(received, command?.target || target, why.disclosed);
    } catch (error) {
      if (command || !(error instanceof NoDeadLetter)) throw error;
      if (why instanceof SetAside && events.setAside) {
        await events.setAside(received, why);
        traced?.noteRemoved('saved', why);
        source.acknowledge(received);
        return;
      }
      if (!contentRefusal || received.message.persistent) throw error;
      events.onDiscarded?.(received, why, contentRefusal === 'reported');
      discard();
      return;
    }
    traced?.noteRemoved('dead-lettered', why, received.movedTo);
    events.onCount('dead-lettered', 1);
    if (!command) events.onDeadLettered?.(received, why);
  }

  #holdMessage(delivery: Delivery, decision: DeadLetterDecision, moveFault: Fault): void {
    const { received, source } = delivery;
    if (this.#decisions.size >= MAX_DECISIONS) this.#decisions.clear();
    if (received.id !== undefined) this.#decisions.set(received.id, decision);
    if (this.hold?.isOf(received)) {
      this.hold.moveFault = moveFault;
    } else if (!this.hold || this.#window.unsettled.find(isUndeliverable) === delivery) {
      this.hold?.end();
      this.hold = new Hold(received, source, decision, moveFault);
    }
    delivery.traced?.noteHeld(decision.why);
    delivery.hold();
    this.retried?.see(received, 'held');
  }

  /** Ends the hold. Other held messages are tried again, so the next that fails gets its own hold. */
  #endHold(): void {
    if (!this.hold) return;
    this.hold.end();
    this.hold = undefined;
    this.retryHeld();
    this.#window.onChange();
  }
}
