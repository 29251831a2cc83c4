import { Fault } from '../common/errors';
import { MQC } from '../connectors/mq/constants';
import { faultOfMq, faultOfPut, hasReason } from '../connectors/mq/reasons';
import type { MqSession, MqTarget } from '../connectors/mq/session';
import { Access, faultOn, openToRead } from './access';
import { viewOf } from './decode';
import { BATCH, findMessage, parseKey } from './keys';
import { lineOfRaw } from './lines';
import { listQueues, listTopics } from './names';
import { Pages } from './pages';
import { planReplay, type ReplayChoices } from './replay';
import { select } from './selection';
import { putOf, type RunOptions } from './sender';
import { Tally } from './tally';
import { putOfTestMessage } from './test-message';
import { transfer, type Action } from './transfer';
import type {
  MessageView,
  Outcome,
  Page,
  PageRequest,
  QueueList,
  Selection,
  TestMessage,
  TopicList,
} from './views';

export type { RunOptions };
export interface ReplayOptions extends RunOptions, ReplayChoices {}

const IDLE_MS = 60_000;
/** Beside the one connection that pages share. Each costs a process and a channel instance. */
const MAX_CONNECTIONS = 4;

const gone = (reason: string): Fault => new Fault('message', 'MESSAGE_GONE', reason, 'List the queue again.');

interface Reader {
  session: MqSession;
  pages: Pages;
}

/**
 * An operator's tools for the queues of one queue manager. Keep one for each connection, and close it.
 * It connects on demand, shares no connection with a rule, and disconnects when idle.
 *
 * Every method rejects with a Fault. An action rejects only if it has changed nothing, and otherwise tells in
 * its outcome why it stopped.
 */
export class Queues {
  readonly #access: Access;
  readonly #closing = new AbortController();
  #reader: Promise<Reader> | undefined;
  #reads = 0;
  #idle: NodeJS.Timeout | undefined;
  /** The work that has a connection of its own. */
  readonly #running = new Set<Promise<unknown>>();

  /** `stateQueues` gives those of the flow's other connections. The target's own is known. */
  constructor(target: MqTarget, stateQueues?: () => readonly string[]) {
    this.#access = new Access(target, stateQueues);
  }

  /** The queues that PCF lists, and the `named` ones even where PCF is not allowed. */
  list(named: readonly string[] = [], signal?: AbortSignal): Promise<QueueList> {
    return this.#onOwnConnection('its queues', signal, (session, stop) =>
      listQueues(this.#access, session, named, stop),
    );
  }

  topics(signal?: AbortSignal): Promise<TopicList> {
    return this.#onOwnConnection('its topics', signal, (session) => listTopics(this.#access, session));
  }

  page(queue: string, request: PageRequest = {}, signal?: AbortSignal): Promise<Page> {
    return this.#read(queue, signal, ({ pages }, stop) => pages.read(queue, request, stop));
  }

