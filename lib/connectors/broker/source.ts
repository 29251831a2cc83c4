// What a source does on either protocol: buffer what the broker pushes, acknowledge in order, and lose nothing at close.
import { Notifier } from '../../common/concurrency';
import type { Fault } from '../../common/errors';
import { pause } from '../../engine/retry';
import {
  BODY_SKIPPED,
  type Amount,
  type Received,
  type Source,
  type SourceContext,
} from '../../engine/source';
import type { DeadLetter } from '../../engine/transaction';
import type { DeadLetterSender } from './dead-letters';
import { closedByBridge } from './faults';

/** How long a broker is given at close to finish sending. */
const LAST_MESSAGES_MS = 1000;

export interface InboxEntry extends Received {
  /** It counts towards `Inbox.droppable`. */
  readonly isDroppable: boolean;
  /** Its source, until it is acknowledged. */
  owner: Source | undefined;
  /** Where its dead letter was sent, so that a retry after a failed save does not send it again. */
  movedTo: string | undefined;
}

/** An acknowledgement that is not yet sent. It must keep no payload alive. */
export interface PendingAck {
  done: boolean;
}

/** A limit is exceeded by at most one message or socket chunk. */
export function reaches(amount: Amount, limit: Amount): boolean {
  return amount.count >= limit.count || amount.bytes >= limit.bytes;
}

/** Received messages that are not yet read, in order. */
class Inbox<Entry extends InboxEntry> {
  /** The messages that are limited by pausing the socket. */
  readonly kept: Amount = { count: 0, bytes: 0 };
  /** The messages that are limited by saving or dropping them. */
  readonly droppable: Amount = { count: 0, bytes: 0 };

  readonly #entries: Entry[] = [];

  get all(): readonly Entry[] {
    return this.#entries;
  }

  add(entry: Entry): void {
    this.#entries.push(entry);
    this.#count(entry, 1);
  }

  /** Takes from the front as many as fit in `room`, or one that is larger. */
  take(room: Amount): Entry[] {
    let count = 0;
    let bytes = 0;
    for (const entry of this.#entries) {
      if (count >= room.count || (count > 0 && bytes + entry.size > room.bytes)) break;
      count++;
      bytes += entry.size;
      this.#count(entry, -1);
    }
    return this.#entries.splice(0, count);
  }

  /** Takes those that match, wherever they are. */
  takeWhere(matches: (entry: Entry) => boolean): Entry[] {
    const taken: Entry[] = [];
    for (const entry of this.takeAll()) {
      if (matches(entry)) taken.push(entry);
      else this.add(entry);
    }
    return taken;
  }

  takeAll(): Entry[] {
    return this.take({ count: Infinity, bytes: Infinity });
  }

  #count({ isDroppable, size }: Entry, sign: 1 | -1): void {
    const amount = isDroppable ? this.droppable : this.kept;
    amount.count += sign;
    amount.bytes += sign * size;
  }
}

interface Connection {
  readonly fault: Fault | undefined;
  onLost: ((fault: Fault) => void) | undefined;
  setPaused(isPaused: boolean): void;
  written(): Promise<void> | undefined;
}

/** `Job` is a dead letter in the protocol's form. */
export abstract class BrokerSource<Entry extends InboxEntry, Ack extends PendingAck, Job> implements Source {
  resumed = false;

  protected readonly inbox = new Inbox<Entry>();
  /** In the order in which their messages arrived. */
  protected readonly pendingAcks: Ack[] = [];
  protected readonly context: SourceContext;

  readonly #connection: Connection;
  readonly #deadLetters: DeadLetterSender<Job>;
  readonly #changed = new Notifier();
  #isFlushDue = false;
  #closing: Promise<void> | undefined;

  constructor(connection: Connection, deadLetters: DeadLetterSender<Job>, context: SourceContext) {
    this.#connection = connection;
    this.#deadLetters = deadLetters;
    this.context = context;
  }

  abstract acknowledge(received: Received): void;
  abstract ping(): Promise<void>;

  /** True if the broker accepts a dead letter without saying whether anything subscribes to it. */
  protected abstract get mayDiscardDeadLetters(): boolean;
  /** Throws a Fault if `target` cannot take the dead letters of this source. */
  protected abstract deadLetterOf(entry: Entry, target: string, why: Fault): Job;
  /** `acks` may be empty. */
  protected abstract sendAcks(acks: Ack[]): void;
  protected abstract updateFlowControl(): void;
  /** Sends the last acknowledgements. Messages still arrive afterwards. */
  protected abstract beginClose(): void;
  protected abstract disconnect(): Promise<void>;
  /** Called for each entry before the engine sees it. */
  protected decode?(entry: Entry): void;
  protected stopMonitoring?(): Promise<void>;

