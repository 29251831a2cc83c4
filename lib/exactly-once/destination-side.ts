import { Fault } from '../common/errors';
import type { MqEnd } from '../connectors/mq/adapters';
import type { OpenUnit } from '../connectors/mq/input-session';
import { Load } from '../connectors/mq/process/load';
import { IDLE_CLOSE_MS } from '../connectors/mq/process/movable-connection';
import { connect } from '../connectors/mq/process/open-session';
import { faultOfMq } from '../connectors/mq/reasons';
import type { MqSession } from '../connectors/mq/session';
import { BATCH_LIMIT, IDLE_PROBE_MS } from '../connectors/mq/sink';
import type { Amount } from '../engine/source';
import type { Refusals, Transaction } from '../engine/transaction';
import { OutputPuts } from './output-puts';
import type { DecidingSide } from './participant';
import type { RegisteredState } from './registered-state';

/** One queue manager that a broker's messages go to. */
export interface MqDestination {
  /** The id of its configuration node. */
  server: string;
  end: MqEnd;
  registered: RegisteredState;
}

/** Opens a broker's source. `closeSides` is called if that fails or `signal` aborts it, so nothing is left open. */
export async function openOrCloseSides<Opened>(
  open: () => Promise<Opened>,
  closeSides: () => Promise<unknown>,
  signal: AbortSignal,
): Promise<Opened> {
  const abort = (): void => void closeSides();
  signal.addEventListener('abort', abort);
  try {
    return await open();
  } catch (error) {
    await closeSides();
    throw error;
  } finally {
    signal.removeEventListener('abort', abort);
  }
}

/** Twice a plain batch, since the state and the other server add round trips to each commit. */
const TRANSACTION_LIMIT: Amount = { ...BATCH_LIMIT, count: 2 * BATCH_LIMIT.count };
const OBJECT = 'the connection';

/** A connection to a queue manager that reads no source. It connects when it is used, and again after a loss. */
export class DestinationSide implements DecidingSide {
  onLost: ((fault: Fault) => void) | undefined;
  readonly outputs: OutputPuts;

  readonly #end: MqEnd;
  readonly #closing = new AbortController();
  readonly #idle = setTimeout(() => void this.#probe(), IDLE_PROBE_MS).unref();
  readonly #sharing = { load: new Load(), idleCloseMs: IDLE_CLOSE_MS };
  #session: MqSession | undefined;
  #connecting: Promise<MqSession> | undefined;
  #disconnected: Promise<unknown> = Promise.resolve();

  constructor(end: MqEnd, batchLimit = TRANSACTION_LIMIT) {
    this.#end = end;
    this.outputs = new OutputPuts(end, batchLimit);
  }

  get batchLimit(): Amount {
    return this.outputs.batchLimit;
  }

  /** What `work` leaves uncommitted stays in the unit of work if it resolves with true. */
  async run(_messages: unknown, work: (unit: OpenUnit) => Promise<boolean>): Promise<void> {
    const unit = { session: this.#session ?? (await this.#connect()), isChanged: false };
    this.#idle.refresh();
    try {
      if (!(await work(unit)) && unit.isChanged) await this.#back(unit.session);
    } catch (error) {
      const fault = faultOfMq(error, OBJECT);
      if (fault.kind === 'connection') this.#lose(unit.session, fault);
      else await this.#back(unit.session);
      throw fault;
    }
  }

  put(unit: OpenUnit, { outputs }: Transaction): Promise<Refusals> {
    return this.outputs.put(unit, outputs);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    clearTimeout(this.#idle);
    await this.#connecting?.catch(() => undefined);
    await Promise.all([this.#session?.close(), this.#disconnected]);
  }

  async #connect(): Promise<MqSession> {
    await this.#disconnected;
    const made: { session?: MqSession } = {};
    const onLost = (fault: Fault): void => made.session && this.#lose(made.session, fault);
    const context = { signal: this.#closing.signal, onLost, sharing: this.#sharing };
    this.#connecting = connect(this.#end.onceApplied(), context, OBJECT, (session) => session).then(
      (session) => (this.#session = made.session = session),
    );
    return this.#connecting;
  }

  async #back(session: MqSession): Promise<void> {
    await session.back().catch((error: unknown) => this.#lose(session, faultOfMq(error, OBJECT)));
  }

  /** A queue manager that is stopping tells an application only in answer to a call. */
  async #probe(): Promise<void> {
    const session = this.#session;
    const destination = this.outputs.puts[0]?.destination;
    await session
      ?.probe(destination)
      .catch((error: unknown) => this.#lose(session, faultOfMq(error, OBJECT)));
    if (!this.#closing.signal.aborted) this.#idle.refresh();
  }

  #lose(session: MqSession, fault: Fault): void {
    if (session !== this.#session) return;
    this.#session = undefined;
    this.#disconnected = session.close();
    if (!this.#closing.signal.aborted) this.onLost?.(Fault.from('connection', fault));
  }
}
