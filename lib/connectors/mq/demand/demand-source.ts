import { faultOf, type Fault } from '../../../common/errors';
import type { QueueInput } from '../../../config/inputs';
import type { Amount, OpenSource, Received, Source, SourceContext } from '../../../engine/source';
import { WINDOW } from '../../../engine/window';
import type { MqEnd } from '../adapters';
import { isBlankId } from '../codec/mqmd';
import type { InputSession } from '../input-session';
import { InputSessions } from '../input-sessions';
import { WAIT_TIMES } from '../long-wait';
import { closedFault } from '../process/open-session';
import { STANDSTILL_MS } from '../read-policy';
import type { IdMatch } from '../session';
import { Uncommitted } from '../unit-of-work';
import { selectorFor, type Demand, type Demands } from './demands';

const ONE: Amount = { count: 1, bytes: 1 };
/** A read ends after this long with nothing, which is how its consumer learns that a held message has gone. */
const READ_MS = 500;
/** After MQ has refused a get, or one more connection. */
const REFUSED_MS = { get: 1000, connection: 15_000 };
/** All connections but the first close once they have been unused for this long. */
const UNUSED_MS = 60_000;

export function demandSource(end: MqEnd, input: QueueInput, demands: Demands<Received>): OpenSource {
  return (context) => new DemandSource(end, input, demands, context).open();
}

/**
 * Gets one message for each demand. MQ commits a connection's work only as a whole, so a message has a connection
 * to itself, of up to `concurrency`. Messages share one only while the flow waits for more, as in a join.
 */
export class DemandSource implements Source {
  readonly resumed = false;

  readonly #end: MqEnd;
  readonly #input: QueueInput;
  readonly #demands: Demands<Received>;
  readonly #context: SourceContext;
  readonly #sessions: InputSessions;
  /** The time of each session's last get. */
  readonly #usedAt = new WeakMap<InputSession, number>();
  /** The messages that could not be dead-lettered. */
  readonly #held = new Set<Received>();
  /** The MsgIds of those that are back on the queue, to be read again. */
  readonly #released: Buffer[] = [];
  readonly #closed = new AbortController();
  #connecting: Promise<unknown> | undefined;
  #reading: Promise<unknown> = Promise.resolve();
  #givingBack: Promise<unknown> = Promise.resolve();
  #mayGetAt = 0;
  #mayConnectAt = 0;
  #acknowledgedAt = performance.now();
  #reportedCode: string | undefined;
  #timer: NodeJS.Timeout | undefined;
  #closing: Promise<void> | undefined;