  /** Rejects with the Fault once the connection is lost. */
  async read(room: Amount, signal: AbortSignal): Promise<Received[]> {
    if (this.inbox.all.length === 0 && !signal.aborted && !this.endFault)
      await this.#changed.waitUnlessAborted(signal);
    if (this.#isFlushDue) this.flushAcks();
    const written = this.#connection.written();
    // The room that an acknowledgement makes is used only once it has left, or a kill would repeat more than a window.
    if (written && !signal.aborted) {
      void written.then(() => this.#changed.notify());
      while (this.#connection.written() === written && !this.#isOver(signal))
        await this.#changed.waitUnlessAborted(signal);
    }
    if (signal.aborted || this.#closing) return [];
    if (this.endFault) throw this.endFault;
    const batch = this.#decoded(this.inbox.take(room));
    this.updateFlowControl();
    return batch;
  }

  async deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    // It could not be acknowledged afterwards, and would be moved twice.
    if (this.endFault) throw this.endFault;
    const entry = this.unacknowledged(received);
    if (!entry) return;
    if (entry.movedTo !== target) await this.#deadLetters.send(this.#jobFor(entry, target, why));
    entry.movedTo = target;
    if (this.mayDiscardDeadLetters) await this.context.saveDeadLetter?.(received, target, why);
    this.acknowledge(received);
  }

  /**
   * For an exactly-once source, which sends the dead letter itself. It first saves a copy if the broker could
   * discard it unseen. Rejects with a Fault.
   */
  async planDeadLetter({ received, target, why }: DeadLetter): Promise<Job> {
    const entry = this.unacknowledged(received);
    if (!entry) throw closedByBridge();
    const job = this.#jobFor(entry, target, why);
    if (this.mayDiscardDeadLetters && entry.movedTo !== target)
      await this.context.saveDeadLetter?.(received, target, why);
    entry.movedTo = target;
    return job;
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  protected get isClosing(): boolean {
    return this.#closing !== undefined;
  }

  /** Why nothing more can be read or acknowledged. */
  protected get endFault(): Fault | undefined {
    return this.#connection.fault ?? (this.#closing && closedByBridge());
  }

  /** Call it once subscribed. Throws if the connection is already lost. */
  protected watchForLoss(): void {
    if (this.#connection.fault) throw this.#connection.fault;
    this.#connection.onLost = (fault) => {
      this.releaseInbox();
      this.context.onLost(fault);
    };
  }

  protected enqueue(entry: Entry): void {
    this.inbox.add(entry);
    this.#changed.notify();
  }

  protected unacknowledged(received: Received): Entry | undefined {
    return (received as Partial<InboxEntry>).owner === this ? (received as Entry) : undefined;
  }

  /** Acknowledgements made in one turn of the event loop are sent together. */
  protected complete(pendingAck: Ack): void {
    pendingAck.done = true;
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    process.nextTick(() => this.flushAcks());
  }

  /** Stops at the first that is not done: MQTT requires that order, and a native acknowledgement covers all before it. */
  protected flushAcks(): void {
    this.#isFlushDue = false;
    const firstUndone = this.pendingAcks.findIndex(({ done }) => !done);
    this.sendAcks(this.pendingAcks.splice(0, firstUndone < 0 ? Infinity : firstUndone));
  }

  /** After the connection ends: saves the unread messages that the broker will not redeliver, and clears the rest. */
  protected releaseInbox(): void {
    const onlyCopies = this.#decoded(this.inbox.takeAll().filter(({ isOnlyCopy }) => isOnlyCopy));
    if (onlyCopies.length > 0 && !this.context.saveUnread?.(onlyCopies, 'ended'))
      this.context.onDropped(onlyCopies.length);
    this.#changed.notify();
  }

  #jobFor(entry: Entry, target: string, why: Fault): Job {
    const job = this.deadLetterOf(entry, target, why);
    if (entry.isBodySkipped) throw BODY_SKIPPED;
    return job;
  }

  #isOver(signal: AbortSignal): boolean {
    return signal.aborted || this.endFault !== undefined;
  }

  #decoded(entries: Entry[]): Entry[] {
    if (this.decode) for (const entry of entries) this.decode(entry);
    return entries;
  }

  async #close(): Promise<void> {
    this.beginClose();
    if (!this.#connection.fault) await this.#receiveLastMessages();
    const closed = this.disconnect();
    this.releaseInbox();
    // The broker sends until it has read the disconnect.
    const released = closed.then(() => this.releaseInbox());
    await Promise.all([released, this.#deadLetters.close(), this.stopMonitoring?.()]);
  }

  /** A QoS 0 message that is in transit, or behind a paused socket, would not be redelivered. */
  async #receiveLastMessages(): Promise<void> {
    this.#connection.onLost = () => undefined;
    this.#connection.setPaused(false);
    const answered = new AbortController();
    const stopWaiting = (): void => answered.abort();
    this.ping().then(stopWaiting, stopWaiting);
    await pause(LAST_MESSAGES_MS, answered.signal);
  }
}
