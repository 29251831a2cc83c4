// Puts an action's messages, and commits them in units of work.
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { MQC } from '../connectors/mq/constants';
import { DURABLE_QUEUE_PREFIX } from '../connectors/mq/dead-letters';
import { nameOf } from '../connectors/mq/puts';
import { faultOfMq, faultOfPut, hasReason } from '../connectors/mq/reasons';
import type { MqSession, Put, RawMessage } from '../connectors/mq/session';
import { MSG_FLAGS } from '../message/group';
import type { Address } from '../message/message';
import type { Access } from './access';
import type { Tally } from './tally';
import type { Progress } from './views';

const UNIT = { count: 100, bytes: 16 * MIB, ms: 1000 };
export const DEFAULT_WAIT_SECONDS = 10;
const FULL_RETRY_MS = 100;
const MAX_DESTINATIONS = 10_000;

export interface RunOptions {
  /** Cancels. What is committed stays done, and the outcome says how much that is. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  /** How long a full queue may take no message before the rest for it are left. Default: 10. */
  waitSeconds?: number;
}

export interface PlannedPut {
  put: Put;
  /** MQ may cut it into segments, if it is too long for the queue. */
  maySegment?: boolean;
  /** Puts a refusal in the user's terms. */
  explain?: (fault: Fault, destination: Address) => Fault;
}

/** With every byte and field as it is. */
export function putOf({ md, data }: RawMessage, destination: Address): Put {
  return { destination, md: { ...md, BackoutCount: 0 }, data, keepContext: true };
}

export interface SenderContext {
  access: Access;
  session: MqSession;
  tally: Tally;
  signal: AbortSignal;
  waitSeconds?: number;
  /** The local queue that the messages are taken from. */
  source?: string;
}

/** `Item` is how the caller knows a message. */
export class Sender<Item> {
  /** Lowered if the queue manager allows a unit of work fewer. */
  maxUnit = UNIT.count;
  #unit: { item: Item; destination?: string }[] = [];
  #bytes = 0;
  #begunAt = 0;
  /** A destination that has refused for its own sake gets no later message, which would overtake. */
  readonly #destinations = new LRUCache<string, { refusal?: Fault }>({ max: MAX_DESTINATIONS });
  readonly #context: SenderContext;
  readonly #onCommit: (items: Item[]) => void;

  constructor(context: SenderContext, onCommit: (items: Item[]) => void = () => undefined) {
    this.#context = context;
    this.#onCommit = onCommit;
  }

  /** Why nothing can be put there, if that is so. */
  async refusalBy(destination: Address): Promise<Fault | undefined> {
    const key = JSON.stringify([destination.kind, destination.name, destination.queueManager]);
    if (!this.#destinations.has(key))
      this.#destinations.set(key, { refusal: await this.#check(destination) });
    return this.#destinations.get(key)?.refusal;
  }

  /** A returned refusal has put nothing. The unit of work so far may be committed first. */
  async put({ put, maySegment, explain }: PlannedPut): Promise<Fault | undefined> {
    let refusal = (await this.refusalBy(put.destination)) ?? (await this.#put(put));
    if (maySegment && refusal?.code === 'MQRC_MSG_TOO_BIG_FOR_Q') {
      const MsgFlags = (put.md.MsgFlags ?? 0) | MSG_FLAGS.segmentationAllowed;
      refusal = await this.#put({ ...put, md: { ...put.md, MsgFlags } });
    }
    return refusal && (explain?.(refusal, put.destination) ?? refusal);
  }

  /** Records that the unit of work has all of one more message, and commits it when it is due. */
  async add(item: Item, bytes: number, destination?: Address): Promise<void> {
    if (this.#unit.length === 0) [this.#bytes, this.#begunAt] = [0, performance.now()];
    this.#unit.push({ item, destination: destination && this.#wordsFor(destination) });
    this.#bytes += bytes;
    await this.commitIfDue();
  }

  async commitIfDue(): Promise<void> {
    const isOld = performance.now() - this.#begunAt >= UNIT.ms;
    if (isOld || this.#unit.length >= this.maxUnit || this.#bytes >= UNIT.bytes) await this.commit();
  }

  async commit(): Promise<void> {
    const { session, tally } = this.#context;
    const unit = this.#unit.splice(0);
    if (unit.length === 0) return;
    try {
      await session.commit();
    } catch (error) {
      if (!hasReason(error, MQC.MQRC_BACKED_OUT)) tally.inDoubt += unit.length;
      throw error;
    }
    for (const { destination } of unit) tally.countDone(destination);
    this.#onCommit(unit.map(({ item }) => item));
    tally.report('working');
  }

  /** Gives the messages whose work is undone. */
  async back(): Promise<Item[]> {
    const unit = this.#unit.splice(0);
    await this.#context.session.back();
    return unit.map(({ item }) => item);
  }

  async #put(put: Put): Promise<Fault | undefined> {
    const { session, tally, signal, waitSeconds = DEFAULT_WAIT_SECONDS } = this.#context;
    const { kind, name, queueManager } = put.destination;
    const deadline = performance.now() + waitSeconds * 1000;
    for (;;) {
      const { failure } = await session.put([put], { commit: false });
      if (!failure) return undefined;
      const fault = faultOfPut(failure, this.#nameOf(put.destination), false);
      if (fault.kind === 'connection') throw fault;
      if (fault.kind === 'message') return fault;
      const isFull = failure.mqrc === MQC.MQRC_Q_FULL;
      if ((isFull || failure.mqrc === MQC.MQRC_SYNCPOINT_LIMIT_REACHED) && this.#unit.length > 0) {
        // A reader can make room only with what is committed.
        await this.commit();
      } else if (isFull && performance.now() < deadline) {
        tally.report('waiting');
        await sleep(FULL_RETRY_MS);
        signal.throwIfAborted();
      } else {
        this.#destinations.set(JSON.stringify([kind, name, queueManager]), { refusal: fault });
        return fault;
      }
    }
  }

  async #check(destination: Address): Promise<Fault | undefined> {
    const { access, session, source } = this.#context;
    if (destination.kind === 'topic') return undefined;
    try {
      const { queue, queueManager } = await access.checkDestination(
        session,
        destination.name,
        destination.queueManager,
      );
      if (queue !== source || queueManager !== (session.queueManager || queueManager)) return undefined;
      return new Fault(
        'config',
        'DESTINATION_IS_SOURCE',
        `${source} is both the source and the destination`,
        'Name another queue.',
      );
    } catch (error) {
      const fault = faultOfMq(error, this.#nameOf(destination));
      if (fault.kind === 'connection') throw fault;
      return fault;
    }
  }

  /** MQ names a subscription's queue itself, so that name alone means nothing to the user. */
  #wordsFor(destination: Address): string {
    const name = this.#nameOf(destination);
    return name.startsWith(DURABLE_QUEUE_PREFIX) ? `the subscription's own queue ${name}` : name;
  }

  #nameOf(destination: Address): string {
    const isLocal = destination.queueManager === this.#context.session.queueManager;
    const name = nameOf(isLocal ? { ...destination, queueManager: undefined } : destination);
    return destination.kind === 'topic' ? `the topic ${name}` : name;
  }
}
