import { MQC } from '../../lib/mq/constants';
import type { RawMessage } from '../../lib/mq/session';
import { Fifo } from '../../lib/delivery/fifo';
import type { QueueAttributes } from './attributes';
import { refuseIf } from './refusal';

export interface Entry extends RawMessage {
  /** Its place, fixed by the put and kept through a backout. */
  readonly sequence: number;
  readonly lane: Fifo<Entry>;
  readonly expiresAt: number;
}

const MAX_PRIORITY = 9;
const MS_PER_EXPIRY_UNIT = 100;

/** A local queue. A message that an open unit of work has put or got is held: counted, but not seen. */
export class Queue {
  /** Called, once, when a get that found nothing should look again. */
  readonly waiters = new Set<() => void>();
  /** One for each priority, the highest first. */
  private readonly lanes = Array.from({ length: MAX_PRIORITY + 1 }, () => new Fifo<Entry>());
  private held = 0;
  private puts = 0;
  private readers = 0;
  private isExclusive = false;

  constructor(
    readonly name: string,
    readonly attributes: QueueAttributes,
  ) {}

  get depth(): number {
    return this.lanes.reduce((sum, lane) => sum + lane.length, this.held);
  }

  openForInput(exclusive: boolean): void {
    refuseIf(this.readers > 0 && (exclusive || this.isExclusive), MQC.MQRC_OBJECT_IN_USE);
    this.readers++;
    this.isExclusive = exclusive;
  }

  closeInput(): void {
    this.readers--;
  }

  /** The reason code with which a put would fail, if any. */
  obstacleTo(length: number): number | undefined {
    if (this.attributes.PUT === 'DISABLED') return MQC.MQRC_PUT_INHIBITED;
    if (length > this.attributes.MAXMSGL) return MQC.MQRC_MSG_TOO_BIG_FOR_Q;
    return this.depth >= this.attributes.MAXDEPTH ? MQC.MQRC_Q_FULL : undefined;
  }

  /** Holds a new message, to be released or discarded. */
  add({ md, data }: RawMessage): Entry {
    const priority = this.attributes.MSGDLVSQ === 'FIFO' ? this.attributes.DEFPRTY : md.Priority;
    const lane = this.lanes[MAX_PRIORITY - Math.min(priority, MAX_PRIORITY)] as Fifo<Entry>;
    const expiresAt =
      md.Expiry === MQC.MQEI_UNLIMITED ? Infinity : Date.now() + md.Expiry * MS_PER_EXPIRY_UNIT;
    this.held++;
    return { md, data, lane, expiresAt, sequence: this.puts++ };
  }

  /** The next message, or the next with this id. Expired ones are discarded on the way, as MQ does. */
  find(msgId?: Buffer): Entry | undefined {
    const now = Date.now();
    for (const lane of this.lanes) {
      let index = 0;
      for (let entry = lane.at(0); entry; entry = lane.at(index)) {
        if (entry.expiresAt <= now) lane.remove(index);
        else if (!msgId || entry.md.MsgId.equals(msgId)) return entry;
        else index++;
      }
    }
    return undefined;
  }

  hold(entry: Entry): void {
    entry.lane.remove(placeOf(entry));
    this.held++;
  }

  release(entry: Entry): void {
    entry.lane.insert(placeOf(entry), entry);
    this.held--;
    this.wakeWaiters();
  }

  discardHeld(): void {
    this.held--;
  }

  wakeWaiters(): void {
    for (const wake of this.waiters) wake();
  }

  browse(): RawMessage[] {
    const now = Date.now();
    return this.lanes.flatMap((lane) => lane.toArray().filter((entry) => entry.expiresAt > now)).map(asRead);
  }
}

/** A reader sees the time that a message has left. */
export function asRead({ md, data, expiresAt }: Entry): RawMessage {
  if (expiresAt === Infinity) return { md, data };
  return {
    md: { ...md, Expiry: Math.max(1, Math.ceil((expiresAt - Date.now()) / MS_PER_EXPIRY_UNIT)) },
    data,
  };
}

/** Where in its lane an entry is, or belongs. */
function placeOf({ lane, sequence }: Entry): number {
  let [low, high] = [0, lane.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((lane.at(middle) as Entry).sequence < sequence) low = middle + 1;
    else high = middle;
  }
  return low;
}