  constructor(end: MqEnd, input: QueueInput, demands: Demands<Received>, context: SourceContext) {
    this.#end = end;
    this.#input = input;
    this.#demands = demands;
    this.#context = context;
    this.#sessions = new InputSessions({ ...input, input, requests: end.requests }, 'in-turn', {
      onChange: () => demands.wake(),
      onUnitEnded: (isCommitted) => context.onUnitEnded?.(isCommitted),
      onNoRoomToMove: () => undefined,
      onLost: (fault) => {
        if (!this.#closing) context.onLost(fault);
      },
    });
  }

  async open(): Promise<this> {
    await this.#connect();
    this.#timer = setInterval(() => this.#lookAfterSessions(), WAIT_TIMES.probeMs).unref();
    return this;
  }

  /** A call to MQ cannot be interrupted, so a read that is aborted goes on by itself, and hands out nothing. */
  read(_room: Amount, signal: AbortSignal): Promise<Received[]> {
    const reading = this.#reading.then(() => this.#read(signal));
    this.#reading = reading.catch(() => undefined);
    return new Promise((resolve, reject) => {
      // Once it has a message, the demand counts on its consumer getting that.
      const onAbort = (): void => void setImmediate(() => resolve([]));
      signal.addEventListener('abort', onAbort);
      void reading.then(resolve, reject).finally(() => signal.removeEventListener('abort', onAbort));
    });
  }

  acknowledge(received: Received): void {
    if (this.#closing) return;
    this.#held.delete(received);
    this.#acknowledgedAt = performance.now();
    this.#sessions.acknowledge(received);
  }

  async deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    if (this.#closing) throw closedFault();
    this.#held.add(received);
    await this.#sessions.deadLetter(received, target, why);
    this.#held.delete(received);
  }

  /** Leaves one message on the queue, for a later demand. */
  giveBack(received: Received): void {
    if (this.#closing) return;
    this.#held.delete(received);
    this.#sessions.backedOut.forget((message) => message === received);
    // A failure reaches the consumer through `onLost`.
    const done = this.#sessions.of(received)?.giveBack(received);
    this.#givingBack = Promise.allSettled([this.#givingBack, done]).then(() => undefined);
  }

  async release(): Promise<void> {
    if (this.#closing) return this.#closing;
    const ids = [...this.#held].flatMap((held) => (held instanceof Uncommitted ? held.raw.md.MsgId : []));
    this.#released.unshift(...ids.filter((id) => !isBlankId(id)));
    this.#held.clear();
    await this.#sessions.release();
  }

  review(): void {
    this.#demands.wake();
  }

  async backlog(): Promise<number | undefined> {
    return this.#closing ? undefined : this.#sessions.backlog(() => undefined);
  }

  bytesOf(received: Received): Buffer | undefined {
    return received instanceof Uncommitted ? received.raw.data : undefined;
  }

  close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closed.abort();
    const closeAll = async (): Promise<void> => {
      await this.#connecting;
      await this.#sessions.close();
    };
    return (this.#closing ??= closeAll());
  }

  async #read(signal: AbortSignal): Promise<Received[]> {
    const endsAt = performance.now() + READ_MS;
    do {
      // A demand that comes again must find the message that it had.
      await this.#givingBack;
      if (signal.aborted) break;
      if (this.#closing || this.#sessions.lost) throw this.#sessions.lost ?? closedFault();
      const demand = this.#demands.due;
      const isWanted = demand !== undefined || this.#released.length > 0;
      const session = isWanted && performance.now() >= this.#mayGetAt ? this.#sessionForGet() : undefined;
      if (!session) {
        await this.#demands.changed(signal, READ_MS, !isWanted);
        continue;
      }
      const msgId = this.#released.shift();
      if (msgId) return this.#getReleased(session, msgId, signal);
      const received = demand && (await this.#try(session, demand, signal));
      if (received) return [received];
    } while (performance.now() < endsAt);
    return [];
  }

  async #getReleased(session: InputSession, msgId: Buffer, signal: AbortSignal): Promise<Received[]> {
    const received = await this.#get(session, { msgId });
    if (!received) return [];
    if (!signal.aborted) return [received];
    this.giveBack(received);
    this.#released.unshift(msgId);
    return [];
  }

  /** Undefined if the get must wait. This may then start what will make room for it. */
  #sessionForGet(): InputSession | undefined {
    const { all, free } = this.#sessions;
    const { size } = this.#sessions.totals;
    if (size === 0) this.#acknowledgedAt = performance.now();
    if (free) return free;
    const isAtStandstill = performance.now() - this.#acknowledgedAt >= STANDSTILL_MS;
    if (this.#context.waitingFor?.() !== 'input' && !isAtStandstill) {
      this.#connectAnother();
      return undefined;
    }
    const idle = all.filter(({ isIdle }) => isIdle);
    if (size < (this.#context.maxInFlight ?? WINDOW.count))
      return idle.sort((one, other) => other.unit.size - one.unit.size)[0];
    // A failure reaches the consumer through `onLost`.
    void idle.find(({ canCommitPart }) => canCommitPart)?.commitPart();
    return undefined;
  }

  async #try(
    session: InputSession,
    demand: Demand<Received>,
    signal: AbortSignal,
  ): Promise<Received | undefined> {
    const selector = demand.selector && selectorFor(demand, this.#input.selector);
    try {
      const received = await this.#get(session, demand.ids, this.#demands.waitMsOf(demand), selector);
      if (!signal.aborted && this.#demands.answer(demand, received)) return received;
      if (received) this.giveBack(received);
    } catch (error) {
      const fault = faultOf(error);
      if (this.#demands.refuse(demand, fault)) return undefined;
      if (this.#sessions.lost || this.#sessions.isEmpty) throw fault;
      // Ending the source would repeat the messages in flight.
      this.#mayGetAt = performance.now() + REFUSED_MS.get;
      this.#report(fault);
    }
    return undefined;
  }

  async #get(session: InputSession, ids: IdMatch, waitMs = 0, selector = ''): Promise<Received | undefined> {
    this.#usedAt.set(session, performance.now());
    for (;;) {
      const got = await session.get({ ...ONE, ...ids, waitMs }, selector);
      const [received] = session.unit.take(ONE);
      // Otherwise it has got one that was backed out while it was in flight.
      if (received || got.count === 0) return received;
    }
  }

  async #connect(): Promise<void> {
    await this.#sessions.add(
      this.#end.target,
      AbortSignal.any([this.#context.signal, this.#closed.signal]),
      true,
    );
  }

  #connectAnother(): void {
    const hasAll = this.#sessions.all.length >= (this.#input.concurrency ?? 1);
    // One that is committing will be free sooner than a new one.
    const isCommitting = this.#sessions.all.some(({ unit }) => unit.unacknowledged === 0);
    if (hasAll || isCommitting || this.#connecting || performance.now() < this.#mayConnectAt) return;
    this.#connecting = this.#connect()
      .catch((error: unknown) => {
        this.#mayConnectAt = performance.now() + REFUSED_MS.connection;
        if (!this.#closed.signal.aborted && !this.#context.signal.aborted) this.#report(faultOf(error));
      })
      .finally(() => {
        this.#connecting = undefined;
        this.#demands.wake();
      });
  }

  /** A connection that makes no call would delay a controlled shutdown of its queue manager. */
  #lookAfterSessions(): void {
    const { all } = this.#sessions;
    [...all].forEach((session, index) => {
      if (!session.isIdle) return;
      const usedAt = this.#usedAt.get(session) ?? 0;
      if (index === 0 || session.unit.size > 0 || performance.now() - usedAt < UNUSED_MS) {
        void session.probe();
        return;
      }
      all.splice(all.indexOf(session), 1);
      void session.close();
    });
  }

  #report(fault: Fault): void {
    if (fault.code !== this.#reportedCode) this.#context.onReadRefused?.(fault);
    this.#reportedCode = fault.code;
  }
}
