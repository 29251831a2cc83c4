import { Notifier } from '../common/concurrency';
import { RecurringFault, type Fault } from '../common/errors';
import type { DeployDiff } from '../config/deploy-diff';
import type { Delivery, Dispatcher, Policy } from './delivery';
import { STARTING, type Health } from './health';
import { NOT_HELD, type Hold, type OperatorCommand } from './hold';
import { Meter } from './meter';
import { delayAfter, keepTrying, pause } from './retry';
import { RetryWatch, type RetryOutcome } from './retry-outcome';
import type { Amount, OpenSource, Source, SourceContext, WaitingFor } from './source';
import { InFlightWindow, WINDOW, type WindowEvents } from './window';

/** The least time between two backlog queries to a server, however many callers ask. The sidebar asks each second. */
const BACKLOG_CACHE_MS = 500;

const DRAIN_POLL_MS = 10;

/** Node-RED gives a node 15 s to close, and the source needs some of that. */
const DRAIN_MS = 9000;
/** For a source that another instance is about to take. */
const URGENT_DRAIN_MS = 500;
/** A source can open and then fail at once, so a fault is cleared only after this long without another. */
const STABLE_AFTER_MS = 1000;
const HEALTH_REPORT_MS = 10_000;
const STILL_AFTER_REPORTS = 2;

/** The backlog of one source connection. The server is queried only on demand. */
class Backlog {
  /** Undefined while it is not known. */
  count: number | undefined;
  #query = Promise.resolve();
  #nextQueryAt = 0;
  readonly #source: Source;

  constructor(source: Source) {
    this.#source = source;
  }

  /** Resolves when `count` is up to date, or the query has failed. */
  refresh(): Promise<void> {
    if (performance.now() >= this.#nextQueryAt) this.#query = this.#ask();
    return this.#query;
  }

  async #ask(): Promise<void> {
    this.#nextQueryAt = Infinity;
    this.count = await this.#source.backlog?.().catch(() => undefined);
    // A server logs each query that it refuses, so a failed query is not repeated on this connection.
    if (this.count !== undefined) this.#nextQueryAt = performance.now() + BACKLOG_CACHE_MS;
  }
}

/**
 * Cancels the deliveries whose path a deploy changes. It must run before any node closes, since a closing
 * node can call `done` for messages that it threw away. Returns those left to finish their commit.
 */
function cancelAffected(deliveries: readonly Delivery[], deployDiff: DeployDiff): Delivery[] {
  return deliveries.filter((delivery) => {
    const attempt = delivery.latest;
    if (!attempt || delivery.stage === 'undeliverable' || delivery.stage === 'held') return false;
    const isTap = (node: string): boolean => attempt.expectsCommit && !deployDiff.leadsToEffect(node);
    // A copy that waits in an output queue goes no further, whatever lies beyond its node.
    const affected =
      attempt.visited.some((node) => deployDiff.touches(node) && !isTap(node)) ||
      (attempt.hasCopiesInFlow &&
        attempt.nodesWithCopies.some((node) => deployDiff.touchesPathFrom(node) && !isTap(node)));
    // A change to a tap, such as a debug node, does not justify a duplicate at the destination.
    for (const node of attempt.nodesWithCopies) {
      if (isTap(node) && (affected || deployDiff.touches(node))) attempt.forgetCopiesAt(node);
    }
    if (affected) delivery.forgetPathFrom((node) => deployDiff.touches(node));
    return affected && keepIfDraining(delivery);
  });
}

function keepIfDraining(delivery: Delivery): boolean {
  if (delivery.latest?.verdict()?.kind === 'succeeded') delivery.evaluateNow();
  // A staged output may wait for a message that this deploy holds back.
  const drainingStage = delivery.source.isTransacted ? 'committing' : 'in-flight';
  if (delivery.stage === drainingStage && delivery.latest?.isDraining) return true;
  if (['ready', 'in-flight', 'committing', 'backoff'].includes(delivery.stage)) delivery.restart();
  return false;
}

