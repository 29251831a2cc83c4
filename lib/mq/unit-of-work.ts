import { createHash } from 'node:crypto';
import type { Amount, Received } from '../delivery/source';
import type { Move } from './convert/dead-letter';
import type { RawMessage } from './session';

/** A message that was got and is not yet committed. */
export interface Held {
  raw: RawMessage;
  fingerprint: string;
  acknowledged: boolean;
  /** Set if it was acknowledged by being moved. */
  move?: Move;
}

/** Equal for two messages only if their data and descriptors are, but for the fields that MQ counts up or down. */
export function fingerprintOf({ md, data }: RawMessage): string {
  const hash = createHash('sha256');
  for (const value of Object.values({ ...md, BackoutCount: 0, Expiry: 0 })) {
    if (Buffer.isBuffer(value)) hash.update(value);
    else hash.update(`${value}\0`);
  }
  return hash.update(data).digest('base64url');
}

export function msgIdOf({ md }: RawMessage): string {
  return md.MsgId.toString('hex');
}

/** The messages of one get, which MQ commits or backs out only as a whole. This makes no call to MQ. */
export class UnitOfWork {
  private readonly held = new Map<Received, Held>();
  /** Not yet handed out. An aborted `read` leaves its messages here for the next. */
  private readonly unread: Received[] = [];
  private unacknowledged = 0;

  constructor(batch: readonly { raw: RawMessage; received: Omit<Received, 'id'> }[] = []) {
    const twins = new Map<string, number>();
    for (const { raw, received: decoded } of batch) {
      const fingerprint = fingerprintOf(raw);
      // Messages that are alike in every byte differ only by their place.
      const place = twins.get(fingerprint) ?? 0;
      twins.set(fingerprint, place + 1);
      const received = { ...decoded, id: `${fingerprint}.${place}` };
      this.held.set(received, { raw, fingerprint, acknowledged: false });
      this.unread.push(received);
      this.unacknowledged++;
    }
  }

  get size(): number {
    return this.held.size;
  }

  get isSettled(): boolean {
    return this.unacknowledged === 0;
  }

  /** Hands out the next messages, each only once. */
  take(room: Amount): Received[] {
    let [count, bytes] = [0, 0];
    for (const { size } of this.unread) {
      if (count >= room.count || (count > 0 && bytes >= room.bytes)) break;
      count++;
      bytes += size;
    }
    return this.unread.splice(0, count);
  }

  /** Undefined for a message of an earlier unit. */
  find(received: Received): Held | undefined {
    return this.held.get(received);
  }

  /** False if there was nothing to do. */
  acknowledge(received: Received): boolean {
    const held = this.held.get(received);
    if (!held || held.acknowledged) return false;
    held.acknowledged = true;
    this.unacknowledged--;
    return true;
  }

  /** The acknowledged messages that a get by MsgId cannot mistake for an unacknowledged one. */
  removable(): Held[] {
    const all = [...this.held.values()];
    const owed = new Set(all.filter((held) => !held.acknowledged).map(({ raw }) => msgIdOf(raw)));
    return all.filter(({ raw }) => !owed.has(msgIdOf(raw)));
  }
}
