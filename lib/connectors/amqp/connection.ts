import net from 'node:net';
import { setImmediate } from 'node:timers/promises';
import tls from 'node:tls';
import rhea from 'rhea';
import { Notifier } from '../../common/concurrency';
import type { Fault } from '../../common/errors';
import type { HostAndPort } from '../../config/schemas/connection';
import { closedByBridge, unusableTls } from '../broker/faults';
import type { MqTarget } from '../mq/session';
import { brokeProtocol, closedByServer, timedOut, unreachable, type AmqpError } from './faults';
import { deliverBytes, supervise } from './rhea-internals';

export type Link = rhea.Sender | rhea.Receiver;

export interface ConnectionOptions {
  containerId: string;
  /** The most deliveries that it has unsettled. */
  capacity?: number;
}

const TICKS_PER_TIMEOUT = 4;
/** Enough for a healthy server to answer a close. */
const CLOSE_LIMIT_MS = 2500;
const SPARE_CAPACITY = 2048;

export const nameOfHost = ({ host, port }: HostAndPort): string => `${host}(${port})`;
export const errorOf = (link: Link): AmqpError | undefined => link.error as AmqpError | undefined;

/** Throws a Fault if the TLS options cannot be used. */
function socketTo({ host, port }: HostAndPort, options: tls.ConnectionOptions | undefined): net.Socket {
  if (!options) return net.connect({ host, port });
  try {
    const servername = options.servername || (net.isIP(host) ? undefined : host);
    return tls.connect({ ...options, servername, host, port });
  } catch (error) {
    throw unusableTls(error);
  }
}

/** rhea's own PLAIN cuts a user or password that is not ASCII. */
function mechanismsOf({ user, password = '' }: MqTarget['secrets']): object {
  const [name, response] = user ? ['PLAIN', `\0${user}\0${password}`] : ['ANONYMOUS', 'anonymous'];
  const start = (answer: (error: undefined, data: Buffer) => void): void =>
    answer(undefined, Buffer.from(response));
  return { [name]: { start } };
}

/** One socket with one session, which is all that MQ allows. It never reconnects. */
export class AmqpConnection {
  readonly host: string;
  /** Set once it is lost or closed. */
  fault: Fault | undefined;
  /** The error with which the server closed it. */
  serverError: AmqpError | undefined;
  /** Called once if it fails, and never for `close`. */
  onLost: (fault: Fault) => void = () => undefined;
  /** Notified at whatever the server does. */
  readonly changed = new Notifier();

  readonly #seconds: number;
  readonly #socket: net.Socket;
  readonly #connection: rhea.Connection;
  readonly #session: rhea.Session;
  readonly #closed: Promise<void>;
  readonly #ticker: NodeJS.Timeout;
  readonly #detached = new WeakSet<Link>();
  #ticks = 0;
  #lastHeard = 0;
  #isOpen = false;