/** Resolves when each delivery is committed, or is restarted because its destination has stalled. */
async function awaitDraining(deliveries: readonly Delivery[], signal?: AbortSignal): Promise<void> {
  let draining = deliveries.filter(keepIfDraining);
  while (draining.length > 0 && !signal?.aborted) {
    await pause(DRAIN_POLL_MS, signal);
    draining = draining.filter(keepIfDraining);
  }
}

interface ConsumerOptions extends Omit<WindowEvents, 'onChange'> {
  open(context: Omit<SourceContext, 'established'>): ReturnType<OpenSource>;
  policy: Policy;
  dispatcher: Dispatcher;
  /** Default: the count of `WINDOW`. */
  maxInFlight?: number;
  meter?: Meter;
  onHealth(health: Health): void;
  /** Tells of a part-filled batch that has stood still for a while, and with undefined of its end. */
  onCollected?(collected: { count: number; node: string } | undefined): void;
}

/** Reads one source into a flow for as long as it runs, reconnecting as needed. */
export class Consumer {
  /** Set while the source is open. */
  backlog: Backlog | undefined;

  readonly #options: ConsumerOptions;
  readonly #window: InFlightWindow;
  readonly #meter: Meter;
  readonly #stopping = new AbortController();
  readonly #changed = new Notifier();
  readonly #finished: Promise<void>;
  /** Aborts the current read. */
  #interrupt = new AbortController();
  /** Ends the wait between two tries to move a held message. */
  #heldRetryWait = new AbortController();
  #isPaused = false;
  #isUrgent = false;
  #reserved = 0;
  /** Undefined while the source is open and healthy. */
  #sourceHealth: Health | undefined = STARTING;
  #draining: Delivery[] = [];
  #cancellations = 0;
  /** How many health reports have passed since the window last changed. */
  #stillReports = 0;
  #drained: Promise<void> | undefined;

