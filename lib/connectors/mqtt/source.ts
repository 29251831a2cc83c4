import { Fault, faultOf } from '../../common/errors';
import { MAX_MESSAGE_BYTES, MIB } from '../../common/sizes';
import type { Amount, Received, Source, SourceContext } from '../../engine/source';
import type { Message } from '../../message/message';
import { DeadLetterSender } from '../broker/dead-letters';
import { closedByBridge } from '../broker/faults';
import { tooLong } from '../broker/oversized';
import { BrokerSource, reaches, type InboxEntry, type PendingAck } from '../broker/source';
import { sideClientId, type BrokerTarget } from '../broker/target';
import { filterMatches, flawOfFilter } from '../broker/topic';
import { dropCounterOf, type Dial } from './backlog-limits';
import type { Connection } from './connection';
import { messageOf } from './convert';
import { deadLetterJob } from './dead-letters';
import { Dialer } from './dialer';
import { restored } from './escaping';
import { Gaps, isProbe, OverflowWatch } from './overflow';
import type { InboundPublish, Publication } from './packets';
import { PoisonDetector } from './poison-detector';
import { Receipts } from './receipts';
import { RivalWatch } from './rival';
import { Publisher, type Job } from './sink';
import { Subscription, type SubscriptionSpec } from './subscription';

/** Reading pauses at this many unread persistent messages. Those in flight do not count. */
export const PAUSE_AT: Amount = { count: 2000, bytes: 8 * MIB };
/** The lower count for a broker that exceeds our Receive Maximum. Buffered messages slow each garbage collection. */
const PAUSE_EARLY_AT = 100;
/** Reading also pauses at this many pending PUBACKs. It takes a stuck message and a broker that exceeds our Receive Maximum. */
const MAX_PENDING_ACKS = 16_384;
/** Unread QoS 0 messages beyond which they are saved or, failing that, new ones are dropped. */
export const DROP_AT: Amount = { count: 10_000, bytes: 16 * MIB };
/** Saving a full inbox is costly, so after a failure messages are dropped for this long without another try. */
const SAVE_RETRY_MS = 1000;
/** How long a broker is given at close to read the last acknowledgements. */
const CLOSE_LIMIT_MS = 4000;

class PendingPuback implements PendingAck {
  done = false;

  /** At QoS 2 the acknowledgement is a PUBREC. */
  constructor(
    readonly packetId: number,
    readonly kind: 'puback' | 'pubrec',
  ) {}
}

function pendingAckOf({ packetId, publication }: InboundPublish): PendingPuback | undefined {
  return packetId === undefined
    ? undefined
    : new PendingPuback(packetId, publication.qos === 2 ? 'pubrec' : 'puback');
}

export class MqttEntry implements InboxEntry {
  readonly publication: Publication;
  readonly message: Message;
  readonly size: number;
  readonly redelivered: boolean;
  readonly isDroppable: boolean;
  readonly mayRepeat: boolean;
  readonly subscriptionId: number | undefined;
  readonly isBodySkipped: boolean;
  readonly unreadable: Fault | undefined;
  isFromBefore = false;
  movedTo: string | undefined;

  constructor(
    inbound: InboundPublish,
    readonly pendingAck: PendingPuback | undefined,
    readonly isOnlyCopy: boolean,
    public owner: Source | undefined,
  ) {
    this.publication = restored(inbound.publication);
    this.message = messageOf(this.publication);
    this.size = inbound.size;
    this.redelivered = inbound.duplicate;
    this.isDroppable = !this.message.persistent;
    this.mayRepeat = inbound.publication.qos < 2;
    this.subscriptionId = inbound.subscriptionId;
    this.isBodySkipped = inbound.isBodySkipped;
    const isTooLong = this.isBodySkipped || this.publication.payload.length > MAX_MESSAGE_BYTES;
    this.unreadable = isTooLong ? tooLong(this.size, this.isBodySkipped) : undefined;
  }
}

