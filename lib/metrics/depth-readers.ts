// Reads the depths of queues, on a connection that no rule uses.
import { quote } from '../common/diagnostics';
import { Fault, faultOf } from '../common/errors';
import { readQueueDepth } from '../connectors/amlen/admin/configuration';
import { capabilitiesOfDriver } from '../config/capabilities';
import { RestClient, type AdminTarget } from '../connectors/amlen/admin/rest-client';
import { MQC } from '../connectors/mq/constants';
import { NEEDS_MQI } from '../connectors/mq/process/mqi-driver';
import { connect } from '../connectors/mq/process/open-session';
import { faultOfMq, hasReason } from '../connectors/mq/reasons';
import type { MqSession, MqTarget } from '../connectors/mq/session';

/** It is about the server, so other questions would fail too. */
export class Unreachable extends Fault {
  constructor({ kind, code, reason, cure }: Fault) {
    super(kind, code, reason, cure);
  }
}

/** Takes one question at a time. Each rejects with a Fault. */
export interface DepthReader {
  depth(queue: string): Promise<number>;
  /** BOQNAME of a source queue. Blank if it has none. */
  backoutQueue(source: string): Promise<string>;
  /** Fails the question under way. A later one connects again. */
  close(): void;
}

class MqDepthReader implements DepthReader {
  readonly #target: MqTarget;
  #closing = new AbortController();
  #session: MqSession | undefined;

  constructor(target: MqTarget) {
    this.#target = target;
  }

  async depth(queue: string): Promise<number> {
    const [depth] = await this.#inquire(queue, [MQC.MQIA_CURRENT_Q_DEPTH]);
    if (depth) return Number(depth);
    const cure = 'Watch it on the queue manager that has it, or use a local queue.';
    throw new Fault('config', 'QUEUE_NOT_LOCAL', `${queue} is not a local queue`, cure);
  }

  async backoutQueue(source: string): Promise<string> {
    // A blank BOQNAME alone would not tell a local queue from an alias.
    const [, name = ''] = await this.#inquire(source, [
      MQC.MQIA_CURRENT_Q_DEPTH,
      MQC.MQCA_BACKOUT_REQ_Q_NAME,
    ]);
    return name === source ? '' : name;
  }

  close(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
    void this.#session?.close();
    this.#session = undefined;
  }

  /** For an alias, of its base queue. The first selector must be one that only a local queue has. */
  async #inquire(queue: string, selectors: number[]): Promise<string[]> {
    const session = await this.#connect();
    try {
      const own = await session.attributes(queue, selectors);
      if (own[0]) return own;
      const [base] = await session.attributes(queue, [MQC.MQCA_BASE_Q_NAME]);
      return base ? await session.attributes(base, selectors) : own;
    } catch (error) {
      const fault = faultOfMq(error, queue);
      if (hasReason(error, MQC.MQRC_NOT_AUTHORIZED))
        throw new Fault(
          'config',
          fault.code,
          fault.reason,
          'Grant INQ on it, and on its base queue if it is an alias.',
        );
      if (fault.kind !== 'connection') throw fault;
      if (session === this.#session) this.close();
      throw new Unreachable(fault);
    }
  }

  async #connect(): Promise<MqSession> {
    if (this.#session) return this.#session;
    const { signal } = this.#closing;
    const onLost = (): void => (signal.aborted ? undefined : this.close());
    return connect(
      this.#target,
      { signal, onLost },
      'its queues',
      (session) => (this.#session = session),
    ).catch((error: unknown) => {
      this.#session = undefined;
      throw new Unreachable(faultOf(error));
    });
  }
}

class AmlenDepthReader implements DepthReader {
  readonly #admin: AdminTarget | undefined;
  #closing = new AbortController();

  constructor(admin: AdminTarget | undefined) {
    this.#admin = admin;
  }

  async depth(queue: string): Promise<number> {
    if (!this.#admin)
      throw new Fault('config', 'NO_ADMIN_URL', 'its amlen-broker has no admin URL', 'Give it one.');
    const client = new RestClient(this.#admin, this.#closing.signal);
    const depth = await readQueueDepth(client, queue).catch((error: unknown) => {
      const fault = faultOf(error);
      if (fault.code === 'ADMIN_NOT_AUTHORIZED')
        throw new Fault('config', fault.code, fault.reason, 'Give the admin user the Monitor action.');
      throw fault.kind === 'connection' || fault.code === 'ADMIN_BAD_LOGIN' ? new Unreachable(fault) : fault;
    });
    if (depth !== undefined) return depth;
    const cure = 'Create it in Amlen, and check that the admin URL belongs to that broker.';
    throw new Fault('config', 'QUEUE_NOT_MONITORED', `the admin URL does not know ${quote(queue)}`, cure);
  }

  /** Amlen has no backout queues. */
  backoutQueue(): Promise<string> {
    return Promise.resolve('');
  }

  close(): void {
    this.#closing.abort();
    this.#closing = new AbortController();
  }
}

/** Over AMQP a source uses no backout queue. */
const NO_DEPTHS: DepthReader = {
  depth: () => Promise.reject(NEEDS_MQI),
  backoutQueue: () => Promise.resolve(''),
  close: () => undefined,
};

/** A queue manager has a `target`, and a broker may have an `admin`. */
export function depthReaderOf({ target, admin }: { target?: MqTarget; admin?: AdminTarget }): DepthReader {
  if (target && !capabilitiesOfDriver(target.settings.driver).commands) return NO_DEPTHS;
  return target ? new MqDepthReader(target) : new AmlenDepthReader(admin);
}
