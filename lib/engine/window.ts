import { isDeepStrictEqual } from 'node:util';
import type { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { placeOf } from '../message/group';
import type { Attempt } from '../tracking/attempt';
import { DeadLetterHandler, type DeadLetterEvents } from './dead-letters';
import { Delivery, type DeliveryOwner, type Dispatcher, type Policy, type ContentRefusal } from './delivery';
import type { Counter, Health } from './health';
import type { Meter } from './meter';
import type { Amount, Received, Source, WaitingFor } from './source';
import type { Tracer } from './tracing';
import { OVERDUE_MS, WindowHealth } from './window-health';

/** Twice what a broker usually accepts at once. More would only make each garbage collection slower. */
export const WINDOW: Amount = { count: 500, bytes: 16 * MIB };
/**
 * How long other messages wait for one that is sent alone and is inside a node. The wait is limited
 * because that node may be waiting for more messages.
 */
const SEND_ALONE_MS = { afterConnecting: 2000, afterHold: OVERDUE_MS };

/**
 * How many messages start in one turn of the event loop. The destination works on these while the next
 * start. If V8 sees 100 of Node-RED's send events alive at once, it allocates all later ones in its old
 * generation, where they keep their messages alive: see `young`.
 */
const STARTS_PER_TURN = 64;

const isCollected = ({ stage, latest }: Delivery): boolean =>
  stage === 'in-flight' && latest?.isCollected === true;

/** Its part in the flow is over, but its transaction may need other messages to be through too. */
function waitsForTransaction({ stage, isStaged, source }: Delivery): boolean {
  return isStaged || stage === 'committing' || (stage === 'undeliverable' && source.isTransacted === true);
}

/** False once it is settled, or waits for something that is no fault of its own. */
function mayHoldRule({ stage, fault, waitsForInput }: Delivery): boolean {
  return stage !== 'settled' && !waitsForInput && (fault?.kind ?? 'message') === 'message';
}

function isSame({ message: one }: Received, { message: other }: Received): boolean {
  return (
    one.origin?.name === other.origin?.name &&
    one.headers.messageId === other.headers.messageId &&
    placeOf(one.mqmd) === placeOf(other.mqmd) &&
    isDeepStrictEqual([one.body, one.properties], [other.body, other.properties])
  );
}

export interface WindowEvents extends DeadLetterEvents {
  tracer?: Tracer<InFlightWindow>;
  /** Called for each message that the meter counts as committed. */
  onCommitted?(): void;
  /** Room, or the health, may have changed. */
  onChange(): void;
  /** Saves messages that the window gives up and that their server will not redeliver. */
  saveAbandoned?(batch: readonly Received[]): void;
}

/**
 * The messages read from one source, in order, from the oldest that is unsettled. So no message is
 * overtaken by more than one window.
 */
export class InFlightWindow implements DeliveryOwner {
  /** While true, no message is dispatched. */
  suspended = false;
  readonly deadLetterHandler: DeadLetterHandler;

  #source: Source | undefined;
  #mayHaveStale = false;
  /** While a service has asked for a rest. */
  #pause: { until: number; timer: NodeJS.Timeout } | undefined;
  /**
   * A redelivered message that is first after a connect or a retry may be the one that held the rule. It
   * is sent alone, or each new try would let another batch overtake it.
   */
  #sentAlone: Delivery | undefined;
  #nextAloneMs: number | undefined;
  #deliveries: Delivery[] = [];
  #bytes = 0;
  #pending: (() => void)[] = [];
  #scheduled = false;
  /** Since the last turn that it asked for. */
  #started = 0;
  /** A held message keeps its age, though its source has it back between tries. */
  #givenBack: { holdKey: string; readAt: number } | undefined;
  readonly #limit: Amount;
  readonly #events: WindowEvents;
  readonly #meter: Meter;
  readonly #health: WindowHealth;

  constructor(
    readonly policy: Policy,
    readonly dispatcher: Dispatcher,
    limit: Amount,
    events: WindowEvents,
    meter: Meter,
  ) {
    this.#limit = limit;
    this.#events = events;
    this.#meter = meter;
    this.#health = new WindowHealth(this, limit);
    this.deadLetterHandler = new DeadLetterHandler(this, events);
  }

  /**
   * The open connection. Messages from an earlier one stay in flight, but cannot be acknowledged and will
   * be redelivered.
   */
  get source(): Source | undefined {
    return this.#source;
  }

  set source(source: Source | undefined) {
    this.#source = source;
    this.#mayHaveStale = true;
    this.#nextAloneMs ??= SEND_ALONE_MS.afterConnecting;
  }

  get unsettled(): Delivery[] {
    return this.#deliveries.filter(({ stage }) => stage !== 'settled');
  }

  get inFlight(): number {
    return this.unsettled.length;
  }

  get oldestAt(): number | undefined {
    const given = this.#givenBack;
    if (given && given.holdKey === this.deadLetterHandler.hold?.key) return given.readAt;
    return this.#deliveries.find(({ stage }) => stage !== 'settled')?.readAt;
  }

  get waitingFor(): WaitingFor {
    const unsettled = this.unsettled.filter((delivery) => !waitsForTransaction(delivery));
    if (unsettled.length > 0 && unsettled.every(isCollected)) return 'input';
    const isInFlow = ({ stage, latest }: Delivery): boolean =>
      stage === 'backoff' || (stage === 'in-flight' && latest?.waitsForFlow === true);
    return unsettled.some(isInFlow) ? 'flow' : 'commit';
  }

  get isFull(): boolean {
    return this.#deliveries.length >= this.#limit.count || this.#bytes >= this.#limit.bytes;
  }

  get isStalled(): boolean {
    return this.#deliveries[0]?.latest?.isStalled === true;
  }

  /**
   * How much more may be read. Undefined while a message is held, or an earlier connection's messages can
   * still finish by themselves.
   */
  get room(): Amount | undefined {
    const { hold } = this.deadLetterHandler;
    const canFinish = ({ waitsForInput }: Delivery): boolean => !waitsForInput;
    // A held message that was given back must be read again, though others still wait in a join.
    if (this.suspended || (hold ? this.unsettled : this.#stale()).some(canFinish)) return undefined;
    const count = hold ? 1 : this.#limit.count - this.#deliveries.length;
    const bytes = this.#limit.bytes - this.#bytes;
    return count > 0 && bytes > 0 ? { count, bytes } : undefined;
  }

  /**
   * The fault of the oldest message if it is held, once no other is in flight or being moved. Those that
   * wait for more input do not count, since none is read meanwhile.
   */
  get blockingFault(): Fault | undefined {
    const { hold } = this.deadLetterHandler;
    if (!hold) return undefined;
    const others = this.unsettled.filter(({ waitsForInput }) => !waitsForInput);
    const isBusy = others.some(
      (other) =>
        (other.stage === 'in-flight' || other.stage === 'undeliverable') && !waitsForTransaction(other),
    );
    return others[0]?.stage === 'held' && !isBusy ? hold.fault : undefined;
  }

  get health(): Health {
    const { hold } = this.deadLetterHandler;
    return hold ? { state: 'held', fault: hold.fault } : this.#health.of(this.#deliveries);
  }

  admit(batch: readonly Received[], source: Source): void {
    // A server does not redeliver an only copy, so a message that equals one is another.
    const stale = this.#stale().filter(({ received }) => !received.isOnlyCopy);
    const [readAt, now] = [performance.now(), Date.now()];
    for (const received of batch) {
      // Sent again, it would be in one batch twice.
      const index = received.redelivered ? stale.findIndex((old) => isSame(old.received, received)) : -1;
      const earlier = index < 0 ? undefined : stale.splice(index, 1)[0];
      if (earlier) {
        this.#bytes += received.size - earlier.received.size;
        Object.assign(earlier, { received, source });
        continue;
      }
      const delivery = new Delivery(received, source, this);
      delivery.readAt = readAt;
      delivery.traced = this.#events.tracer?.begin(received, now);
      this.#deliveries.push(delivery);
      this.#bytes += received.size;
      if (this.#nextAloneMs !== undefined) this.#sendAlone(delivery, this.#nextAloneMs);
      const why = this.deadLetterHandler.decisionOf(received)?.why;
      if (why) delivery.markUndeliverable(why);
      else if (received.unreadable) delivery.markUndeliverable(received.unreadable, 'unreported');
    }
    this.#advance();
    this.deadLetterHandler.review();
  }

  /** Restarts the held messages with their attempt counts reset. */
  resetRetries(): void {
    this.#endPause();
    if (this.deadLetterHandler.hold) this.#nextAloneMs = SEND_ALONE_MS.afterHold;
    this.deadLetterHandler.resetRetries();
  }

  /** Gives up the messages that are not in flight, because the source has them back. */
  giveBack(): void {
    const [holdKey, readAt] = [this.deadLetterHandler.hold?.key, this.oldestAt];
    if (holdKey && readAt !== undefined) this.#givenBack = { holdKey, readAt };
    this.abandon(this.unsettled.filter(({ stage }) => stage !== 'in-flight' && stage !== 'committing'));
    this.#advance();
  }

  /** Gives up unacknowledged messages. Those that their source will not redeliver are saved. */
  abandon(deliveries: readonly Delivery[]): void {
    const onlyCopies = deliveries
      .filter(({ stage, received }) => stage !== 'settled' && received.isOnlyCopy)
      .map(({ received }) => received);
    for (const delivery of deliveries) delivery.finish();
    if (onlyCopies.length > 0) this.#events.saveAbandoned?.(onlyCopies);
  }

  defer(action: () => void): void {
    this.#pending.push(action);
    this.onChange();
  }

  pauseFor(ms: number): void {
    const until = performance.now() + ms;
    if (this.#pause && this.#pause.until >= until) return;
    clearTimeout(this.#pause?.timer);
    this.#pause = { until, timer: setTimeout(() => this.#endPause(), ms).unref() };
  }

  /** Waits a turn of the event loop, since a catch flow starts only after the failure that it handles. */
  onChange(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      for (const action of this.#pending.splice(0)) action();
      this.#scheduled = false;
      this.#started = 0;
      if (this.#pending.length > 0) this.onChange();
      this.#advance();
    });
  }

  onDelivered(delivery: Delivery, attempt: Attempt, counter?: Counter): void {
    delivery.traced?.noteDelivered(attempt, counter);
    if (delivery.source === this.source) delivery.source.acknowledge(delivery.received);
    delivery.finish();
    this.deadLetterHandler.retried?.see(delivery.received, counter ? 'skipped' : 'delivered');
    if (counter) return this.#events.onCount(counter, 1);
    this.#meter.commit(delivery.received.message.persistent);
    this.#events.onCommitted?.();
    this.#meter.timeSince(delivery.readAt);
  }

  onUndeliverable(delivery: Delivery, why: Fault, contentRefusal?: ContentRefusal): void {
    this.#meter.fail(why);
    this.deadLetterHandler.add(delivery, why, contentRefusal);
  }

  #endPause(): void {
    if (!this.#pause) return;
    clearTimeout(this.#pause.timer);
    this.#pause = undefined;
    this.onChange();
  }

  /** The unsettled messages of earlier connections. */
  #stale(): Delivery[] {
    if (!this.#mayHaveStale) return [];
    const stale = this.unsettled.filter(({ source }) => source !== this.source);
    this.#mayHaveStale = stale.length > 0;
    return stale;
  }

  #advance(): void {
    if (this.#sentAlone && !mayHoldRule(this.#sentAlone)) this.#sentAlone = undefined;
    const oldest = this.#deliveries.findIndex(({ stage }) => stage !== 'settled');
    for (const { received } of this.#deliveries.splice(0, oldest < 0 ? Infinity : oldest))
      this.#bytes -= received.size;
    const mayStart = !this.suspended && !this.#pause && this.#started <= STARTS_PER_TURN;
    for (const delivery of mayStart ? this.#deliveries : []) {
      if (delivery.stage === 'ready' && !this.#startInTurn(delivery)) break;
      // No message may overtake one that could be about to hold the rule.
      const { stage, latest } = delivery;
      const mayHold =
        (stage === 'undeliverable' && !waitsForTransaction(delivery)) ||
        stage === 'held' ||
        (stage === 'in-flight' && latest?.willFail && !delivery.waitsForInput);
      // Nor one that may start again, since outputs are committed in the order in which they arrive.
      if (mayHold || delivery === this.#sentAlone || delivery.mayRestart) break;
    }
    this.#events.onChange();
  }

  #sendAlone(delivery: Delivery, limitMs: number): void {
    this.#nextAloneMs = undefined;
    if (!delivery.received.redelivered) return;
    this.#sentAlone = delivery;
    const timer = setInterval(() => {
      const { fault, latest } = delivery;
      if (this.#sentAlone === delivery && (fault ?? latest?.hasCopiesInFlow !== true)) return;
      clearInterval(timer);
      if (this.#sentAlone === delivery) this.#sentAlone = undefined;
      this.onChange();
    }, limitMs).unref();
  }

  /** False if it must wait for the next turn. */
  #startInTurn(delivery: Delivery): boolean {
    if (this.#started++ < STARTS_PER_TURN) this.#start(delivery);
    else this.onChange();
    return this.#started <= STARTS_PER_TURN;
  }

  #start(delivery: Delivery): void {
    const { fault, received } = delivery;
    // A retry cannot make it readable, and its raw bytes must not be sent as its body.
    if (received.unreadable) return delivery.markUndeliverable(received.unreadable);
    if (fault) {
      this.#meter.retried++;
      this.#meter.fail(fault);
    }
    delivery.dispatch();
  }
}