  constructor(options: ConsumerOptions) {
    this.#options = options;
    const limit = { ...WINDOW, count: options.maxInFlight ?? WINDOW.count };
    const events = { ...options, onChange: () => this.#onChange() };
    this.#meter = options.meter ?? new Meter();
    this.#window = new InFlightWindow(options.policy, options.dispatcher, limit, events, this.#meter);
    this.#finished = this.#run();
  }

  /** True while its oldest message waits for a disabled node, or for a destination that does not work. */
  get isStalled(): boolean {
    return this.#window.isStalled;
  }

  /** True while no message is in flight or held. */
  get isIdle(): boolean {
    return !this.hold && this.#window.inFlight === 0;
  }

  get inFlight(): number {
    return this.#window.inFlight;
  }

  get waitingFor(): WaitingFor {
    return this.#window.waitingFor;
  }

  /** True while it is reading and has settled everything that the source has delivered. */
  get isCaughtUp(): boolean {
    const { source, suspended } = this.#window;
    return (
      source !== undefined && source.wasEmptied !== false && !suspended && !this.#isPaused && this.isIdle
    );
  }

  get hold(): Hold | undefined {
    return this.#window.deadLetterHandler.hold;
  }

  /** While paused it stays connected and finishes what it has read, but reads nothing new. */
  setPaused(isPaused: boolean): void {
    if (isPaused === this.#isPaused) return;
    this.#isPaused = isPaused;
    this.#wake();
  }

  /** Leaves room in its window for the messages that another consumer has in the same flow. */
  setReserved(count: number): void {
    if (count === this.#reserved) return;
    this.#reserved = count;
    this.#wake();
  }

  /** Retries the held message and those held behind it. Rejects with a Fault if `hold` has ended. */
  async retry(hold: Hold): Promise<void> {
    await this.#window.deadLetterHandler.moved();
    if (hold !== this.hold) throw NOT_HELD;
    this.#window.resetRetries();
    this.#heldRetryWait.abort();
  }

  /** Call it as soon as `retry` has resolved. */
  async outcomeOfRetry(hold: Hold, limitMs: number): Promise<RetryOutcome> {
    const handler = this.#window.deadLetterHandler;
    const watch = (handler.retried = new RetryWatch(hold, limitMs));
    const outcome = await watch.outcome;
    if (handler.retried === watch) handler.retried = undefined;
    return outcome;
  }

  /** Moves or discards the message of `hold`, and no other. Rejects with a Fault if it did not. */
  dispose(hold: Hold, command: OperatorCommand): Promise<void> {
    if (hold !== this.hold || this.#stopping.signal.aborted) return Promise.reject(NOT_HELD);
    const done = hold.submit(command);
    this.#window.deadLetterHandler.retryHeld();
    this.#heldRetryWait.abort();
    return done;
  }

  /** Call before any deploy. If the deploy changes this consumer's path, it is suspended until `resume`. */
  cancelAffected(deployDiff: DeployDiff, changesPath: boolean): void {
    this.#cancellations++;
    this.#window.suspended ||= changesPath;
    this.#draining = [...new Set([...this.#draining, ...cancelAffected(this.#window.unsettled, deployDiff)])];
    if (changesPath) this.#window.resetRetries();
  }

  /** Sends the cancelled deliveries again, in order. `ahead` resolves once older ones of another consumer are sent. */
  async resume(ahead?: Promise<void>): Promise<void> {
    const cancellations = this.#cancellations;
    if (ahead) await ahead;
    await awaitDraining(this.#draining, this.#stopping.signal);
    if (cancellations !== this.#cancellations || this.#stopping.signal.aborted) return;
    this.#draining = [];
    // A change that is not on a parked message's path can still enable the node that it waits for.
    for (const delivery of this.#window.unsettled) {
      const { stage, latest } = delivery;
      if (stage === 'in-flight' && latest?.parked && !this.#options.dispatcher.isDisabled(latest.parkedAt))
        delivery.restart();
    }
    this.#window.suspended = false;
    this.#window.onChange();
  }

  /** Stops reading, lets open commits finish and be acknowledged, and leaves the rest with the source. */
  stop(everything: DeployDiff, isUrgent = false): Promise<void> {
    this.#isUrgent = isUrgent;
    this.cancelAffected(everything, true);
    this.#stopping.abort();
    this.#heldRetryWait.abort();
    this.#wake();
    return this.#finished;
  }

  async #run(): Promise<void> {
    const reportTimer = setInterval(() => this.#reportNowAndThen(), HEALTH_REPORT_MS).unref();
    this.#meter.gauges.add(this.#window);
    this.#options.tracer?.watch(this.#window);
    await keepTrying((progressed) => this.#connectAndRead(progressed), {
      signal: this.#stopping.signal,
      onFault: (fault) => {
        this.#meter.fail(fault);
        this.#setSourceHealth({ state: 'waiting', fault });
      },
    });
    clearInterval(reportTimer);
    await this.#drain();
    this.#meter.gauges.delete(this.#window);
    this.#options.tracer?.unwatch(this.#window);
  }

  async #connectAndRead(progressed: () => void): Promise<void> {
    const connection: { lost?: Fault } = {};
    const source = await this.#options.open({
      signal: this.#stopping.signal,
      maxInFlight: this.#options.maxInFlight,
      hasDeadLetter: this.#options.policy.deadLetter !== '',
      waitingFor: () => this.#window.waitingFor,
      onDropped: (count) => this.#options.onCount('dropped', count),
      onUnitEnded: (isCommitted) => this.#meter[isCommitted ? 'commits' : 'rollbacks']++,
      onLost: (fault) => {
        connection.lost = fault;
        this.#wake();
      },
    });
    this.#window.source = source;
    this.backlog = new Backlog(source);
    if (this.#sourceHealth === STARTING) this.#setSourceHealth(undefined);
    const last = this.#sourceHealth?.fault;
    const stableAfterMs = last instanceof RecurringFault ? last.overAfterMs : STABLE_AFTER_MS;
    const stableTimer = setTimeout(() => {
      progressed();
      this.#setSourceHealth(undefined);
    }, stableAfterMs);
    try {
      await this.#read(source, () => connection.lost !== undefined || this.#stopping.signal.aborted);
      if (connection.lost) throw connection.lost;
      await this.#drain();
    } finally {
      clearTimeout(stableTimer);
      this.#window.source = this.backlog = undefined;
      if (this.#window.health.state === 'held') this.#window.giveBack();
      await source.close({ isUrgent: this.#isUrgent });
      if (source.isTransacted) this.#window.abandon(this.#window.unsettled);
    }
  }

  async #read(source: Source, shouldStop: () => boolean): Promise<void> {
    const window = this.#window;
    let tries = 0;
    while (!shouldStop()) {
      if (this.#interrupt.signal.aborted) this.#interrupt = new AbortController();
      const { signal } = this.#interrupt;
      const { blockingFault } = window;
      const room = this.#room;
      if (blockingFault) {
        await this.#waitAndRetryHeld(source, delayAfter(++tries, blockingFault.kind));
      } else if (this.#isPaused && !(this.hold && source.release)) {
        await this.#waitWhilePaused(source);
      } else if (room) {
        const seeksHeld = this.#isPaused;
        const batch = await source.read(room, signal);
        if (seeksHeld && batch.length > 0 && !this.hold?.isOf(batch[0])) {
          window.deadLetterHandler.review();
          await source.release?.();
        } else if (batch.length > 0 || !signal.aborted) {
          window.admit(batch, source);
        }
        if (window.health.state !== 'held') tries = 0;
      } else {
        await this.#changed.wait();
      }
    }
  }

  get #room(): Amount | undefined {
    const { room } = this.#window;
    if (!room || this.#reserved === 0 || this.hold) return room;
    return room.count > this.#reserved ? { ...room, count: room.count - this.#reserved } : undefined;
  }

  /** Once a paused consumer has nothing in flight, its source releases what it read ahead, if it can. */
  async #waitWhilePaused(source: Source): Promise<void> {
    const changed = this.#changed.wait();
    if (this.#window.inFlight === 0) {
      this.#window.deadLetterHandler.review();
      await source.release?.();
    }
    await changed;
  }

  /** If the source can release it, a held message waits on the server, where other tools can reach it. */
  async #waitAndRetryHeld(source: Source, delay: number): Promise<void> {
    this.#heldRetryWait = new AbortController();
    // A message that waits in a join must stay in its unit of work.
    if (source.release && !this.#window.unsettled.some(({ waitsForInput }) => waitsForInput)) {
      const released = source.release();
      this.#window.giveBack();
      await released;
    }
    if (!this.hold?.hasCommand) await pause(delay, this.#heldRetryWait.signal);
    if (!this.#stopping.signal.aborted) this.#window.deadLetterHandler.retryHeld();
  }

  /** Runs once, at a stop, with or without a connection. */
  #drain(): Promise<void> {
    return (this.#drained ??= this.#finishCommits().then(() => this.#window.abandon(this.#window.unsettled)));
  }

  async #finishCommits(): Promise<void> {
    const done = new AbortController();
    const deadline = pause(this.#isUrgent ? URGENT_DRAIN_MS : DRAIN_MS, done.signal);
    await Promise.race([
      deadline,
      awaitDraining(this.#draining, done.signal).then(() => this.#window.deadLetterHandler.moved()),
    ]);
    done.abort();
  }

  /** A broker does not say that it will send no more, so a batch that it can never fill must at least be visible. */
  #reportNowAndThen(): void {
    this.#report();
    if (++this.#stillReports !== STILL_AFTER_REPORTS || this.#window.waitingFor !== 'input') return;
    const { unsettled } = this.#window;
    const node = this.#options.dispatcher.describeNode(unsettled[0]?.latest?.collector?.node ?? '');
    this.#options.onCollected?.({ count: unsettled.length, node });
  }

  #onChange(): void {
    if (this.#stillReports >= STILL_AFTER_REPORTS) this.#options.onCollected?.(undefined);
    this.#stillReports = 0;
    // A read can be waiting for the very message that is now held.
    if (this.#window.blockingFault) this.#interrupt.abort();
    this.#window.source?.review?.();
    this.#changed.notify();
    this.#report();
  }

  #wake(): void {
    this.#interrupt.abort();
    this.#changed.notify();
  }

  #setSourceHealth(health: Health | undefined): void {
    this.#sourceHealth = health;
    this.#report();
  }

  #report(): void {
    if (!this.#stopping.signal.aborted) this.#options.onHealth(this.#sourceHealth ?? this.#window.health);
  }
}
