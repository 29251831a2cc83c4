// The record of the messages that a source has got. Nothing here calls MQ.
import { createHash } from 'node:crypto';
import type { Fault } from '../../common/errors';
import type { Amount, Received } from '../../engine/source';
import type { Message } from '../../message/message';
import { isBlankId } from './codec/mqmd';
import type { Move } from './dead-letters';
import type { MessageId, RawMessage } from './session';

/** A message that was got and is not yet committed. */
export class Uncommitted implements Received {
  readonly message: Message;
  readonly unreadable: Fault | undefined;
  readonly size: number;
  readonly redelivered: boolean;
  /** Every message of its latest unit of work, this one included. */
  batch: readonly Uncommitted[] = [];
  isRead = false;
  acknowledged = false;
  /** Set if it was acknowledged by being dead-lettered. */
  move: Move | undefined;
  #fingerprint: string | undefined;

  constructor(
    readonly raw: RawMessage,
    { message, unreadable }: Pick<Received, 'message' | 'unreadable'>,
  ) {
    this.message = message;
    this.unreadable = unreadable;
    this.size = raw.data.length;
    this.redelivered = raw.md.BackoutCount > 0;
  }

  /** Computed on demand, since only a unit of work that is backed out needs it. */
  get fingerprint(): string {
    return (this.#fingerprint ??= fingerprintOf(this.raw));
  }

  /** Identical messages are told apart by their position in the batch. */
  get id(): string {
    const { fingerprint, raw } = this;
    const identical = this.batch.filter(
      (other) => other.raw.md.MsgId.equals(raw.md.MsgId) && other.fingerprint === fingerprint,
    );
    return `${fingerprint}.${identical.indexOf(this)}`;
  }
}

/** A hash of the data and the descriptor, apart from BackoutCount and Expiry, which MQ changes. */
function fingerprintOf({ md, data }: RawMessage): string {
  const hash = createHash('sha256');
  for (const value of Object.values({ ...md, BackoutCount: 0, Expiry: 0 })) {
    if (Buffer.isBuffer(value)) hash.update(value);
    else hash.update(`${value}\0`);
  }
  return hash.update(data).digest('base64url');
}

export function keyOf(id: MessageId): string {
  return Buffer.isBuffer(id) ? id.toString('hex') : `${id.groupId.toString('hex')}.${id.sequence}`;
}

/** Messages that were backed out, to be recognised when they are got again. */
export class BackedOut {
  /** How many have been got again so far. */
  taken = 0;
  /** By fingerprint, with identical ones in order. */
  readonly #messages = new Map<string, Uncommitted[]>();

  constructor(messages: readonly Uncommitted[] = []) {
    for (const message of messages) this.add(message);
  }

  get size(): number {
    let size = 0;
    for (const identical of this.#messages.values()) size += identical.length;
    return size;
  }

  add(message: Uncommitted): void {
    const identical = this.#messages.get(message.fingerprint);
    if (identical) identical.push(message);
    else this.#messages.set(message.fingerprint, [message]);
  }

  /** Removes and returns the message that `raw` is, if it is one of these. */
  take(raw: RawMessage): Uncommitted | undefined {
    if (this.#messages.size === 0 || raw.md.BackoutCount === 0) return undefined;
    const fingerprint = fingerprintOf(raw);
    const identical = this.#messages.get(fingerprint);
    if (identical?.length === 1) this.#messages.delete(fingerprint);
    if (identical) this.taken++;
    return identical?.shift();
  }

  find(received: Received): Uncommitted | undefined {
    if (this.#messages.size === 0 || !(received instanceof Uncommitted)) return undefined;
    return this.#messages.get(received.fingerprint)?.find((message) => message === received);
  }

  /** Ignores a message that is not one of these. */
  acknowledge(received: Received): void {
    const message = this.find(received);
    if (message) message.acknowledged = true;
  }

  forget(isForgotten: (message: Uncommitted) => boolean): void {
    for (const [fingerprint, identical] of this.#messages) {
      const left = identical.filter((message) => !isForgotten(message));
      if (left.length > 0) this.#messages.set(fingerprint, left);
      else this.#messages.delete(fingerprint);
    }
  }
}

/** The messages got since the last commit, which MQ commits or backs out only as a whole. */
export class UnitOfWork {
  bytes = 0;
  unacknowledged = 0;
  /** When it got its first message. */
  openedAt = 0;
  readonly #messages: Uncommitted[] = [];
  /** Not yet handed out. An aborted `read` leaves its messages here for the next. */
  readonly #unread: Uncommitted[] = [];

  add(message: Uncommitted): void {
    if (this.size === 0) this.openedAt = performance.now();
    message.batch = this.#messages;
    this.bytes += message.size;
    this.#messages.push(message);
    if (!message.isRead) this.#unread.push(message);
    if (!message.acknowledged) this.unacknowledged++;
  }

  get messages(): readonly Uncommitted[] {
    return this.#messages;
  }

  get size(): number {
    return this.#messages.length;
  }

  get hasUnread(): boolean {
    return this.#unread.length > 0;
  }

  /** Hands out the next messages, each only once. */
  take(room: Amount): Received[] {
    let [count, bytes] = [0, 0];
    for (const message of this.#unread) {
      if (count >= room.count || (count > 0 && bytes >= room.bytes)) break;
      count++;
      bytes += message.size;
      message.isRead = true;
    }
    return this.#unread.splice(0, count);
  }

  /** Undefined for a message of another unit. */
  find(received: Received): Uncommitted | undefined {
    return received instanceof Uncommitted && received.batch === this.#messages ? received : undefined;
  }

  /** False if the message is unknown or already acknowledged. */
  acknowledge(received: Received): boolean {
    const message = this.find(received);
    if (!message || message.acknowledged) return false;
    message.acknowledged = true;
    this.unacknowledged--;
    return true;
  }

  /**
   * The acknowledged messages that gets by id can reach. Such a get takes the first with that id, so it
   * cannot pass an unacknowledged one.
   */
  removable(
    idOf: (raw: RawMessage) => MessageId,
    isAcknowledged = ({ acknowledged }: Uncommitted): boolean => acknowledged,
  ): Uncommitted[] {
    const blockedIds = new Set<string>();
    return this.#messages.filter((message) => {
      const id = idOf(message.raw);
      if (!isAcknowledged(message)) blockedIds.add(keyOf(id));
      return !blockedIds.has(keyOf(id)) && !(Buffer.isBuffer(id) && isBlankId(id));
    });
  }
}