export class MqttSource extends BrokerSource<MqttEntry, PendingPuback, Job> {
  readonly #connection: Connection;
  readonly #spec: SubscriptionSpec;
  readonly #subscription: Subscription;
  readonly #receipts: Receipts;
  readonly #overflow: OverflowWatch | undefined;
  /** Unacknowledged retained messages that the session would not deliver again. */
  #unackedRetained = 0;
  #dropped = 0;
  #nextSaveAt = 0;
  #isPaused = false;
  #hasStoppedReading = false;
  #isRepeat: ((entry: MqttEntry) => boolean) | undefined;
  #onPause: (() => void) | undefined;

  constructor(
    connection: Connection,
    subscription: Subscription,
    deadLetters: DeadLetterSender<Job>,
    context: SourceContext,
    gaps: Gaps,
  ) {
    super(connection, deadLetters, context);
    this.#connection = connection;
    this.#spec = subscription.spec;
    this.#subscription = subscription;
    this.resumed = connection.sessionPresent;
    this.#receipts = new Receipts(
      (this.#spec.qos === 2 ? connection.limits.receiveMaximum : undefined) ?? Infinity,
    );
    const { onBacklogLoss: report } = context;
    this.#overflow =
      report && new OverflowWatch(connection, this.#spec.filter, this.pendingAcks, gaps, report);
  }

  /** `dial` opens a connection for the broker's statistics. */
  async start(dial: Dial): Promise<this> {
    const connection = this.#connection;
    const subscribed = this.#subscription.start(connection, this.context);
    connection.listen((inbound) => this.#receive(inbound));
    if (!this.#spec.exactlyOnce) this.listenForReleases((id) => this.completeReleases([id]));
    await this.#awaitSubscription(subscribed);
    this.watchForLoss();
    this.#overflow?.start(dial);
    return this;
  }

  /** For a spec with `exactlyOnce`. A failure also ends the connection. */
  subscribe(subscriptionId?: number): Promise<void> {
    return this.#awaitSubscription(this.#subscription.renew(this.#connection, this.context, subscriptionId));
  }

  acknowledge(received: Received): void {
    const entry = this.unacknowledged(received);
    if (!entry) return;
    entry.owner = undefined;
    if (this.#subscription.needsNewSubscription(entry.publication)) this.#unackedRetained--;
    if (entry.pendingAck) this.complete(entry.pendingAck);
  }

  /** From now on, and for those that are unread, a message that `isRepeat` is acknowledged and never read. */
  skipRepeats(isRepeat: (entry: MqttEntry) => boolean): void {
    this.#isRepeat = isRepeat;
    for (const entry of this.inbox.takeWhere(isRepeat)) this.acknowledge(entry);
    this.updateFlowControl();
  }

  /** `onRelease` is given the packet id of each PUBREL, and must see to `completeReleases`. */
  listenForReleases(onRelease: (packetId: number) => void): void {
    this.#connection.listenForReleases((packetId) => {
      this.#receipts.onRelease(packetId);
      onRelease(packetId);
    });
  }

  /** Sends PUBCOMPs. */
  completeReleases(packetIds: readonly number[]): void {
    this.#connection.acknowledge(packetIds, 'pubcomp');
    this.#connection.acknowledge(this.#receipts.onComplete(packetIds), 'pubrec');
  }

  /** Leaves new messages with the broker, so that its other packets can still be read. */
  stopReading(): void {
    this.beginClose();
    this.#connection.setPaused(false);
  }

  ping(): Promise<void> {
    return this.#connection.ping();
  }

  unsubscribe(): Promise<void> {
    return this.#connection.unsubscribe(this.#spec.filter);
  }

  protected get mayDiscardDeadLetters(): boolean {
    // At QoS 2 Mosquitto answers before it looks for subscribers.
    return this.#connection.limits.version < 5 || this.#spec.qos === 2;
  }

  protected deadLetterOf({ publication }: MqttEntry, topic: string, why: Fault): Job {
    return deadLetterJob(publication, this.#spec.filter, topic, why);
  }

  protected sendAcks(acks: PendingPuback[]): void {
    this.#send(acks);
    this.updateFlowControl();
  }

  protected updateFlowControl(): void {
    const { kept } = this.inbox;
    const unacknowledged = this.pendingAcks.length;
    const isFull =
      reaches(kept, PAUSE_AT) ||
      (unacknowledged > this.#connection.receiveMaximum && kept.count >= PAUSE_EARLY_AT) ||
      unacknowledged >= MAX_PENDING_ACKS;
    if (isFull === this.#isPaused || this.#hasStoppedReading) return;
    this.#isPaused = isFull;
    this.#connection.setPaused(isFull);
    if (isFull) this.#onPause?.();
  }

  /**
   * Sends every PUBACK that is done, also out of order. MQTT-4.6.0-2 forbids that, but those messages would
   * otherwise come again. A broker that objects can only close, and repeat the same ones.
   * From here on only what would be lost is received.
   */
  protected beginClose(): void {
    // A broker that exceeds our Receive Maximum can reuse an id, and would apply its PUBACK to the older message.
    const undone = new Set<number>();
    const last: PendingPuback[] = [];
    for (const ack of this.pendingAcks.splice(0)) {
      if (!ack.done) undone.add(ack.packetId);
      else if (!undone.has(ack.packetId)) last.push(ack);
    }
    this.#send(last);
    this.#hasStoppedReading = true;
    this.#connection.listen((inbound) => {
      const pendingAck = pendingAckOf(inbound);
      if (pendingAck && this.#isRepeat?.(new MqttEntry(inbound, pendingAck, false, undefined)))
        this.#send([pendingAck]);
      else if ((!pendingAck || !this.#spec.durable) && this.#subscription.accepts(inbound))
        this.#accept(new MqttEntry(inbound, undefined, true, this));
    });
  }

  protected disconnect(): Promise<void> {
    return this.#connection.close(Math.min(CLOSE_LIMIT_MS, this.#connection.keepAliveSeconds * 1000));
  }

  protected override async stopMonitoring(): Promise<void> {
    await this.#overflow?.stop();
  }

  protected override releaseInbox(): void {
    if (this.#unackedRetained > 0) this.#subscription.noteRetainedMissed();
    super.releaseInbox();
  }

  /** The SUBACK may be behind more messages than the inbox takes. Those prove the subscription just as well. */
  #awaitSubscription(subscribed: Promise<void>): Promise<void> {
    const filled = new Promise<void>((resolve) => (this.#isPaused ? resolve() : (this.#onPause = resolve)));
    return this.#connection.unlessAborted(this.context.signal, Promise.race([subscribed, filled]));
  }

  #receive(inbound: InboundPublish): void {
    const { packetId, duplicate } = inbound;
    // A 3.1.1 broker may resend a message that we have not yet acknowledged. A second PUBACK could
    // acknowledge the next message with that id.
    if (duplicate && this.#isPending(packetId)) return;
    const pendingAck = pendingAckOf(inbound);
    if (pendingAck) this.pendingAcks.push(pendingAck);
    this.#overflow?.observe(inbound);
    if (!isProbe(inbound, this.#spec.filter) && this.#subscription.accepts(inbound))
      this.#accept(new MqttEntry(inbound, pendingAck, !pendingAck || !this.#spec.durable, this));
    else if (pendingAck) this.complete(pendingAck);
    this.updateFlowControl();
  }

  /** MQTT asks for an order only among acknowledgements of one kind. */
  #send(acks: readonly PendingPuback[]): void {
    const packetIds = { puback: [] as number[], pubrec: [] as number[] };
    for (const { kind, packetId } of acks) packetIds[kind].push(packetId);
    this.#connection.acknowledge(packetIds.puback);
    this.#connection.acknowledge(this.#receipts.add(packetIds.pubrec), 'pubrec');
  }

  /** Called only for a redelivered message, so a search costs less than an index. */
  #isPending(packetId: number | undefined): boolean {
    return this.pendingAcks.some((pendingAck) => pendingAck.packetId === packetId);
  }

  #accept(entry: MqttEntry): void {
    const { publication } = entry;
    if (this.#isRepeat?.(entry)) return this.acknowledge(entry);
    // On MQTT 5 a live message keeps its retain flag too.
    entry.isFromBefore = publication.retain && this.#connection.limits.version < 5;
    if (entry.isDroppable && reaches(this.inbox.droppable, DROP_AT) && !this.#saveInbox())
      return this.#countDrop();
    this.enqueue(entry);
    if (this.#subscription.needsNewSubscription(publication)) this.#unackedRetained++;
    if (this.context.onStray && !filterMatches(this.#spec.filter, publication.topic)) this.context.onStray();
  }

  /** QoS 1 messages are saved too, or they would wait behind the saved ones for as long as QoS 0 messages flood in.
   * Those that an exactly-once source got at QoS 2 are not, since saved messages can repeat. */
  #saveInbox(): boolean {
    if (performance.now() < this.#nextSaveAt) return false;
    const maySave = ({ mayRepeat, isBodySkipped }: MqttEntry): boolean =>
      !isBodySkipped && (mayRepeat || !this.#spec.exactlyOnce);
    if (!this.context.saveUnread?.(this.inbox.all.filter(maySave), 'full')) {
      this.#nextSaveAt = performance.now() + SAVE_RETRY_MS;
      return false;
    }
    for (const entry of this.inbox.takeWhere(maySave)) this.acknowledge(entry);
    return true;
  }

  #countDrop(): void {
    if (this.#dropped++ > 0) return;
    queueMicrotask(() => {
      const count = this.#dropped;
      this.#dropped = 0;
      this.context.onDropped(count);
    });
  }
}

/** Reads one topic filter. Reopen with the same function: it remembers the MQTT version and any missed retained messages.
 * `onConnected` is called before it subscribes. */
export function mqttSource(
  target: BrokerTarget,
  options: SubscriptionSpec & { clientId: string },
): (context: SourceContext, onConnected?: (connection: Connection) => void) => Promise<MqttSource> {
  const dialer = new Dialer(target);
  const subscription = new Subscription(options);
  const poisonDetector = new PoisonDetector();
  const rivalWatch = new RivalWatch(options.clientId);
  const gaps = new Gaps(dropCounterOf(target));
  const dialForStatistics: Dial = (signal) =>
    dialer.dial({ clientId: sideClientId(options.clientId, 'sys'), durable: false }, signal);
  return async (context, onConnected) => {
    const flaw = flawOfFilter(options.filter);
    if (flaw) throw new Fault('config', 'SOURCE_INVALID', `the source topic ${flaw}`, 'Correct it.');
    const mayBeNew = !context.established || context.purpose === 'stand-in';
    const skipsOversized = context.hasDeadLetter === false;
    const session = { ...options, receiveMaximum: context.maxInFlight, mayBeNew, rivalWatch, skipsOversized };
    const connection = await dialer.dial(session, context.signal);
    const deadLetters = new DeadLetterSender(options.clientId, (clientId, signal) =>
      Publisher.open({ dialer, clientId, poisonDetector, signal }),
    );
    try {
      onConnected?.(connection);
      return await new MqttSource(connection, subscription, deadLetters, context, gaps).start(
        dialForStatistics,
      );
    } catch (error) {
      connection.fail(closedByBridge());
      throw faultOf(error);
    }
  };
}

/** Removes a durable session with its subscription and backlog, if there is one. Rejects with a Fault. */
export async function removeMqttSession(
  target: BrokerTarget,
  clientId: string,
  signal: AbortSignal,
): Promise<void> {
  await new Dialer(target).removeSession(clientId, signal);
}