  /** Starts to connect. Throws a Fault if the TLS options cannot be used. */
  constructor(target: MqTarget, address: HostAndPort, { containerId, capacity = 0 }: ConnectionOptions) {
    const host = (this.host = nameOfHost(address));
    const seconds = (this.#seconds = target.settings.callTimeout);
    const socket = (this.#socket = socketTo(address, target.tls).setNoDelay(true));
    const connect = (_port: number, _host: string, _options: unknown, connected: () => void): net.Socket =>
      socket.once(target.tls ? 'secureConnect' : 'connect', connected);
    const options = {
      ...address,
      hostname: address.host,
      reconnect: false,
      // As the standard advises, half of the time that is really allowed.
      idle_time_out: seconds * 500,
      sasl_mechanisms: mechanismsOf(target.secrets),
      connection_details: () => ({ ...address, connect }),
    };
    const container = rhea.create_container({ id: containerId });
    const connection = (this.#connection = container.connect(options));
    const fail = (): void => this.lose(brokeProtocol(host));
    supervise(connection, socket, fail);
    container.on('error', fail).on('protocol_error', fail);
    container.on('disconnected', () => undefined);
    container.on('connection_close', ({ error }: rhea.EventContext) => this.#onClosed(error as AmqpError));
    container.on('session_close', () => this.#onClosed(this.#session.error as AmqpError | undefined));
    container.on('sender_close', ({ sender }: { sender: Link }) => this.#detached.add(sender));
    container.on('receiver_close', ({ receiver }: { receiver: Link }) => this.#detached.add(receiver));

    this.#session = connection.create_session(capacity + SPARE_CAPACITY);
    deliverBytes(this.#session);

    let nodeCode = 'closed';
    socket.on('error', (error: NodeJS.ErrnoException) => (nodeCode = error.code ?? nodeCode));
    socket.on('data', () => {
      this.#lastHeard = this.#ticks;
      this.changed.notify();
    });
    this.#closed = new Promise((resolve) => socket.once('close', () => resolve()));
    socket.once('close', () => {
      clearInterval(this.#ticker);
      this.lose(this.#isOpen ? closedByServer(host, undefined) : unreachable(host, nodeCode, !!target.tls));
    });
    this.#ticker = setInterval(() => this.#tick(), (seconds * 1000) / TICKS_PER_TIMEOUT);
  }

  /** Rejects with a Fault. */
  async open(): Promise<void> {
    await this.until(() => this.#connection.is_remote_open());
    this.#isOpen = true;
    this.#session.begin();
    await this.until(() => this.#session.is_remote_open());
  }

  /** Rejects with the connection's Fault. A server that leaves it waiting for the call timeout is given up. */
  async until(isDone: () => boolean): Promise<void> {
    const since = this.#ticks;
    while (!isDone()) {
      if (this.#ticks - since > TICKS_PER_TIMEOUT) this.lose(timedOut(this.host, this.#seconds));
      if (this.fault) throw this.fault;
      await this.changed.wait();
    }
  }

  openSender(options: rhea.SenderOptions): rhea.Sender {
    return this.#session.open_sender(options);
  }

  /** It has no credit, and accepts nothing by itself. */
  openReceiver(options: rhea.ReceiverOptions): rhea.Receiver {
    return this.#session.open_receiver({ ...options, credit_window: 0, autoaccept: false });
  }

  isDetached(link: Link): boolean {
    return this.#detached.has(link);
  }

  /** Resolves with the server's end of the link, or with undefined if it refuses. Rejects with a Fault. */
  async attached(link: Link): Promise<rhea.TerminusOptions | undefined> {
    const terminus = (): rhea.TerminusOptions | undefined => {
      const stated = (link.is_receiver() ? link.source : link.target) as rhea.TerminusOptions | null;
      return stated?.address ? stated : undefined;
    };
    await this.until(() => this.isDetached(link) || terminus() !== undefined);
    if (!this.isDetached(link)) return terminus();
    await this.detached(link);
    return undefined;
  }

  /** Resolves once the link's name can be used again. Rejects with a Fault. */
  async detached(link: Link): Promise<void> {
    await this.until(() => this.isDetached(link));
    // rhea forgets the link on a later tick.
    await setImmediate();
  }

  /** Stops or restarts reading, so that TCP slows the server. */
  setPaused(isPaused: boolean): void {
    if (isPaused && !this.fault) this.#socket.pause();
    else this.#socket.resume();
  }

  lose(fault: Fault): void {
    if (this.fault) return;
    this.fault = fault;
    this.#socket.destroy();
    this.changed.notify();
    this.onLost(fault);
  }

  /** Sends what is pending, and lets the server answer. No link is closed, as that would delete its subscription. */
  async close(): Promise<void> {
    if (!this.fault) {
      this.fault = closedByBridge();
      this.changed.notify();
      this.#socket.resume();
      if (this.#isOpen) this.#connection.close();
      else this.#socket.destroy();
    }
    const limit = setTimeout(() => this.#socket.destroy(), CLOSE_LIMIT_MS);
    await this.#closed;
    clearTimeout(limit);
  }

  #onClosed(error: AmqpError | undefined): void {
    this.serverError = error;
    this.lose(closedByServer(this.host, error));
    this.#socket.destroy();
  }

  /** Counts ticks and reads no clock, so time for which this process was blocked does not count against the server. */
  #tick(): void {
    this.#ticks++;
    if (this.#socket.isPaused()) this.#lastHeard = this.#ticks;
    if (this.#ticks - this.#lastHeard > TICKS_PER_TIMEOUT) this.lose(timedOut(this.host, this.#seconds));
    this.changed.notify();
  }
}
