import { MqttClient, type IClientOptions } from 'mqtt';
import { generate, type IConnackPacket, type IPublishPacket, type Packet } from 'mqtt-packet';
import type { BrokerTarget } from '../target';
import { Watchdog } from '../watchdog';
import * as faults from './faults';
import { LinkFault } from './faults';
import { arrivalOf, limitsOf, publishOptionsOf, type Arrival } from './packets';
import type { BrokerLimits, Publication, Version } from './publication';
import { Wire } from './wire';

export const RECEIVE_MAXIMUM = 1000;
const NO_SUBSCRIBERS = 0x10;
const NEVER_EXPIRES = 0xffffffff;
const FAREWELL_MS = 1000;
/** Given this by `handleMessage`, MQTT.js sends no PUBACK and reads on. A test pins that. */
const WITHHELD = new Error('the acknowledgement is withheld');

export interface Session {
  clientId: string;
  durable: boolean;
}

function optionsOf(target: BrokerTarget, { clientId, durable }: Session, version: Version): IClientOptions {
  return {
    clientId,
    protocolVersion: version,
    clean: !durable,
    keepalive: target.settings.keepAlive,
    username: target.user || undefined,
    password: target.password || undefined,
    properties: { receiveMaximum: RECEIVE_MAXIMUM, sessionExpiryInterval: durable ? NEVER_EXPIRES : 0 },
    reconnectPeriod: 0,
    resubscribe: false,
    // Our watchdog ends the wait first, and says why.
    connectTimeout: 2 * target.settings.keepAlive * 1000,
    // Its debug log would show the password.
    log: () => undefined,
  };
}

/**
 * One MQTT connection, from CONNECT to its end. It acknowledges nothing unasked and never reconnects.
 * Every promise of it is rejected with the LinkFault that ends it.
 */
export class Link {
  sessionPresent = false;
  limits: BrokerLimits;
  keepAliveSeconds: number;
  /** How many QoS 1 messages the broker says that it had no subscriber for. Only MQTT 5 can say so. */
  unheard = 0;
  /** Why it ended, once it has. */
  fault: LinkFault | undefined;
  /** Called when it ends other than by `close`. */
  onLost: ((fault: LinkFault) => void) | undefined;

  private readonly wire: Wire;
  private readonly client: MqttClient;
  private watchdog: Watchdog;
  private connected = false;
  private closing: Promise<void> | undefined;
  private readonly waiters = new Set<(fault: LinkFault) => void>();
  private readonly pings: (() => void)[] = [];
  private answersOwed = 0;
  /** A resumed session delivers before anyone can listen. */
  private readonly early: Arrival[] = [];
  private onArrival = (arrival: Arrival): void => void this.early.push(arrival);

  static async open(
    target: BrokerTarget,
    session: Session,
    version: Version,
    signal: AbortSignal,
  ): Promise<Link> {
    if (signal.aborted) throw faults.closedByUs();
    const link = new Link(target, session, version);
    await link.unlessAborted(
      signal,
      link.wait<undefined>((resolve) => link.client.once('connect', () => resolve(undefined))),
    );
    return link;
  }

  private constructor(
    private readonly target: BrokerTarget,
    session: Session,
    version: Version,
  ) {
    this.limits = limitsOf(version, {});
    this.keepAliveSeconds = target.settings.keepAlive;
    const wire = (this.wire = this.openWire());
    this.watchdog = this.startWatchdog();
    this.client = new MqttClient(() => wire, optionsOf(target, session, version));
    // CONNECT is written. From here MQTT.js must keep no time, since it cannot know when we pause.
    this.client.options.keepalive = 0;
    this.client.on('packetreceive', (packet) => this.observe(packet));
    this.client.on('error', (error) => this.fail(faults.garbled(target, error)));
    this.client.handleMessage = (packet, done) => {
      this.receive(packet);
      done(WITHHELD);
    };
  }

  listen(onArrival: (arrival: Arrival) => void): void {
    this.onArrival = onArrival;
    this.early.splice(0).forEach(onArrival);
  }

  /** Stops or restarts reading. Keep-alives go on. */
  hold(held: boolean): void {
    if (this.fault) return;
    this.watchdog.deaf = held;
    this.wire.hold(held);
  }

  /** Resolves with the code of the SUBACK. */
  subscribe(filter: string, qos: 0 | 1, retainHandling: number): Promise<number> {
    return this.ask((resolve) => {
      this.client.subscribe(filter, { qos, rap: true, rh: retainHandling }, (error, _granted, answer) => {
        const code = answer?.granted[0];
        if (typeof code === 'number') resolve(code);
        else this.abandoned(error);
      });
    });
  }

  /** Resolves with the reason code if the broker refuses. QoS 0 has no answer, and resolves at once. */
  publish(publication: Publication): Promise<number | undefined> {
    return this.ask((resolve) => {
      const { topic, payload, qos } = publication;
      const options = publishOptionsOf(publication);
      if (qos === 0) {
        this.client.publish(topic, payload, options);
        resolve(undefined);
        return;
      }
      this.client.publish(topic, payload, options, (error) => {
        if (!error) resolve(undefined);
        else if ('code' in error && typeof error.code === 'number') resolve(error.code);
        else this.abandoned(error);
      });
    });
  }

