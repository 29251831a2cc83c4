import type { Fault } from '../../common/errors';
import { MAX_MESSAGE_BYTES, MIB } from '../../common/sizes';
import { InUse, type Amount, type Received, type Source, type SourceContext } from '../../engine/source';
import type { Address, Message } from '../../message/message';
import { DeadLetterSender } from '../broker/dead-letters';
import { tooLong } from '../broker/oversized';
import { BrokerSource, reaches, type InboxEntry, type PendingAck } from '../broker/source';
import type { BrokerTarget } from '../broker/target';
import { FLAG, RC, type Ack, type Frame } from './codec';
import { messageOf, rawMessageOf } from './convert';
import { deadLetterJob } from './dead-letters';
import { hasReturnCode, ReturnCodeFault, unreadable } from './faults';
import * as requests from './requests';
import { openSession, type Session } from './session';
import { Writer, type Job } from './sink';
import {
  addressOfInput,
  checkInput,
  clientIdFor,
  consume,
  removePrivate,
  RetainedFilter,
  type NativeSourceOptions,
} from './subscription';

/** The most deliveries that the broker sends before it waits to be asked for more. */
export const BURST = 200;
/** The broker limits only the count, so bytes are limited by pausing the socket. The count is for a broker that sends too many. */
export const PAUSE_AT: Amount = { count: 5 * BURST, bytes: 8 * MIB };

const MIN_STALL_MS = 20;
const MAX_STALL_MS = 5000;

/**
 * Amlen suspends a consumer whose socket is full, and resumes it once that has drained. If the socket
 * drains before the consumer is marked as suspended, it is never resumed, and only resuming its session
 * helps. A stall looks like an empty queue, so this calls `resume` whenever deliveries stop, at growing
 * intervals.
 */
class StallWatchdog {
  #timer: NodeJS.Timeout | undefined;
  #waitMs = 0;
  readonly #resume: () => void;

  constructor(resume: () => void) {
    this.#resume = resume;
  }

  /** Something has been delivered or asked for, so more may follow. */
  restart(): void {
    if (this.#waitMs === MIN_STALL_MS) this.#timer?.refresh();
    else this.#wait(MIN_STALL_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#waitMs = 0;
  }

  #wait(ms: number): void {
    clearTimeout(this.#timer);
    this.#waitMs = ms;
    this.#timer = setTimeout(() => {
      this.#wait(Math.min(4 * ms, MAX_STALL_MS));
      this.#resume();
    }, ms).unref();
  }
}

/** For a source whose messages are acknowledged in XA branches. */
export interface XaReading {
  /** The most that it asks for at a time. */
  burst: number;
  /** Runs before the first delivery. */
  onSession(session: Session): Promise<void>;
  /** Its socket must never be paused, or no branch could end. This is called instead. */
  onFull(unread: Amount): void;
}

type NativeAck = Ack & PendingAck;

class NativeEntry implements InboxEntry {
  /** Decoded only when it is read, since it can then take far more memory than the inbox counts. */
  message!: Message;
  unreadable: Fault | undefined;
  readonly redelivered: boolean;
  readonly isFromBefore: boolean;
  readonly isDroppable = false;
  movedTo: string | undefined;

  constructor(
    readonly frame: Frame,
    readonly size: number,
    readonly isBodySkipped: boolean,
    readonly pendingAck: NativeAck,
    readonly isOnlyCopy: boolean,
    public owner: Source | undefined,
  ) {
    this.redelivered = frame.deliveries > 0;
    this.isFromBefore = (frame.flags & FLAG.stored) !== 0;
  }
}

/**
 * It has no `release`. Giving a message back gives back all that came after it, so those already
 * committed would be repeated on every try, and those of QoS 0 lost.
 */
export class NativeSource extends BrokerSource<NativeEntry, NativeAck, Job> {
  readonly #session: Session;
  readonly #address: Address;
  /** Only a subscription that is not durable has one. */
  readonly #retained: RetainedFilter | undefined;
  /** No larger than the window, since what is read ahead is kept from the queue's other readers. */
  readonly #burst: number;
  readonly #xa: XaReading | undefined;
  readonly #stallWatchdog = new StallWatchdog(() => this.#resumeIfStalled());
  /** The consumer's id, while the broker waits to be asked for more. */
  #pausedConsumer: number | undefined;
  #isPaused = false;

  constructor(
    session: Session,
    address: Address,
    deadLetters: DeadLetterSender<Job>,
    retained: RetainedFilter | undefined,
    context: SourceContext,
    xa: XaReading | undefined,
  ) {
    super(session.connection, deadLetters, context);
    this.#session = session;
    this.#address = address;
    this.#retained = retained;
    this.#burst = Math.min(xa?.burst ?? BURST, context.maxInFlight ?? BURST);
    this.#xa = xa;
  }

