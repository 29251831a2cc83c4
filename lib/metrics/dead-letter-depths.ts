// The depths of the dead-letter and backout queues. A server is asked only while someone looks.
import { Fault, faultOf, type Explanation } from '../common/errors';
import { uniqueBy } from '../common/records';
import { Unreachable, type DepthReader } from './depth-readers';
import type { DeadLetterQueueFigures } from './figures';

/** In milliseconds. */
const TIMES = {
  /** The least time between two readings of a depth, however many callers ask. */
  depth: 1500,
  backoutQueue: 15_000,
  afterFailure: 15_000,
  /** A server logs each refused login and each missing right, and can lock the account. */
  afterRefusal: 15 * 60_000,
  /** A depth that is older is not given. */
  valid: 10_000,
  /** Longer than the time between two scrapes, so that they share a connection. */
  idle: 3 * 60_000,
};

/** A login that MQ refuses is left to the wait that the rules share, so that it ends when theirs does. */
function isRefusal(fault: Fault): boolean {
  if (fault.code === 'MQRC_NOT_AUTHORIZED') return !(fault instanceof Unreachable);
  return fault.code === 'ADMIN_BAD_LOGIN' || fault.code === 'ADMIN_NOT_AUTHORIZED';
}

const NO_ANSWER: Explanation = {
  code: 'DEPTH_NOT_ANSWERED',
  reason: 'its server has not answered',
  cure: 'If this lasts, check the server.',
};

/** Where one rule or in-node puts its undeliverable messages: on `queue`, or on the backout queue of `source`. */
export interface DeadLetterUse {
  user: { id: string; name: string };
  role: 'dead-letter' | 'backout';
  serverId: string;
  server: string;
  queue?: string;
  source?: string;
}

interface Answer<Value> {
  value?: Value;
  fault?: Fault;
  at: number;
  askAgainAt: number;
}

/** What one server has answered, by the name of a queue. */
class ServerWatch {
  readonly #backoutQueues = new Map<string, Answer<string>>();
  readonly #depths = new Map<string, Answer<number>>();
  #round: { done: Promise<void>; since: number } | undefined;
  /** Set for the rest of a round once the server cannot be reached. */
  #outage: Fault | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #isClosed = false;
  readonly #reader: DepthReader;
  readonly #now: () => number;

  constructor(reader: DepthReader, now: () => number) {
    this.#reader = reader;
    this.#now = now;
  }

  /** Blank if there is none, or none is known. */
  queueOf({ queue, source = '' }: DeadLetterUse): string {
    return queue ?? this.#backoutQueues.get(source)?.value ?? '';
  }

  depthOf(queue: string): Pick<DeadLetterQueueFigures, 'depth' | 'whyUnknown'> {
    const { value, fault, at = -Infinity } = this.#depths.get(queue) ?? {};
    if (fault) return { whyUnknown: { code: fault.code, reason: fault.reason, cure: fault.cure } };
    const isRecent = (time: number): boolean => this.#now() - time < TIMES.valid;
    if (isRecent(at)) return { depth: value };
    return this.#round && !isRecent(this.#round.since) ? { whyUnknown: NO_ANSWER } : {};
  }

  refresh(uses: readonly DeadLetterUse[]): Promise<void> {
    clearTimeout(this.#idleTimer);
    this.#idleTimer = setTimeout(() => this.#reader.close(), TIMES.idle).unref();
    this.#round ??= { done: this.#read(uses).finally(() => (this.#round = undefined)), since: this.#now() };
    return this.#round.done;
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#idleTimer);
    this.#reader.close();
  }

  async #read(uses: readonly DeadLetterUse[]): Promise<void> {
    const reader = this.#reader;
    this.#outage = undefined;
    for (const source of new Set(uses.flatMap((use) => use.source ?? [])))
      await this.#ask(this.#backoutQueues, source, TIMES.backoutQueue, () => reader.backoutQueue(source));
    for (const queue of new Set(uses.map((use) => this.queueOf(use)).filter(Boolean)))
      await this.#ask(this.#depths, queue, TIMES.depth, () => reader.depth(queue));
  }

  /** A failure keeps the earlier value, so that a backout queue stays listed during an outage. */
  async #ask<Value>(
    answers: Map<string, Answer<Value>>,
    name: string,
    keepMs: number,
    question: () => Promise<Value>,
  ): Promise<void> {
    const before = answers.get(name);
    if (this.#isClosed || (before && this.#now() < before.askAgainAt)) return;
    const result = this.#outage ?? (await question().catch(faultOf));
    const at = this.#now();
    if (!(result instanceof Fault))
      return void answers.set(name, { value: result, at, askAgainAt: at + keepMs });
    if (result instanceof Unreachable) this.#outage = result;
    const askAgainAt = at + (isRefusal(result) ? TIMES.afterRefusal : TIMES.afterFailure);
    answers.set(name, { value: before?.value, fault: result, at, askAgainAt });
  }
}

export class DeadLetterDepths {
  /** By the id of the server's node. */
  readonly #watches = new Map<string, ServerWatch>();
  readonly #readerOf: (serverId: string) => DepthReader;
  readonly #now: () => number;

  constructor(readerOf: (serverId: string) => DepthReader, now = (): number => performance.now()) {
    this.#readerOf = readerOf;
    this.#now = now;
  }

  /** Resolves once every server has answered or failed. They are asked side by side. Never rejects. */
  async refresh(uses: readonly DeadLetterUse[]): Promise<void> {
    const rounds = [...new Set(uses.map(({ serverId }) => serverId))].map((id) => {
      const watch = this.#watches.get(id) ?? new ServerWatch(this.#readerOf(id), this.#now);
      this.#watches.set(id, watch);
      return watch.refresh(uses.filter(({ serverId }) => serverId === id));
    });
    await Promise.all(rounds);
  }

  /** Each queue once, in the order of their names. */
  figures(uses: readonly DeadLetterUse[]): DeadLetterQueueFigures[] {
    const named = uses
      .map((use) => ({ ...use, queue: this.#watches.get(use.serverId)?.queueOf(use) ?? use.queue ?? '' }))
      .filter(({ queue }) => queue !== '')
      .sort((one, other) => one.queue.localeCompare(other.queue));
    return uniqueBy(named, ({ serverId, queue }) => JSON.stringify([serverId, queue])).map(
      ({ queue, server, serverId }) => {
        const own = named.filter((use) => use.serverId === serverId && use.queue === queue);
        const users = uniqueBy(own, ({ user }) => user.id).map(({ user, role }) => ({ ...user, role }));
        return { queue, server, serverId, users, ...this.#watches.get(serverId)?.depthOf(queue) };
      },
    );
  }

  /** Closes its connections and forgets every answer, as a deploy may have changed any server. */
  reset(): void {
    for (const watch of this.#watches.values()) watch.close();
    this.#watches.clear();
  }
}