  /** Rejects with MESSAGE_GONE if it is no longer there. */
  read(queue: string, key: string, signal?: AbortSignal): Promise<MessageView> {
    return this.#read(queue, signal, async ({ session }, stop) => {
      const wanted = parseKey(key);
      const input = await openToRead(session, queue);
      const options = { signal: stop, onward: false, count: BATCH.count };
      const message = await findMessage(session, input, wanted, options).finally(() =>
        session.closeInput(input),
      );
      if (!message) throw gone(`the message is no longer on ${queue}`);
      return viewOf(message, wanted.position);
    });
  }

  /** Lines in the file form, each with its line break. It throws at its end if a key's message has gone. */
  async *download(queue: string, selection: Selection, options: RunOptions = {}): AsyncGenerator<string> {
    const signal = this.#until(options.signal);
    const tally = new Tally(options.onProgress);
    let finish = (): void => undefined;
    const finished = new Promise<void>((resolve) => (finish = resolve));
    // The connection is also given up at a cancel, since the caller may never ask for another line.
    signal.addEventListener('abort', finish);
    try {
      const session = await new Promise<MqSession>((resolve, reject) => {
        this.#onOwnConnection(queue, signal, (opened) => (resolve(opened), finished)).catch(reject);
      });
      const input = await openToRead(session, queue);
      for await (const message of await select(selection, {
        session,
        input,
        tally,
        signal,
        count: BATCH.count,
      })) {
        yield `${lineOfRaw(message, queue)}\n`;
        tally.countDone();
        tally.report('working');
      }
    } catch (error) {
      throw faultOn(queue, signal.aborted ? signal.reason : error, signal);
    } finally {
      signal.removeEventListener('abort', finish);
      finish();
    }
    if ('keys' in selection && tally.gone > 0)
      throw gone(`${tally.gone} of the messages are no longer on ${queue}`);
  }

  /** Resolves to the MsgId, in hex. After PUT_IN_DOUBT the message may be on the queue. */
  async put(queue: string, message: TestMessage, signal?: AbortSignal): Promise<string> {
    const put = putOfTestMessage(message, queue);
    const msgId = put.md.MsgId.toString('hex');
    await this.#onOwnConnection(queue, signal, async (session) => {
      await this.#access.checkDestination(session, queue);
      const { failure } = await session.put([put], { commit: false });
      if (failure) throw faultOfPut(failure, queue, false);
      await session.commit().catch((error: unknown) => {
        if (hasReason(error, MQC.MQRC_BACKED_OUT)) throw error;
        const reason = `the message may have been put, as its commit got no answer: ${faultOfMq(error, queue).reason}`;
        const cure = `Search ${queue} for its MsgId before you put it again: ${msgId}. A reader may have taken it already.`;
        throw new Fault('connection', 'PUT_IN_DOUBT', reason, cure);
      });
    });
    return msgId;
  }

  /** Unchanged, with any dead-letter header. */
  move(queue: string, selection: Selection, to: string, options: RunOptions = {}): Promise<Outcome> {
    const plan: Action['plan'] = (raw) => ({ put: putOf(raw, { kind: 'queue', name: to }) });
    return this.#transfer(queue, selection, { to, plan }, options);
  }

  discard(queue: string, selection: Selection, options: RunOptions = {}): Promise<Outcome> {
    return this.#transfer(queue, selection, {}, options);
  }

  replay(queue: string, selection: Selection, options: ReplayOptions = {}): Promise<Outcome> {
    const action: Action = { to: options.to || undefined, plan: (raw) => planReplay(raw, options) };
    return this.#transfer(queue, selection, action, options);
  }

  /** Cancels what is running. Never rejects. */
  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled([this.#disconnect(), ...this.#running]);
  }

  #until(signal: AbortSignal | undefined): AbortSignal {
    return signal ? AbortSignal.any([signal, this.#closing.signal]) : this.#closing.signal;
  }

  #transfer(queue: string, selection: Selection, action: Action, options: RunOptions): Promise<Outcome> {
    const signal = this.#until(options.signal);
    return this.#limited(() => transfer(this.#access, queue, selection, action, { ...options, signal }));
  }

  #onOwnConnection<Result>(
    object: string,
    given: AbortSignal | undefined,
    work: (session: MqSession, signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const signal = this.#until(given);
    return this.#limited(() => this.#access.use(object, signal, (session) => work(session, signal)));
  }

  async #limited<Result>(start: () => Promise<Result>): Promise<Result> {
    if (this.#running.size >= MAX_CONNECTIONS) {
      const reason = `${MAX_CONNECTIONS} actions, lists or downloads are running on this connection`;
      throw new Fault('busy', 'QUEUE_TOOLS_BUSY', reason, 'Wait for one to end, or cancel it.');
    }
    const run = start();
    this.#running.add(run);
    return run.finally(() => this.#running.delete(run));
  }

  async #read<Result>(
    queue: string,
    given: AbortSignal | undefined,
    work: (reader: Reader, signal: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    const signal = this.#until(given);
    clearTimeout(this.#idle);
    this.#reads++;
    try {
      // A connection that has broken while it was idle shows that only now, so it gets a second try.
      for (let isNew = !this.#reader; ; isNew = true) {
        const connecting = (this.#reader ??= this.#connect());
        let isConnected = false;
        try {
          const reader = await connecting;
          isConnected = true;
          return await work(reader, signal);
        } catch (error) {
          const fault = faultOn(queue, error, signal);
          const isBroken = !isConnected || fault.kind === 'connection';
          if (isBroken && this.#reader === connecting) void this.#disconnect();
          if (isNew || !isConnected || !isBroken) throw fault;
        }
      }
    } finally {
      if (--this.#reads === 0) this.#idle = setTimeout(() => void this.#disconnect(), IDLE_MS).unref();
    }
  }

  async #connect(): Promise<Reader> {
    const session = await this.#access.connect(this.#closing.signal);
    return { session, pages: new Pages(session) };
  }

  async #disconnect(): Promise<void> {
    const connecting = this.#reader;
    this.#reader = undefined;
    const reader = await connecting?.catch(() => undefined);
    await reader?.session.close();
  }
}