  async start(options: NativeSourceOptions): Promise<this> {
    const { established } = this.context;
    const { connection } = this.#session;
    await this.#xa?.onSession(this.#session);
    this.#retained?.begin(established);
    // Deliveries can come in the same chunk as the reply.
    connection.onDelivery = (frame, size, isBodySkipped) => this.#receive(frame, size, isBodySkipped);
    // Whatever the destination, no dead letter can be this long.
    connection.maySkipBody = (frame) => this.context.hasDeadLetter !== undefined && !this.#isOnlyCopy(frame);
    this.resumed = (await consume(this.#session, options, this.#burst)) ?? established;
    this.watchForLoss();
    connection.setPaused(this.#isPaused);
    return this;
  }

  acknowledge(received: Received): void {
    const entry = this.unacknowledged(received);
    if (!entry || this.endFault) return;
    entry.owner = undefined;
    this.#retained?.onAcknowledged(entry.frame.flags);
    this.complete(entry.pendingAck);
  }

  /** What acknowledges this message and all before it. */
  ackOf(received: Received): Ack | undefined {
    return this.unacknowledged(received)?.pendingAck;
  }

  /** Any request on the session would do, and this one changes nothing. */
  async ping(): Promise<void> {
    const { connection, id } = this.#session;
    await connection.request(requests.listSubscriptions(id));
  }

  bytesOf(received: Received): Buffer | undefined {
    return this.unacknowledged(received)?.frame.body ?? undefined;
  }

  protected get mayDiscardDeadLetters(): boolean {
    return this.#address.kind === 'topic';
  }

  protected deadLetterOf(entry: NativeEntry, name: string, why: Fault): Job {
    return deadLetterJob(entry, this.#address, name, why);
  }

  protected override decode(entry: NativeEntry): void {
    if (entry.isBodySkipped || (entry.frame.body?.length ?? 0) > MAX_MESSAGE_BYTES) {
      entry.message = rawMessageOf(entry.frame, this.#address);
      entry.unreadable = tooLong(entry.size, entry.isBodySkipped);
      return;
    }
    try {
      entry.message = messageOf(entry.frame, this.#address);
    } catch (error) {
      entry.message = rawMessageOf(entry.frame, this.#address);
      entry.unreadable = unreadable(error);
    }
  }

  protected sendAcks(acks: NativeAck[]): void {
    const { connection, id } = this.#session;
    const upTo = acks.at(-1);
    if (!upTo || this.#xa) return;
    connection.request(requests.acknowledge(id, upTo)).then(
      ({ code }) =>
        code === RC.ok || connection.fail(new ReturnCodeFault('an acknowledgement', code, 'connection')),
      // The connection has reported its own end.
      () => undefined,
    );
  }

  protected updateFlowControl(): void {
    if (this.isClosing) return;
    const { connection } = this.#session;
    const isFull = reaches(this.inbox.kept, PAUSE_AT);
    // The next burst is requested while one is still buffered, so that the reader need not wait for it.
    if (this.#pausedConsumer !== undefined && this.inbox.kept.count <= this.#burst && !isFull) {
      connection.send(requests.resumeConsumer(this.#pausedConsumer));
      this.#pausedConsumer = undefined;
      this.#stallWatchdog.restart();
    }
    if (this.#xa && isFull) this.#xa.onFull(this.inbox.kept);
    if (this.#xa || this.#isPaused === isFull) return;
    this.#isPaused = isFull;
    connection.setPaused(isFull);
    if (!isFull) this.#stallWatchdog.restart();
  }

  protected beginClose(): void {
    this.flushAcks();
  }

  protected disconnect(): Promise<void> {
    return this.#session.connection.close();
  }

  protected override releaseInbox(): void {
    this.#stallWatchdog.stop();
    super.releaseInbox();
  }

  #isOnlyCopy({ flags }: Frame): boolean {
    return (flags & FLAG.reliability) === 0 || this.#retained !== undefined;
  }

  #receive(frame: Frame, size: number, isBodySkipped: boolean): void {
    const pendingAck = { consumer: frame.item, sequence: frame.id, done: false };
    this.pendingAcks.push(pendingAck);
    this.#stallWatchdog.restart();
    if (frame.flags & FLAG.paused) this.#pausedConsumer = frame.item;
    if (this.#retained?.accepts(frame.flags) ?? true)
      this.enqueue(new NativeEntry(frame, size, isBodySkipped, pendingAck, this.#isOnlyCopy(frame), this));
    else this.complete(pendingAck);
    this.updateFlowControl();
  }

  /** Skipped if the silence has a known cause, since each resume adds a message to those that the broker cannot send. */
  #resumeIfStalled(): void {
    const { connection, id } = this.#session;
    if (this.endFault) this.#stallWatchdog.stop();
    else if (this.#pausedConsumer === undefined && !this.#isPaused && !connection.isReceiving)
      connection.send(requests.resumeSession(id));
  }
}

/** Reads a queue or a topic filter. Reopen with the same function: it remembers whether retained messages were missed. */
export function nativeSource(
  target: BrokerTarget,
  options: NativeSourceOptions,
): (context: SourceContext, xa?: XaReading) => Promise<NativeSource> {
  const { input } = options;
  const address = addressOfInput(input);
  const retained = input.kind === 'topic' && !input.durable ? new RetainedFilter() : undefined;
  return async (context, xa) => {
    checkInput(options);
    const deadLetters = new DeadLetterSender(options.clientId, (id, signal) =>
      Writer.open(target, id, signal),
    );
    const clientId = clientIdFor(options);
    const mode = xa ? 'transacted' : 'clientAcknowledge';
    return openSession(target, { clientId, mode, signal: context.signal }, (session) =>
      new NativeSource(session, address, deadLetters, retained, context, xa).start(options),
    ).catch((error: unknown) => {
      throw hasReturnCode(error, RC.clientIdInUse) ? new InUse(error) : error;
    });
  };
}

/** Removes the private durable subscription of a client id, with its backlog, if there is one. Rejects with a Fault. */
export async function removeNativeSubscription(
  target: BrokerTarget,
  clientId: string,
  signal: AbortSignal,
): Promise<void> {
  try {
    await openSession(target, { clientId, mode: 'clientAcknowledge', signal }, async (session) => {
      await removePrivate(session);
      await session.connection.close();
    });
  } catch (error) {
    // A client id belongs to one protocol at a time, so this one has no native subscription.
    if (!hasReturnCode(error, RC.clientIdOwnedByMqtt)) throw error;
  }
}
