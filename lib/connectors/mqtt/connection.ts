import { Duplex } from 'node:stream';
import { MqttClient, type IClientOptions } from 'mqtt';
import { generate, type IConnackPacket, type Packet } from 'mqtt-packet';
import type { Fault } from '../../common/errors';
import { WINDOW } from '../../engine/window';
import type { Qos } from '../../message/message';
import { closedByBridge } from '../broker/faults';
import { OversizedFrame } from '../broker/oversized';
import { BrokerSocket } from '../broker/socket';
import type { BrokerTarget } from '../broker/target';
import * as faults from './faults';
import { InflightPublishes, type OnAck } from './inflight';
import type { BrokerLimits } from './limits';
import { NagleWorkaround } from './nagle';
import { noticeOf } from './notice';
import {
  decodeAck,
  decodeOversized,
  decodePublish,
  encodeAcks,
  encodePublishHead,
  FIRST_REFUSAL,
  FrameReader,
  isOnlyPingResponses,
  PACKET,
  typeOf,
  type AckKind,
  type InboundPublish,
  type Publication,
  type PublishAck,
  type Version,
} from './packets';
import type { RivalWatch } from './rival';

const NEVER_EXPIRES = 0xffffffff;
/** A cap on session expiry of a year or more is treated as no cap. */
const NO_CAP_SECONDS = 365 * 86_400;
const DISCONNECT_MS = 1000;
/** A fixed header of five bytes, and the most that it can announce. */
const MAX_PACKET_BYTES = 5 + 268_435_455;

export interface Session {
  clientId: string;
  durable: boolean;
  /** The most unacknowledged messages that the broker may send, on MQTT 5. Default: the count of `WINDOW`. */
  receiveMaximum?: number;
  /** No host is known to have had this durable session, so one that does not answer is not waited for. */
  mayBeNew?: boolean;
  /** It keeps nothing in its session, so any host will do. */
  publishesOnly?: boolean;
  /** It carries the broker node's birth and will. */
  announces?: boolean;
  rivalWatch?: RivalWatch;
  /** The payload of an oversized message is left out, if the broker keeps that message. */
  skipsOversized?: boolean;
}

const receiveMaximumOf = ({ receiveMaximum }: Session): number => receiveMaximum ?? WINDOW.count;

function optionsOf(target: BrokerTarget, session: Session, version: Version): IClientOptions {
  const { clientId, durable } = session;
  const will = session.announces ? noticeOf(target.settings, 'will') : undefined;
  return {
    will: will && { topic: will.topic, payload: will.payload, qos: will.qos, retain: will.retain },
    clientId,
    protocolVersion: version,
    clean: !durable,
    keepalive: target.settings.keepAlive,
    username: target.user || undefined,
    password: target.password || undefined,
    properties: {
      receiveMaximum: receiveMaximumOf(session),
      sessionExpiryInterval: durable ? target.settings.sessionExpiry || NEVER_EXPIRES : 0,
    },
    reconnectPeriod: 0,
    resubscribe: false,
    // Longer than our own timeout, which gives the cause.
    connectTimeout: 2 * target.settings.keepAlive * 1000,
    // MQTT.js's debug log would show the password.
    log: () => undefined,
  };
}

function limitsOf(version: Version, properties: IConnackPacket['properties'] = {}): BrokerLimits {
  const { receiveMaximum, maximumQoS, maximumPacketSize, retainAvailable = true } = properties;
  return {
    version,
    // Zero is not allowed for either of these, and would stop everything.
    receiveMaximum: receiveMaximum || undefined,
    maximumPacketSize: maximumPacketSize || MAX_PACKET_BYTES,
    maximumQos: maximumQoS === 0 || maximumQoS === 1 ? maximumQoS : 2,
    retainAvailable,
    hasSubscriptionIds: version === 5 && properties.subscriptionIdentifiersAvailable !== false,
  };
}

/**
 * One MQTT connection, from CONNECT to its end. It acknowledges only when told to, and never reconnects.
 * When it ends, its pending promises are rejected with the Fault. MQTT.js connects and subscribes, and
 * sees no message. MQTT.js assigns its own packet ids, so a connection either subscribes or publishes.
 */
export class Connection {
  sessionPresent = false;
  /** How long the broker keeps a durable session without a connection, if it says that it has a limit. */
  sessionCapSeconds: number | undefined;
  isPaused = false;
  limits: BrokerLimits;
  keepAliveSeconds: number;
  /** Why it ended, once it has. */
  fault: Fault | undefined;
  /** Called when it ends other than by `close`. */
  onLost: ((fault: Fault) => void) | undefined;
  /** Published by `close`, since a broker sends no will after a DISCONNECT. */
  lastPublication: Publication | undefined;
  /** The host that it leads to. */
  readonly target: BrokerTarget;

