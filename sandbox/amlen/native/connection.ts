import {
  ITEM_TYPE,
  MalformedError,
  RC,
  type Frame,
  type FrameParts,
} from '../../../lib/connectors/amlen/codec';
import type { Address } from '../../../lib/message/message';
import { nanosecondsNow } from '../message';
import type { AmlenState } from '../state';
import { Consumer, type ConsumerSource } from './consumer';
import type { Conversion } from './convert';
import { refuseIf } from './refusal';
import { Session, type DeliveryConnection } from './session';
import type { Subscriptions } from './subscriptions';
import type { Transport } from './transport';

/** What all native connections share. */
export interface Server {
  state: AmlenState;
  subscriptions: Subscriptions;
  hasMqttClient(clientId: string): boolean;
}

/** A producer or a consumer. They are numbered together. */
interface Item {
  session: Session;
  destination?: Address;
  consumer?: Consumer;
}

/** Counted over the connection's lifetime, closed ones included. */
const MAX_CONSUMERS = 1000;

function lowestFreeId(taken: ReadonlyMap<number, unknown>): number {
  let id = 1;
  while (taken.has(id)) id++;
  return id;
}

function found<Value>(value: Value | undefined): Value {
  if (value === undefined) throw new MalformedError('an unknown item');
  return value;
}

/** One native client, with its sessions, producers and consumers. */
export class Connection implements DeliveryConnection {
  /** Sent in the reply to hello. The client masks its password with it. */
  readonly createdAt = nanosecondsNow();
  isGreeted = false;
  /** Blank unless connected. */
  clientId = '';
  conversion: Conversion = 'auto';
  #isStarted = false;
  #consumersMade = 0;
  readonly #sessions = new Map<number, Session>();
  readonly #items = new Map<number, Item>();

  constructor(
    readonly server: Server,
    readonly transport: Transport,
  ) {
    transport.socket.on('drain', () => this.#wake()).on('close', () => this.disconnect());
  }

  get isReady(): boolean {
    return this.#isStarted && this.transport.isOpen && !this.transport.socket.writableNeedDrain;
  }

  write(frame: FrameParts): void {
    this.transport.write(frame);
  }

  /** Unlike MQTT, a second client with the same id is refused. */
  connect(clientId: string, user: string, password: string): void {
    const { state } = this.server;
    refuseIf(this.clientId !== '', RC.notValidNow);
    refuseIf(clientId === '', RC.clientIdMissing);
    refuseIf(clientId.startsWith('__'), RC.clientIdInUse);
    refuseIf(!state.admits(user, password), RC.notAuthenticated);
    refuseIf(state.nativeClientIds.has(clientId), RC.clientIdInUse);
    refuseIf(this.server.hasMqttClient(clientId), RC.clientIdOwnedByMqtt);
    state.nativeClientIds.add(clientId);
    this.clientId = clientId;
  }

  start(): void {
    this.#isStarted = true;
    this.#wake();
  }

  disconnect(): void {
    for (const session of this.#sessions.values()) this.closeSession(session, true);
    this.server.state.branches.abandon(this);
    this.server.state.nativeClientIds.delete(this.clientId);
    this.clientId = '';
  }

  createSession(isTransacted: boolean): number {
    const id = lowestFreeId(this.#sessions);
    this.#sessions.set(id, new Session(id, isTransacted, this));
    return id;
  }

  closeSession(session: Session, isAbrupt = false): void {
    this.server.state.branches.abandon(session);
    session.close(isAbrupt);
    this.#sessions.delete(session.id);
    for (const [id, item] of this.#items) if (item.session === session) this.#items.delete(id);
  }

  createProducer(session: Session, destination: Address): number {
    const id = lowestFreeId(this.#items);
    this.#items.set(id, { session, destination });
    return id;
  }

  createConsumer(session: Session, cache: number, openSource: () => ConsumerSource): number {
    refuseIf(this.#consumersMade === MAX_CONSUMERS, RC.tooManyConsumers);
    const consumer = new Consumer(lowestFreeId(this.#items), openSource(), session, cache);
    this.#consumersMade++;
    session.consumers.add(consumer);
    this.#items.set(consumer.id, { session, consumer });
    return consumer.id;
  }

  closeItem(id: number): void {
    const { session, consumer } = found(this.#items.get(id));
    this.#items.delete(id);
    if (!consumer) return;
    session.closeConsumer(consumer);
    // The id stays taken, as an ack list can still name it.
    this.#items.set(id, { session });
  }

  // An unknown id ends the connection without a reply, as a malformed frame does.

  sessionOf({ itemType, item }: Frame): Session {
    return found(itemType === ITEM_TYPE.session ? this.#sessions.get(item) : this.#items.get(item)?.session);
  }

  consumerOf({ item }: Frame): Consumer {
    return found(this.#items.get(item)?.consumer);
  }

  destinationOf({ item }: Frame): Address {
    return found(this.#items.get(item)?.destination);
  }

  #wake(): void {
    for (const { consumer } of this.#items.values()) consumer?.source.backlog.wake();
  }
}