  /** Sends PUBACKs in one write. */
  acknowledge(packetIds: number[]): void {
    if (this.fault || packetIds.length === 0) return;
    this.wire.write(Buffer.concat(packetIds.map((messageId) => generate({ cmd: 'puback', messageId }))));
  }

  /** Resolves once the broker has read all that was written before. */
  ping(): Promise<undefined> {
    return this.wait((resolve) => this.sendPing(() => resolve(undefined)));
  }

  /** Resolves if the connection lasts so long. */
  async survive(milliseconds: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await this.wait((resolve) => (timer = setTimeout(resolve, milliseconds))).finally(() =>
      clearTimeout(timer),
    );
  }

  /** Waits for `work`, which must end when the link does, and ends the link if `signal` aborts first. */
  async unlessAborted(signal: AbortSignal, work: Promise<unknown>): Promise<void> {
    const abort = (): void => this.fail(faults.closedByUs());
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    await work.finally(() => signal.removeEventListener('abort', abort));
    if (this.fault) throw this.fault;
  }

  /** Ends it at once. */
  fail(fault: LinkFault): void {
    if (this.fault) return;
    this.end(fault);
    this.wire.cut();
    this.onLost?.(fault);
  }

  /** Disconnects after all that is written, waiting at most `limitMs` for the broker to take it. */
  close(limitMs = FAREWELL_MS): Promise<void> {
    if (!this.fault) {
      this.end(faults.closedByUs());
      this.closing = this.wire.hangUp(generate({ cmd: 'disconnect' }), limitMs);
    }
    return this.closing ?? Promise.resolve();
  }

  /** MQTT.js fails its requests just before it says why, so that is given the chance to come first. */
  private abandoned(error: unknown): void {
    queueMicrotask(() => this.fail(faults.garbled(this.target, error)));
  }

  private end(fault: LinkFault): void {
    this.fault = fault;
    this.watchdog.stop();
    this.waiters.forEach((reject) => reject(fault));
    this.waiters.clear();
  }

  private openWire(): Wire {
    try {
      const wire: Wire = new Wire(this.target, {
        // A broker that answers pings and nothing else must not keep a request waiting for ever.
        onActivity: (onlyPingResponses) => {
          if (!onlyPingResponses || this.answersOwed === 0) this.watchdog.heard();
        },
        onGarbled: (error) => this.fail(faults.garbled(this.target, error)),
        onClosed: (error) => {
          const stage = this.connected ? 'connected' : wire.established ? 'greeting' : 'dialling';
          this.fail(faults.socketClosed(this.target, stage, error));
        },
      });
      return wire;
    } catch (error) {
      throw faults.unusableTls(error);
    }
  }

  private startWatchdog(): Watchdog {
    return new Watchdog(this.keepAliveSeconds, {
      ping: () => this.connected && this.sendPing(() => undefined),
      giveUp: () => this.fail(faults.silent(this.target, this.keepAliveSeconds)),
    });
  }

  private sendPing(onAnswer: () => void): void {
    this.pings.push(onAnswer);
    this.wire.write(generate({ cmd: 'pingreq' }));
  }

  private wait<T>(start: (resolve: (value: T) => void) => unknown): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.fault) {
        reject(this.fault);
        return;
      }
      this.waiters.add(reject);
      start((value) => {
        this.waiters.delete(reject);
        resolve(value);
      });
    });
  }

  /** Waits for an answer that the broker has one keep-alive to give. */
  private ask<T>(start: (resolve: (value: T) => void) => void): Promise<T> {
    return this.wait((resolve) => {
      this.answersOwed++;
      start((value) => {
        this.answersOwed--;
        resolve(value);
      });
    });
  }

  /** Sees each packet before MQTT.js acts on it. */
  private observe(packet: Packet): void {
    if (this.fault) return;
    if (packet.cmd === 'connack') this.greeted(packet);
    else if (packet.cmd === 'puback' && packet.reasonCode === NO_SUBSCRIBERS) this.unheard++;
    else if (packet.cmd === 'pingresp') this.pings.shift()?.();
    else if (packet.cmd === 'disconnect') this.fail(faults.disconnected(this.target, packet.reasonCode ?? 0));
    // MQTT.js would take it off the broker's hands at once.
    else if (packet.cmd === 'publish' && packet.qos === 2) this.fail(faults.foreignSession());
  }

  private greeted(connack: IConnackPacket): void {
    const code = connack.reasonCode ?? connack.returnCode ?? 0;
    if (code !== 0) {
      this.fail(faults.connectRefused(this.target, code));
      return;
    }
    this.connected = true;
    this.sessionPresent = connack.sessionPresent;
    this.limits = limitsOf(this.limits.version, connack);
    this.keepAliveSeconds = Math.min(this.keepAliveSeconds, connack.properties?.serverKeepAlive || Infinity);
    this.watchdog.stop();
    this.watchdog = this.startWatchdog();
  }

  private receive(packet: IPublishPacket): void {
    const frame = this.wire.publishFrames.shift();
    if (this.fault || !frame) return;
    try {
      this.onArrival(arrivalOf(packet, frame));
    } catch (error) {
      this.fail(faults.garbled(this.target, error));
    }
  }
}
