import { faultOf, type Fault } from '../../common/errors';
import type { Amount, OpenSource, Received, Source, SourceContext } from '../../engine/source';
import { WINDOW } from '../../engine/window';
import { MQC } from './constants';
import { IncompleteWatch } from './incomplete';
import { nameOfInput } from './input';
import type { InputSession, OpenUnit } from './input-session';
import { InputSessions, type Reading, type SessionEvents } from './input-sessions';
import { LongWait, WAIT_TIMES, type WaitTimes } from './long-wait';
import { closedFault, connect } from './process/open-session';
import { ReadPolicy, type Load } from './read-policy';
import { mqrcOf } from './reasons';
import type { GetRequest, MqTarget } from './session';
import { Uncommitted } from './unit-of-work';

const MAX_BATCH = 100;
/** Nothing interrupts a waiting get, so this is also how long it can delay a close. */
const GET_WAIT_MS = 500;
/** Each get that times out costs CPU, so after this many in a row the waits are longer. */
const IDLE = { afterWaits: 10, waitMs: 1500 };
/** While messages are in flight, a get that MQ refused is tried again after this long. */
const REFUSED_GET_MS = 1000;

/** A commit with no message waits this long for a unit of work to end by itself. */
const EMPTY_COMMIT_MS = 50;

/** How an exactly-once source may start its next unit of work. */
export interface Pace {
  count: number;
  /** False while another commit is to follow, which a waiting get would delay. */
  mayWait: boolean;
}

export interface MqSourceOptions extends Reading {
  /** Default: `WAIT_TIMES`. `openMs` is also the time between two looks for incomplete messages. */
  times?: WaitTimes;
  /** Call `wake` when its answer changes. */
  pace?: () => Pace;
}

export function mqSource(target: MqTarget, options: MqSourceOptions): OpenSource {
  return (context) => new MqSource(options, context).open(target);
}

/** Deletes a durable subscription with its backlog. Succeeds if there is none. Rejects with a Fault. */
export function removeMqSubscription(target: MqTarget, name: string, signal: AbortSignal): Promise<void> {
  // A lost connection fails the call itself.
  return connect(target, { signal, onLost: () => undefined }, `subscription ${name}`, async (session) => {
    await session.removeSubscription(name);
    await session.close();
  });
}

/** The `read` under way. */
interface Reader {
  room: Amount;
  wake(): void;
  isCancelled: boolean;
  /** The latest get that it has started. */
  getting?: Promise<void>;
}

/**
 * Reads a queue or a subscription through one session for each unit of work. A read starts a get on an empty
 * unit. While units have messages, a timer checks what those wait for, and may grow a unit or commit part of it.
 */
export class MqSource implements Source {
  resumed = false;

