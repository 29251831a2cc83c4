// The part of a queue manager that one run may touch, and the removal of what the run made there.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { MQC } from '../connectors/mq/constants';
import { EXPIRY } from '../connectors/mq/convert/descriptor';
import { openSession } from '../connectors/mq/process/open-session';
import { faultOfMq, hasReason } from '../connectors/mq/reasons';
import {
  MqError,
  type InputHandle,
  type MqFailure,
  type MqSession,
  type MqTarget,
  type Put,
} from '../connectors/mq/session';
import type { Address } from '../message/message';

/** What the user has named. The last two are blank if not given. */
export interface Names {
  queue: string;
  deadLetterQueue: string;
  topic: string;
}

/** Something that could not be removed, and how to remove it. */
export interface Leftover {
  what: string;
  why: string;
  cure: string;
}

/** So that messages go by themselves if the run is killed. */
const MESSAGE_LIFE_MS = 60 * 60_000;
/** Clearing a retained publication needs an administrator's authority, so it expires instead. */
const RETAINED_LIFE_MS = 5000;
/** MQ may need a moment to notice that a connection has ended. */
const IN_USE = { tries: 20, waitMs: 500 };
const MAX_LEFT_SUBSCRIPTIONS = 3;
const DRAIN = { count: 100, bytes: 4 * MIB, waitMs: 0 };

const outside = (what: string): Fault =>
  new Fault('config', 'SELFTEST_OUT_OF_BOUNDS', `the test must not touch ${what}`, 'Report this.');

/**
 * Every session of a run passes through `restrict`. What it puts to a queue gets the run's CorrelId, and
 * what it gets from one must have it. Its topics and subscriptions have the run's id in their names.
 */
export class Workspace {
  readonly target: MqTarget;
  /** The root of the run's topics. */
  readonly topic: string;
  /** A queue that does not exist. */
  readonly missingQueue: string;
  /** Of every message that the run puts. */
  readonly correlId: Buffer;
  /** The latest verb that failed, other than for `missingQueue`. */
  lastFailure: MqFailure | undefined;

  readonly #name: string;
  readonly #sessions = new Set<MqSession>();
  readonly #written = new Set<string>();
  readonly #subscriptions = new Set<string>();
  /** In hex. */
  readonly #msgIds = new Set<string>();
  /** When each expires. */
  readonly #retained = new Map<string, number>();
  #lastNumber = 0;
  #cleaner: MqSession | undefined;
  readonly #unrestricted: MqTarget;