  readonly #session: Session;
  readonly #socket: BrokerSocket;
  readonly #frames = new FrameReader((head) => this.#maySkip(head));
  /**
   * MQTT.js is given this in place of the socket, which it would resume when we have paused it, and close
   * with our last packets unsent. PINGREQ and DISCONNECT go through it too, to stay behind a SUBSCRIBE.
   */
  readonly #stream = new Duplex({
    read: () => undefined,
    writev: (writes, done) => {
      for (const { chunk } of writes) this.#socket.send(chunk as Buffer);
      done();
    },
  });
  readonly #client: MqttClient;
  #isConnected = false;
  #closing: Promise<void> | undefined;
  readonly #waiters = new Set<(fault: Fault) => void>();
  readonly #pings: (() => void)[] = [];
  readonly #inflightPublishes = new InflightPublishes((id) => this.#socket.send(encodeAcks('pubrel', [id])));
  readonly #nagleWorkaround = new NagleWorkaround(() => this.#sendPing());
  #onNextAck: (() => void) | undefined;
  #subscribing = 0;
  #published = 0;
  /** A resumed session delivers messages before `listen` is called. */
  readonly #beforeListen: InboundPublish[] = [];
  readonly #releasedBeforeListen: number[] = [];
  #onPublish = (inbound: InboundPublish): void => void this.#beforeListen.push(inbound);
  #onRelease = (packetId: number): void => void this.#releasedBeforeListen.push(packetId);

  static async open(
    target: BrokerTarget,
    session: Session,
    version: Version,
    signal: AbortSignal,
  ): Promise<Connection> {
    if (signal.aborted) throw closedByBridge();
    const connection = new Connection(target, session, version);
    await connection.unlessAborted(
      signal,
      connection.#wait((resolve) => connection.#client.once('connect', resolve)),
    );
    return connection;
  }

  private constructor(target: BrokerTarget, session: Session, version: Version) {
    this.target = target;
    this.#session = session;
    this.limits = limitsOf(version);
    this.keepAliveSeconds = target.settings.keepAlive;
    this.#socket = new BrokerSocket(target, {
      onData: (chunk) => this.#onData(chunk),
      onPingDue: () => this.#isConnected && this.#sendPing(),
      onTimeout: (fault) => this.fail(fault),
      // MQTT.js first works through what it has been given, which may say why the broker closed.
      onClosed: (error) => setImmediate(() => this.#onSocketClosed(error)),
    });
    this.#client = new MqttClient(() => this.#stream, optionsOf(target, session, version));
    // CONNECT has been written. MQTT.js must run no keep-alive timer, since it cannot know when we pause.
    this.#client.options.keepalive = 0;
    this.#client.on('packetreceive', (packet) => this.#observe(packet));
    this.#client.on('error', (error) => this.fail(faults.notMqtt(target, error)));
  }

  get receiveMaximum(): number {
    return receiveMaximumOf(this.#session);
  }

  /** See `BrokerSocket.written`. */
  written(): Promise<void> | undefined {
    return this.#socket.written();
  }

  /** How many publishes the broker has not yet acknowledged. */
  get inFlight(): number {
    return this.#inflightPublishes.count;
  }

  /** True if the broker may still have the packet id of an incomplete QoS 2 exchange. */
  get hasOpenQos2Exchange(): boolean {
    return this.#inflightPublishes.hasQos2;
  }

  listen(onPublish: (inbound: InboundPublish) => void): void {
    this.#onPublish = onPublish;
    this.#beforeListen.splice(0).forEach(onPublish);
  }

  /** `onRelease` is given the packet id of each PUBREL, and must see to its PUBCOMP. */
  listenForReleases(onRelease: (packetId: number) => void): void {
    this.#onRelease = onRelease;
    this.#releasedBeforeListen.splice(0).forEach(onRelease);
  }

  /** Stops or restarts reading. Keep-alives go on. */
  setPaused(isPaused: boolean): void {
    if (this.fault) return;
    this.isPaused = isPaused;
    this.#socket.setPaused(isPaused);
  }

  /** Resolves with the code of the SUBACK. */
  subscribe(filter: string, qos: Qos, retainHandling: number, subscriptionId?: number): Promise<number> {
    const properties = subscriptionId ? { subscriptionIdentifier: subscriptionId } : undefined;
    return this.#wait((resolve) => {
      this.#subscribing++;
      this.#client.subscribe(
        filter,
        { qos, rap: true, rh: retainHandling, properties },
        (error, _granted, suback) => {
          this.#subscribing--;
          const code = suback?.granted[0];
          if (typeof code === 'number') resolve(code);
          // MQTT.js fails its requests just before it reports the cause, so let that report come first.
          else queueMicrotask(() => this.fail(faults.notMqtt(this.target, error)));
        },
      );
    });
  }

  /** Resolves once there is no such subscription. Rejects with a Fault if the broker refuses. */
  async unsubscribe(filter: string): Promise<void> {
    const code = await this.#wait<number>((resolve) => {
      this.#subscribing++;
      this.#client.unsubscribe(filter, (error, unsuback) => {
        this.#subscribing--;
        // The UNSUBACK of MQTT 3.1.1 has no code.
        if (unsuback?.cmd === 'unsuback') resolve((unsuback.granted as number[] | undefined)?.[0] ?? 0);
        else queueMicrotask(() => this.fail(faults.notMqtt(this.target, error)));
      });
    });
    if (code >= FIRST_REFUSAL) throw faults.unsubscribeRefused(filter, code);
  }

  /** `onAck` is not called at QoS 0, which has no acknowledgement, nor once the connection has ended. Throws if it has. */
  publish(publication: Publication, onAck: OnAck): void {
    if (this.fault) throw this.fault;
    const { qos } = publication;
    this.#sendPublish(publication, qos > 0 ? this.#inflightPublishes.add(qos, onAck) : 0, false);
  }

  /** As `publish`, under the caller's packet id. At QoS 2 `onAck` is called for the PUBREC, and no PUBREL is sent. */
  publishAs(packetId: number, publication: Publication, isResent: boolean, onAck: OnAck): void {
    if (this.fault) throw this.fault;
    this.#inflightPublishes.expect(packetId, publication.qos === 2 ? PACKET.pubrec : PACKET.puback, onAck);
    this.#sendPublish(publication, packetId, isResent);
  }

  /** Sends the PUBRELs for `publishAs`. They are in flight until their PUBCOMPs. */
  release(packetIds: readonly number[]): void {
    for (const packetId of packetIds)
      this.#inflightPublishes.expect(packetId, PACKET.pubcomp, () => undefined);
    this.acknowledge(packetIds, 'pubrel');
  }

  /** Resolves when the broker next acknowledges a publish. One call at a time. */
  nextAck(): Promise<void> {
    return this.#wait((resolve) => (this.#onNextAck = resolve));
  }

  /** Sends them in one write. */
  acknowledge(packetIds: readonly number[], kind: AckKind = 'puback'): void {
    if (!this.fault && packetIds.length > 0) this.#socket.send(encodeAcks(kind, packetIds));
  }

  /** Resolves once the broker has read all that was written before. */
  ping(): Promise<void> {
    return this.#wait((resolve) => this.#sendPing(resolve));
  }

  /** Rejects when the connection ends. It never resolves. */
  ended(): Promise<never> {
    return this.#wait(() => undefined);
  }

  /** Resolves if the connection is still open after that time. */
  async waitWhileOpen(milliseconds: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await this.#wait((resolve) => (timer = setTimeout(resolve, milliseconds))).finally(() =>
      clearTimeout(timer),
    );
  }

  /** Waits for `work`, which must end when the connection does, and ends the connection if `signal` aborts first. */
  async unlessAborted(signal: AbortSignal, work: Promise<unknown>): Promise<void> {
    const abort = (): void => this.fail(closedByBridge());
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    await work.finally(() => signal.removeEventListener('abort', abort));
    if (this.fault) throw this.fault;
  }

  /** Ends the connection at once. */
  fail(cause: Fault): void {
    if (this.fault) return;
    const fault = (this.#isConnected ? this.#session.rivalWatch?.explain(cause) : undefined) ?? cause;
    this.#end(fault);
    this.#destroy();
    this.onLost?.(fault);
  }

  /** Disconnects after all that is written, waiting at most `limitMs` for the broker. Messages arrive until then. */
  close(limitMs = DISCONNECT_MS): Promise<void> {
    if (!this.fault) {
      if (this.lastPublication) this.publish(this.lastPublication, () => undefined);
      this.#end(closedByBridge());
      this.#stream.write(generate({ cmd: 'disconnect' }));
      this.#closing = this.#socket.closeGracefully(limitMs).then(() => this.#destroy());
    }
    return this.#closing ?? Promise.resolve();
  }

  #destroy(): void {
    this.#socket.destroy();
    this.#stream.destroy();
  }

  #end(fault: Fault): void {
    this.fault = fault;
    this.#nagleWorkaround.disarm();
    this.#waiters.forEach((reject) => reject(fault));
    this.#waiters.clear();
  }

  #sendPublish(publication: Publication, packetId: number, isResent: boolean): void {
    this.#socket.send(encodePublishHead(publication, this.limits.version, packetId, isResent));
    this.#socket.send(publication.payload);
    this.#published++;
    this.#nagleWorkaround.disarm();
  }

  #sendPing(onResponse?: () => void): void {
    const published = this.#published;
    this.#pings.push(() => {
      // Nagle's algorithm can delay later acknowledgements behind this PINGRESP, as behind any other packet.
      if (this.#published > published && this.inFlight > 0) this.#nagleWorkaround.arm();
      onResponse?.();
    });
    this.#stream.write(generate({ cmd: 'pingreq' }));
  }

  #wait<T>(start: (resolve: (value: T) => void) => unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.fault) return reject(this.fault);
      this.#waiters.add(reject);
      start((value) => {
        this.#waiters.delete(reject);
        resolve(value);
      });
    });
  }

  /** Sees each packet before MQTT.js acts on it. */
  #observe(packet: Packet): void {
    if (this.fault) return;
    if (packet.cmd === 'connack') this.#onConnack(packet);
    else if (packet.cmd === 'pingresp') this.#pings.shift()?.();
    else if (packet.cmd === 'disconnect') this.fail(faults.disconnected(this.target, packet.reasonCode ?? 0));
  }

  #onConnack(connack: IConnackPacket): void {
    const code = connack.reasonCode ?? connack.returnCode ?? 0;
    if (code !== 0) return this.fail(faults.connectRefused(this.target, code));
    this.#isConnected = true;
    this.sessionPresent = connack.sessionPresent;
    const expiry = connack.properties?.sessionExpiryInterval ?? NEVER_EXPIRES;
    if (this.#session.durable && expiry < NO_CAP_SECONDS) this.sessionCapSeconds = expiry;
    this.limits = limitsOf(this.limits.version, connack.properties);
    if (this.target.settings.maxQos === '1' && this.limits.maximumQos === 2) this.limits.maximumQos = 1;
    this.keepAliveSeconds = Math.min(this.keepAliveSeconds, connack.properties?.serverKeepAlive || Infinity);
    this.#socket.startKeepAlive(this.keepAliveSeconds);
  }

  #onData(chunk: Buffer): void {
    // A broker that answers pings and nothing else must not keep a request waiting for ever.
    if (this.inFlight + this.#subscribing === 0 || !isOnlyPingResponses(chunk)) this.#socket.resetTimeout();
    try {
      for (const frame of this.#frames.read(chunk)) {
        if (this.#stream.destroyed) return;
        if (frame instanceof OversizedFrame) this.#onPublish(decodeOversized(frame, this.limits.version));
        else this.#onFrame(frame);
      }
    } catch (error) {
      this.fail(faults.notMqtt(this.target, error));
    }
  }

  #maySkip(head: Buffer): boolean {
    const { skipsOversized = false, durable } = this.#session;
    return skipsOversized && durable && decodePublish(head, this.limits.version).packetId !== undefined;
  }

  #onFrame(frame: Buffer): void {
    const type = typeOf(frame);
    if (type === PACKET.publish) this.#onPublish(decodePublish(frame, this.limits.version));
    else if (this.fault) return;
    else if (type === PACKET.puback || type === PACKET.pubrec || type === PACKET.pubcomp)
      this.#onPublishAck(decodeAck(frame));
    else if (type === PACKET.pubrel) this.#onRelease(decodeAck(frame).packetId);
    else this.#stream.push(frame);
  }

  #onSocketClosed(error: Error | undefined): void {
    const stage = this.#isConnected ? 'connected' : this.#socket.isEstablished ? 'handshake' : 'connecting';
    this.fail(faults.connectionLost(this.target, stage, error));
  }

  #onPublishAck(ack: PublishAck): void {
    const isAnswered = this.#inflightPublishes.acknowledge(ack);
    if (isAnswered || this.inFlight === 0) this.#nagleWorkaround.disarm();
    else if (this.#onNextAck) this.#nagleWorkaround.arm();
    this.#onNextAck?.();
    this.#onNextAck = undefined;
  }
}