  readonly #options: MqSourceOptions;
  readonly #context: SourceContext;
  readonly #maxInFlight: number;
  readonly #concurrency: number;
  /** The most messages that one of several units of work starts with. */
  readonly #eachUnit: number | undefined;
  readonly #policy: ReadPolicy;
  readonly #sessions: InputSessions;
  readonly #longWaits: LongWait[] = [];
  readonly #incomplete: IncompleteWatch;
  #batchLimit = MAX_BATCH;
  #gets = 0;
  /** The latest get to end took all that it may. */
  #hasBacklog = false;
  #emptyGets = 0;
  #reachedEnd = false;
  /** For an exactly-once source: how many messages of its unit of work could be committed. */
  #ready = 0;
  /** The last get, if MQ refused it while messages were in flight. */
  #refusal: { at: number; isUnitFull: boolean } | undefined;
  #reportedCode: string | undefined;
  #checkTimer: NodeJS.Timeout | undefined;
  #reader: Reader | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: MqSourceOptions, context: SourceContext) {
    const { input } = options;
    const { maxInFlight = WINDOW.count } = context;
    this.#options = options;
    this.#context = context;
    this.#maxInFlight = maxInFlight;
    this.#concurrency = input.kind === 'queue' ? Math.min(input.concurrency ?? 1, maxInFlight) : 1;
    const isDirect = input.kind === 'queue' && input.isDirect;
    if (this.#concurrency > 1)
      this.#eachUnit = isDirect ? Math.min(Math.floor(maxInFlight / this.#concurrency), MAX_BATCH) : 1;
    this.#sessions = new InputSessions(options, this.#eachUnit ? 'together' : 'alone', this.#sessionEvents());
    this.#incomplete = new IncompleteWatch(nameOfInput(input), (options.times ?? WAIT_TIMES).openMs);
    this.#policy = new ReadPolicy({
      maxInFlight,
      isShared: input.kind === 'queue' && !input.exclusive && context.waitingFor !== undefined,
      eachUnit: this.#eachUnit,
    });
  }

  async open(target: MqTarget): Promise<this> {
    try {
      // The first goes alone, so that a wrong password is not tried many times.
      await this.#openSession(target);
      const others = Array.from({ length: this.#concurrency - 1 }, () => this.#openSession(target));
      await Promise.allSettled(others);
      await Promise.all(others);
      if (this.#sessions.lost) throw this.#sessions.lost;
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  get wasEmptied(): boolean {
    return this.#reachedEnd && this.#sessions.isEmpty;
  }

  async read(room: Amount, signal: AbortSignal): Promise<Received[]> {
    if (this.#closing && !signal.aborted) throw closedFault();
    const reader: Reader = { room, wake: () => undefined, isCancelled: false };
    const wake = (): void => reader.wake();
    this.#reader = reader;
    signal.addEventListener('abort', wake);
    try {
      while (!signal.aborted && !reader.isCancelled) {
        if (this.#sessions.lost) throw this.#sessions.lost;
        for (const session of this.#sessions.all) {
          const batch = session.take(room);
          if (batch.length > 0) return batch;
        }
        if (!this.#isGetting && !this.#sessions.all.some(({ unit }) => unit.hasUnread)) {
          if (reader.getting) return await reader.getting.then(() => []);
          this.#startUnit(reader);
        }
        while (this.#mayGetBesideOthers(room) && this.#startUnit(reader));
        await new Promise<void>((resolve) => (reader.wake = resolve));
      }
      return [];
    } finally {
      signal.removeEventListener('abort', wake);
      this.#reader = undefined;
      this.#checkIn(1);
    }
  }

  acknowledge(received: Received): void {
    if (!this.#closing && this.#sessions.acknowledge(received)) this.#policy.onAcknowledged();
  }

  async deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    if (this.#closing) throw closedFault();
    await this.#sessions.deadLetter(received, target, why);
    if (!this.#sessions.isEmpty) this.#policy.onAcknowledged();
  }

  /** As in a `TransactionalSource`. The read policy is told, since such a source acknowledges nothing. */
  mayCommit(messages: readonly Received[], isUrgent: boolean): boolean {
    const [session] = this.#sessions.all;
    if (!session) return false;
    const { unit } = session;
    for (; this.#ready < messages.length; this.#ready++) this.#policy.onAcknowledged();
    if (messages.length === unit.size) return isUrgent || !this.#isGetting;
    const waitingFor = this.#context.waitingFor?.();
    const isComplete = waitingFor === 'commit' && !this.#isGetting && !(unit.hasUnread && this.#reader);
    const isOverdue =
      messages.length === 0
        ? waitingFor !== 'commit' && performance.now() - unit.openedAt >= EMPTY_COMMIT_MS
        : this.#policy.wantsPartialCommit(this.#policyLoad);
    return (isUrgent || isComplete || isOverdue) && session.canCommitOnly(messages);
  }

  /** See `InputSession.commitOnly`. */
  async commitOnly(messages: readonly Received[], work: (unit: OpenUnit) => Promise<boolean>): Promise<void> {
    const [session] = this.#sessions.all;
    if (this.#closing || !session) throw closedFault();
    if (messages.length > 0) this.#policy.onPartialCommit();
    await session.commitOnly(messages, work).finally(() => this.#checkIn(1));
  }

  wake(): void {
    this.#reader?.wake();
  }

  /** Each get is a round trip, so this only waits for the one under way. */
  async ping(): Promise<void> {
    await Promise.all(this.#sessions.all.map((session) => session.ping()));
  }

  async backlog(): Promise<number | undefined> {
    if (this.#closing) return undefined;
    return this.#sessions.backlog((name) => this.#context.onBackoutQueue?.(name));
  }

  bytesOf(received: Received): Buffer | undefined {
    return received instanceof Uncommitted ? received.raw.data : undefined;
  }

  async release(): Promise<void> {
    if (this.#closing) return this.#closing;
    // A read that continued would open the input again at once.
    this.#cancelRead();
    await this.#sessions.release();
  }

  close(): Promise<void> {
    this.#cancelRead();
    clearTimeout(this.#checkTimer);
    return (this.#closing ??= this.#sessions.close());
  }

  async #openSession(target: MqTarget): Promise<void> {
    const { input, times = WAIT_TIMES } = this.#options;
    const { signal, established, purpose } = this.#context;
    const { session, resumed } = await this.#sessions.add(
      target,
      signal,
      established || purpose !== undefined,
    );
    this.resumed = resumed;
    const isOnlyReader = input.kind === 'topic' || input.exclusive;
    const onRefused = (fault: Fault): void => {
      if (!this.#sessions.lost) this.#report(fault);
    };
    this.#longWaits.push(new LongWait(session, times, isOnlyReader, onRefused));
  }

  #sessionEvents(): SessionEvents {
    return {
      onChange: () => this.#reader?.wake(),
      onUnitEnded: (isCommitted) => {
        this.#refusal = undefined;
        if (isCommitted || this.#sessions.isEmpty) this.#ready = 0;
        if (this.#sessions.isEmpty) this.#policy.onEmpty();
        this.#context.onUnitEnded?.(isCommitted);
      },
      onNoRoomToMove: (size) => {
        this.#batchLimit = Math.min(MAX_BATCH, Math.max(1, Math.floor(size / 2)));
      },
      onLost: (fault) => {
        this.#reader?.wake();
        if (!this.#closing && this.#sessions.all.length === this.#concurrency) this.#context.onLost(fault);
      },
    };
  }

  /** Acknowledged messages count until they are committed, since a crash would repeat them. */
  get #load(): Load & { bytes: number } {
    const { size, bytes, unacknowledged } = this.#sessions.totals;
    const room = bytes < WINDOW.bytes ? Math.max(0, this.#maxInFlight - size) : 0;
    return { size, bytes, unacknowledged: unacknowledged - this.#ready, room };
  }

  get #policyLoad(): Load {
    return this.#refusal?.isUnitFull ? { ...this.#load, room: 0 } : this.#load;
  }

  get #isGetting(): boolean {
    return this.#gets > 0;
  }

  /** Each get is a round trip, so with a backlog every free unit of work fills itself at once. */
  #mayGetBesideOthers(room: Amount): boolean {
    const each = this.#eachUnit ?? 1;
    if (each === 1 || !this.#isGetting || !this.#hasBacklog || room.count < each) return false;
    // Then the gets under way cannot pass `maxInFlight`, or miss a message that is expected back.
    return this.#sessions.all.every(({ unit }) => unit.size <= each) && this.#sessions.backedOut.size === 0;
  }

  get #isRefused(): boolean {
    return this.#refusal !== undefined && performance.now() - this.#refusal.at < REFUSED_GET_MS;
  }

  /** True if it has begun a get. */
  #startUnit(reader: Reader): boolean {
    const session = this.#sessions.free;
    if (!session) return false;
    const { room, bytes } = this.#load;
    const { count = Infinity, mayWait = true } = this.#options.pace?.() ?? {};
    if (room === 0 || count === 0 || this.#isRefused || (!mayWait && this.#emptyGets > 0)) return false;
    const waitMs = this.#emptyGets < IDLE.afterWaits ? GET_WAIT_MS : IDLE.waitMs;
    this.#startGet(reader, session, {
      count: this.#policy.firstCount(Math.min(reader.room.count, room, this.#batchLimit, count)),
      bytes: Math.max(1, Math.min(reader.room.bytes, (WINDOW.bytes - bytes) / this.#concurrency)),
      waitMs: mayWait && !this.#isGetting ? waitMs : 0,
    });
    return true;
  }

  #startGet(reader: Reader, session: InputSession, request: GetRequest): void {
    const { input } = this.#options;
    // A unit of work that ends with a group is committed whole. A held message is got alone.
    if (input.kind === 'queue' && input.logicalOrder) {
      const { room, bytes } = this.#load;
      request.logical = { limit: { count: Math.min(room, reader.room.count), bytes: WINDOW.bytes - bytes } };
    }
    reader.getting = this.#get(session, request);
    // The read may be over before its get fails. The next get meets the failure if it lasts.
    reader.getting.catch(() => undefined);
  }

  async #get(session: InputSession, request: GetRequest): Promise<void> {
    const { size: awaited, taken } = this.#sessions.backedOut;
    let hasBacklog = false;
    this.#gets++;
    try {
      const got = await session.get(request);
      hasBacklog = got.count === request.count && got.bytes < request.bytes;
      this.#refusal = undefined;
      this.#reachedEnd = got.count < request.count && got.bytes < request.bytes;
      this.#emptyGets = got.count > 0 || session.unit.size > 0 ? 0 : this.#emptyGets + 1;
      if (got.count > 0) this.#policy.onGot(performance.now());
      // They would have come first. So they are gone, and are remembered only while they are in flight.
      if (awaited > 0 && this.#sessions.backedOut.taken === taken)
        this.#sessions.backedOut.forget(({ isRead, acknowledged }) => acknowledged || !isRead);
      if (this.#reachedEnd && this.#sessions.isEmpty && this.#incomplete.isDue)
        await this.#lookForIncomplete(session);
    } catch (error) {
      if (this.#sessions.lost || this.#sessions.isEmpty) throw error;
      this.#onRefused(faultOf(error));
    } finally {
      this.#hasBacklog = hasBacklog;
      this.#gets--;
      this.#reader?.wake();
      this.#checkIn(1);
    }
  }

  async #lookForIncomplete(session: InputSession): Promise<void> {
    const fault = this.#incomplete.see(await session.findLeftBehind());
    this.#context.onIncomplete?.(fault);
  }

  /** Ending the source would repeat the messages in flight, so they finish first. */
  #onRefused(fault: Fault): void {
    const isUnitFull = mqrcOf(fault) === MQC.MQRC_SYNCPOINT_LIMIT_REACHED;
    this.#refusal = { at: performance.now(), isUnitFull };
    this.#report(fault);
  }

  #report(fault: Fault): void {
    if (fault.code !== this.#reportedCode) this.#context.onReadRefused?.(fault);
    this.#reportedCode = fault.code;
  }

  #checkIn(ms: number): void {
    clearTimeout(this.#checkTimer);
    if (this.#context.waitingFor && !this.#closing && !this.#sessions.lost && !this.#sessions.isEmpty)
      this.#checkTimer = setTimeout(() => this.#check(), ms);
  }

  #check(): void {
    const waitingFor = this.#context.waitingFor?.();
    if (!waitingFor || this.#sessions.lost || this.#sessions.isEmpty) return;
    const load = this.#policyLoad;
    this.#policy.check(waitingFor, load, performance.now());
    if (!this.#isGetting && !this.#commitPart(load)) {
      const wantsMore = this.#growth > 0;
      if (!this.#longWaits.some((wait) => wait.check(wantsMore))) this.#grow();
    }
    this.#checkIn(this.#policy.nextCheckMs);
  }

  /** True if it has begun to. */
  #commitPart(load: Load): boolean {
    // It needs gets, and without them would only repeat what is acknowledged.
    if (this.#refusal?.isUnitFull === false || !this.#policy.wantsPartialCommit(load)) return false;
    const session = this.#sessions.all.find((one) => one.isIdle && one.canCommitPart);
    if (!session) return false;
    this.#policy.onPartialCommit();
    this.#reachedEnd = false;
    // A failure reaches the caller through `onLost`.
    session.commitPart().then(
      () => this.#checkIn(1),
      () => undefined,
    );
    return true;
  }

  /** How many messages to add to a unit of work now. */
  get #growth(): number {
    const load = this.#load;
    return this.#policy.growth(load, Math.min(this.#reader?.room.count ?? 0, load.room, this.#batchLimit));
  }

  #grow(): void {
    const reader = this.#reader;
    if (!reader || reader.isCancelled || reader.getting || this.#isRefused) return;
    // An empty unit comes first. After a refusal, nothing else would start it.
    if (this.#sessions.all.some(({ isIdle, unit }) => !isIdle || unit.hasUnread || unit.size === 0))
      return reader.wake();
    const load = this.#load;
    const count = this.#growth;
    if (count === 0 || !this.#longWaits.every(({ allowsGet }) => allowsGet)) return;
    // Always growing the same unit leaves the others independent.
    const session = this.#sessions.all.reduce((one, other) =>
      other.unit.size > one.unit.size ? other : one,
    );
    const bytes = Math.min(reader.room.bytes, WINDOW.bytes - load.bytes);
    this.#startGet(reader, session, { count, bytes, waitMs: this.#policy.waitMs });
  }

  #cancelRead(): void {
    if (!this.#reader) return;
    this.#reader.isCancelled = true;
    this.#reader.wake();
  }
}