  constructor(
    target: MqTarget,
    readonly names: Names,
  ) {
    const id = randomBytes(8).toString('hex');
    this.#name = `amlen-mq-selftest-${id}`;
    this.correlId = Buffer.from(`selftest${id}`);
    // A last "/" stays, since it makes an empty level, and a topic object's rights cover only what is below.
    this.topic = `${names.topic}/${this.#name}`;
    this.missingQueue = `AMLEN.MQ.NO.SUCH.QUEUE.${id.toUpperCase()}`;
    this.#unrestricted = target;
    this.target = { ...target, restrict: (session) => this.#restrict(session) };
  }

  newSubscriptionName(): string {
    return `${this.#name}-${++this.#lastNumber}`;
  }

  newTopic(): string {
    return `${this.topic}/${++this.#lastNumber}`;
  }

  /** No other message has it, so `replace` may remove it. */
  newMsgId(): Buffer {
    const id = randomBytes(MQC.MQ_MSG_ID_LENGTH);
    this.#msgIds.add(id.toString('hex'));
    return id;
  }

  /** Backs out their work, and fails the calls that follow. */
  async closeSessions(): Promise<void> {
    const sessions = [...this.#sessions];
    this.#sessions.clear();
    await Promise.all(sessions.map((session) => session.close()));
  }

  /**
   * Cleans up for the next check. A subscription that stays has a topic of its own and disturbs none, but
   * only so many may gather.
   */
  async isReady(): Promise<boolean> {
    await this.#clean();
    return this.#written.size === 0 && this.#subscriptions.size < MAX_LEFT_SUBSCRIPTIONS;
  }

  /** Removes the run's messages and subscriptions. What it cannot remove is tried again at the next call. */
  async #clean(): Promise<Leftover[]> {
    await this.closeSessions();
    const left: Leftover[] = [];
    for (const name of this.#subscriptions) {
      const why = await this.#attempt(`subscription ${name}`, (session) => session.removeSubscription(name));
      if (why) left.push({ what: `Subscription ${name}`, why, cure: `Run DELETE SUB('${name}').` });
      else this.#subscriptions.delete(name);
    }
    for (const queue of this.#written) {
      const why = await this.#attempt(queue, (session) => this.#drain(session, queue));
      const cure = `They expire in an hour. Their CorrelId is ${this.correlId.toString('hex')}.`;
      if (why) left.push({ what: `Test messages on ${queue}`, why, cure });
      else this.#written.delete(queue);
    }
    return left;
  }

  /** The last cleaning. It also waits until each retained publication has expired, and disconnects. */
  async close(): Promise<Leftover[]> {
    const left = await this.#clean();
    for (const [topic, expiresAt] of this.#retained) {
      await sleep(Math.max(0, expiresAt - performance.now()));
      const why = await this.#attempt(topic, (session) => expectNothingRetained(session, topic));
      const cure = `Run CLEAR TOPICSTR('${topic}') CLTRTYPE(RETAINED).`;
      if (why) left.push({ what: `The retained publication on ${topic}`, why, cure });
    }
    await this.#cleaner?.close();
    return left;
  }

  #restrict(session: MqSession): MqSession {
    this.#sessions.add(session);
    const queues = new Set<InputHandle>();
    const noted = <Result>(call: Promise<Result>): Promise<Result> =>
      call.catch((error: unknown) => {
        if (error instanceof MqError) this.lastFailure = error;
        throw error;
      });
    return {
      ...session,
      openQueue: async (name, ...how) => {
        if (!this.#isNamed(name)) throw outside(name);
        const handle = await noted(session.openQueue(name, ...how));
        queues.add(handle);
        return handle;
      },
      openToBrowse: async (name, selector) => {
        if (!this.#isNamed(name)) throw outside(name);
        return noted(session.openToBrowse(name, selector));
      },
      subscribe: async (request) => {
        const { filter, name } = request;
        if (!this.#isOwn({ kind: 'topic', name: filter })) throw outside(filter);
        if (name) this.#subscriptions.add(this.#ownSubscription(name));
        return noted(session.subscribe(request));
      },
      removeSubscription: async (name) => noted(session.removeSubscription(this.#ownSubscription(name))),
      // The site's backout queue is not among those that the user has named.
      backoutQueue: async (input) => noted(session.backoutQueue(input)).then(() => ''),
      get: (input, request, onPart) =>
        noted(
          session.get(input, queues.has(input) ? { ...request, correlId: this.correlId } : request, onPart),
        ),
      queueName: (input) => noted(session.queueName(input)),
      getById: (input, ids) => noted(session.getById(input, ids)),
      // A source gets by id what it has browsed.
      browse: async (...args) =>
        (await noted(session.browse(...args))).filter(({ CorrelId }) => CorrelId.equals(this.correlId)),
      browseMessages: (input, request) =>
        noted(session.browseMessages(input, { ...request, correlId: this.correlId })),
      // A browse of descriptors can leave the cursor on another's message.
      getUnderCursor: () => Promise.reject(outside('the message under a cursor')),
      // A peek gets and backs out an empty message, whoever has put it.
      peek: () => Promise.resolve(undefined),
      put: async (batch, options) => {
        const marked = batch.map((put) => this.#marked(put));
        try {
          const result = await noted(session.put(marked, options));
          if (result.failure && batch[result.done]?.destination.name !== this.missingQueue)
            this.lastFailure = result.failure;
          return result;
        } finally {
          const expiresAt = performance.now() + RETAINED_LIFE_MS + EXPIRY.unitMs;
          for (const { retain, destination } of batch)
            if (retain) this.#retained.set(destination.name, expiresAt);
        }
      },
      replace: async (input, ids, batch) => {
        if (!ids.every((id) => this.#msgIds.has(id.toString('hex')))) throw outside("another's message");
        const result = await noted(
          session.replace(
            input,
            ids,
            batch.map((put) => this.#marked(put)),
          ),
        );
        if (typeof result !== 'string') this.lastFailure = result;
        return result;
      },
      // The other calls for replies need this one first.
      openReplyQueue: (name) => Promise.reject(outside(name)),
      commit: () => noted(session.commit()),
      back: () => noted(session.back()),
    };
  }

  #isNamed(queue: string): boolean {
    return queue !== '' && (queue === this.names.queue || queue === this.names.deadLetterQueue);
  }

  #isOwn({ kind, name, queueManager }: Address): boolean {
    if (kind === 'topic') return this.names.topic !== '' && name.startsWith(`${this.topic}/`);
    return !queueManager && (this.#isNamed(name) || name === this.missingQueue);
  }

  #ownSubscription(name: string): string {
    if (!name.startsWith(`${this.#name}-`)) throw outside(`subscription ${name}`);
    return name;
  }

  #marked(put: Put): Put {
    const { destination, retain } = put;
    if (!this.#isOwn(destination)) throw outside(destination.name);
    if (destination.kind === 'queue' && this.#isNamed(destination.name)) this.#written.add(destination.name);
    const Expiry = (retain ? RETAINED_LIFE_MS : MESSAGE_LIFE_MS) / EXPIRY.unitMs;
    return { ...put, md: { ...put.md, CorrelId: this.correlId, Expiry } };
  }

  async #drain(session: MqSession, queue: string): Promise<void> {
    const input = await session.openQueue(queue, false);
    const seen = new Set<string>();
    for (;;) {
      const batch = await session.get(input, { ...DRAIN, correlId: this.correlId });
      if (batch.length === 0) return session.closeInput(input);
      const ids = batch.map(({ md }) => md.MsgId.toString('hex')).join();
      if (seen.has(ids))
        throw new Fault('config', 'SELFTEST_NOT_REMOVED', 'they came again after a commit', 'Report this.');
      seen.add(ids);
      await session.commit();
    }
  }

  /** Gives the reason if it fails. A failure gets one more try, on a new connection. */
  async #attempt(
    object: string,
    task: (session: MqSession) => Promise<unknown>,
  ): Promise<string | undefined> {
    for (let [failures, waits] = [0, 0]; ;) {
      try {
        const context = { signal: new AbortController().signal, onLost: () => undefined };
        await task((this.#cleaner ??= await openSession(this.#unrestricted, context)));
        return undefined;
      } catch (error) {
        if (
          hasReason(error, MQC.MQRC_OBJECT_IN_USE, MQC.MQRC_SUBSCRIPTION_IN_USE) &&
          waits++ < IN_USE.tries
        ) {
          await sleep(IN_USE.waitMs);
          continue;
        }
        await this.#cleaner?.close();
        this.#cleaner = undefined;
        if (++failures === 2) return faultOfMq(error, object).reason;
      }
    }
  }
}

async function expectNothingRetained(session: MqSession, filter: string): Promise<void> {
  const { handle } = await session.subscribe({ filter, subLevel: 1, newPublicationsOnly: false });
  const found = await session.get(handle, { ...DRAIN, waitMs: 200 });
  await session.commit();
  await session.closeInput(handle);
  if (found.length > 0) throw new Fault('config', 'SELFTEST_NOT_REMOVED', 'it has not expired', 'Clear it.');
}
