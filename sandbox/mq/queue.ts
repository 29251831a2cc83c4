import Denque from 'denque';
import { MQC } from '../../lib/connectors/mq/constants';
import type { RawMessage } from '../../lib/connectors/mq/session';
import { MAX_PRIORITY } from '../../lib/message/message';
import type { Definition } from '../mqsc/catalogue';
import type { AttributesOf } from '../mqsc/object-types';
import { withTransmissionHeader, type Carried } from './envelope';
import { refuseIf } from './refusal';

export interface Entry extends Carried {
  /** Its place, fixed by the put and kept through a backout. */
  readonly sequence: number;
  readonly list: Denque<Entry>;
  readonly expiresAt: number;
}

const MS_PER_EXPIRY_UNIT = 100;

/** A local queue. A message that an open unit of work has put or got is locked: counted, but not seen. */
export class Queue {
  /** Called when a reader that found nothing should look again. */
  readonly waiters = new Set<() => void>();
  readonly name: string;
  readonly attributes: AttributesOf<'QLOCAL'>;
  /** A temporary dynamic queue, which ends with the handle that made it. */
  isTemporary = false;
  /** How many handles have it open for output. */
  writers = 0;
  /** How many of the locked messages have been got. */
  uncommittedGets = 0;
  /** One for each priority, the highest first. */
  readonly #lists = Array.from({ length: MAX_PRIORITY + 1 }, () => new Denque<Entry>());
  /** The entries of the lists that have a GroupId, by that id. */
  readonly #groups = new Map<string, Set<Entry>>();
  #locked = 0;
  #puts = 0;
  #readers = 0;
  #isExclusive = false;

  constructor(readonly definition: Definition<'QLOCAL'>) {
    this.name = definition.name;
    this.attributes = definition.attributes;
  }

  get depth(): number {
    return this.#lists.reduce((sum, list) => sum + list.length, this.#locked);
  }

  /** CURDEPTH. As IBM documents it, uncommitted puts count and uncommitted gets do not. */
  get currentDepth(): number {
    return this.depth - this.uncommittedGets;
  }

  get readers(): number {
    return this.#readers;
  }

  openForInput(exclusive: boolean): void {
    refuseIf(this.#readers > 0 && (exclusive || this.#isExclusive), MQC.MQRC_OBJECT_IN_USE);
    this.#readers++;
    this.#isExclusive = exclusive;
  }

  closeInput(): void {
    this.#readers--;
  }

  /** The reason code with which a put would fail, if any. */
  reasonToRefuse({ md, data, envelope }: Carried): number | undefined {
    if (this.attributes.PUT === 'DISABLED') return MQC.MQRC_PUT_INHIBITED;
    if (this.attributes.USAGE === 'XMITQ' && !envelope) return MQC.MQRC_XQH_ERROR;
    if (this.isTemporary && md.Persistence === MQC.MQPER_PERSISTENT) return MQC.MQRC_PERSISTENT_NOT_ALLOWED;
    if (data.length > this.attributes.MAXMSGL) return MQC.MQRC_MSG_TOO_BIG_FOR_Q;
    return this.depth >= this.attributes.MAXDEPTH ? MQC.MQRC_Q_FULL : undefined;
  }

  /** Adds a locked message, to be released or discarded. */
  add({ md, data, envelope }: Carried): Entry {
    const priority = this.attributes.MSGDLVSQ === 'FIFO' ? this.attributes.DEFPRTY : md.Priority;
    const list = this.#lists[MAX_PRIORITY - Math.min(priority, MAX_PRIORITY)] as Denque<Entry>;
    const expiresAt =
      md.Expiry === MQC.MQEI_UNLIMITED ? Infinity : Date.now() + md.Expiry * MS_PER_EXPIRY_UNIT;
    this.#locked++;
    return { md, data, envelope, list, expiresAt, sequence: this.#puts++ };
  }

  /** The first message that is wanted, or the first after a cursor. Expired ones are discarded on the way, as MQ does. */
  find(isWanted?: (entry: Entry) => boolean, after?: Entry): Entry | undefined {
    const now = Date.now();
    for (const list of after ? this.#lists.slice(this.#lists.indexOf(after.list)) : this.#lists) {
      let index = list === after?.list ? placeOf({ list, sequence: after.sequence + 1 }) : 0;
      for (let entry = list.peekAt(index); entry; entry = list.peekAt(index)) {
        if (entry.expiresAt <= now) this.#remove(entry);
        else if (!isWanted || isWanted(entry)) return entry;
        else index++;
      }
    }
    return undefined;
  }

  /** The members and segments with this id that a get can see. */
  inGroup(groupId: Buffer): Entry[] {
    const now = Date.now();
    return [...(this.#groups.get(groupId.toString('hex')) ?? [])].filter(({ expiresAt }) => expiresAt > now);
  }

  /** Whether a get can see it. */
  has(entry: Entry): boolean {
    return entry.list.peekAt(placeOf(entry)) === entry && entry.expiresAt > Date.now();
  }

  lock(entry: Entry): void {
    this.#remove(entry);
    this.#locked++;
  }

  release(entry: Entry): void {
    entry.list.splice(placeOf(entry), 0, entry);
    if (entry.md.MsgFlags !== 0) {
      const id = entry.md.GroupId.toString('hex');
      this.#groups.set(id, (this.#groups.get(id) ?? new Set<Entry>()).add(entry));
    }
    this.#locked--;
    this.wakeWaiters();
  }

  discardLocked(): void {
    this.#locked--;
  }

  wakeWaiters(): void {
    for (const wake of this.waiters) wake();
  }

  browse(): RawMessage[] {
    const now = Date.now();
    return this.#lists.flatMap((list) => list.toArray().filter((entry) => entry.expiresAt > now)).map(asRead);
  }

  #remove(entry: Entry): void {
    entry.list.removeOne(placeOf(entry));
    if (entry.md.MsgFlags === 0) return;
    const id = entry.md.GroupId.toString('hex');
    const group = this.#groups.get(id);
    if (group?.delete(entry) && group.size === 0) this.#groups.delete(id);
  }
}

/** What an application gets. */
export function asRead(entry: Entry): RawMessage {
  return entry.envelope ? withTransmissionHeader(aged(entry), entry.envelope) : aged(entry);
}

/** With the time that the message has left. */
export function aged({ md, data, expiresAt }: Entry): RawMessage {
  if (expiresAt === Infinity) return { md, data };
  return {
    md: { ...md, Expiry: Math.max(1, Math.ceil((expiresAt - Date.now()) / MS_PER_EXPIRY_UNIT)) },
    data,
  };
}

/** Where in its priority's list an entry is, or belongs. */
function placeOf({ list, sequence }: Pick<Entry, 'list' | 'sequence'>): number {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((list.peekAt(middle) as Entry).sequence < sequence) low = middle + 1;
    else high = middle;
  }
  return low;
}
