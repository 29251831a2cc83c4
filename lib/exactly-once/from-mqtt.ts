// An exactly-once source over MQTT. The state holds the packet ids of what is committed.
import { randomInt } from 'node:crypto';
import { Notifier } from '../common/concurrency';
import { Fault, faultOf } from '../common/errors';
import type { BrokerTarget } from '../connectors/broker/target';
import type { Connection } from '../connectors/mqtt/connection';
import { NO_QOS_2 } from '../connectors/mqtt/faults';
import { MAX_SUBSCRIPTION_ID } from '../connectors/mqtt/packets';
import { Job } from '../connectors/mqtt/sink';
import { mqttSource, type MqttSource } from '../connectors/mqtt/source';
import type { Received, SourceContext } from '../engine/source';
import type { DeadLetter, Refusals, Transaction, TransactionalSource } from '../engine/transaction';
import { StateCoordinator } from './coordinator';
import { DestinationSide, openOrCloseSides, type MqDestination } from './destination-side';
import type { StateEntry } from './entries';
import { stateChanged, stateRenewed } from './faults';
import { Outbox } from './outbox';
import type { Participant } from './participant';
import { ReceivedIds } from './received-ids';
import type { RegisteredState } from './registered-state';
import { isSameVersion, type State, type Version } from './state';

/** How long a broker is given to send again what a session has in flight. Too short a time could cause repeats. */
const RESEND_MS = 10_000;

const STATE_READ_LATE = new Fault(
  'connection',
  'STATE_READ_LATE',
  'its queue manager is back, and the broker must be connected after it',
  'The bridge connects again by itself.',
);

/** `earlier` was read before the broker was connected, and differs from `found`. */
function whyReconnect(earlier: State | undefined, found: State, queue: string): Fault {
  if (!earlier) return STATE_READ_LATE;
  // A takeover keeps the id.
  return found.id === earlier.id ? stateChanged(queue) : stateRenewed(queue);
}

/** What the participants of one connection share. */
class Reading {
  readonly ids: ReceivedIds;
  readonly changed = new Notifier();
  readonly participants: FromMqtt[] = [];
  /** True once every state is known, so that a message can be told from a repeat. */
  isReady = false;
  #hasDelivered = false;

  constructor(
    readonly source: MqttSource,
    readonly connection: Connection,
    readonly isEnding: boolean,
  ) {
    this.ids = new ReceivedIds((packetIds) => source.completeReleases(packetIds));
  }

  /** True once no state can hold the ids of a lost session, which new messages would take anew. */
  get maySubscribe(): boolean {
    return this.isReady && !this.ids.holdsInherited;
  }

  /** Call it after each commit of a state. */
  onState(): void {
    if (!this.isReady && this.ids.stateCount === this.participants.length) this.#begin();
    this.changed.notify();
  }

  onChange(): void {
    for (const participant of this.participants) participant.onChange();
  }

  #begin(): void {
    const { source, ids } = this;
    this.isReady = true;
    source.skipRepeats((entry) => {
      this.#hasDelivered = true;
      const isRepeat = ids.isRepeat(entry);
      if (isRepeat) this.changed.notify();
      return isRepeat;
    });
    source.listenForReleases((packetId) => {
      this.#hasDelivered = true;
      ids.release(packetId);
      this.onChange();
    });
    // The connection reports its own end.
    if (this.isEnding || !this.maySubscribe) this.#awaitResends().catch(() => undefined);
  }

  async #awaitResends(): Promise<void> {
    await this.connection.ping();
    await this.connection.waitWhileOpen(RESEND_MS);
    if (this.#hasDelivered && !this.isEnding) return;
    this.ids.endInherited();
    this.onChange();
  }
}

class FromMqtt implements Participant {
  onChange: (lost?: Fault) => void = () => undefined;
  /** The state as it was before the broker was connected. */
  earlier: State | undefined;
  /** Set before the first recovery. */
  reading!: Reading;

  readonly #registered: RegisteredState;
  /** For dead letters. It connects when there is one. */
  readonly #outbox: Outbox;
  #prepared: { version: Version; messages: readonly Received[] } | undefined;

  constructor(target: BrokerTarget, registered: RegisteredState) {
    this.#registered = registered;
    this.#outbox = new Outbox({
      target,
      registered,
      needsQos2: false,
      // Only a send that is under way needs the connection, and that fails by itself.
      onLost: () => undefined,
      onRefused: (_publication, { message }) => {
        registered.warn(`A dead letter was refused, and the sidebar lists it: ${message}`);
        return Promise.resolve();
      },
      onAtLeastOnce: () => undefined,
      warn: (text) => registered.warn(text),
    });
  }

  get isPending(): boolean {
    return this.#outbox.isPending || this.reading.ids.holdsAny(this);
  }

  get isDue(): boolean {
    return this.#outbox.isPending || this.reading.ids.hasEnded(this);
  }

  get window(): number {
    return this.#outbox.window;
  }

  async connect(next: State, previous: State): Promise<void> {
    const { earlier, reading } = this;
    const { queue } = this.#registered.entry;
    // Whoever else has taken the state over since may have delivered the messages that this connection has.
    const isUnchanged = previous.id === earlier?.id && isSameVersion(previous, earlier);
    const isFirst = previous.record.holder !== next.record.holder;
    if (!isUnchanged && isFirst) reading.connection.fail(whyReconnect(earlier, previous, queue));
    if (reading.connection.fault) throw reading.connection.fault;
    if (isFirst && !reading.connection.sessionPresent) next.record.received = [];
    if (next.record.outbox) await this.#outbox.connect(next);
  }

  async recover(state: State): Promise<void> {
    this.#onCommitted(state);
    await this.#outbox.send(state, true);
  }

  async prepare({ messages, deadLetters }: Transaction, next: State): Promise<Refusals> {
    const { source, connection, ids } = this.reading;
    if (connection.fault) throw connection.fault;
    const jobs = new Map<DeadLetter, Job | Fault>();
    for (const deadLetter of deadLetters) {
      const job = await source.planDeadLetter(deadLetter).catch(faultOf);
      // It is saved by now, so a refusal need not hold the rule.
      jobs.set(deadLetter, job instanceof Fault ? job : new Job(job.publication, true));
    }
    const refusals = new Map([...jobs].flatMap(([item, job]) => (job instanceof Fault ? [[item, job]] : [])));
    if (refusals.size > 0) return refusals;
    if ((jobs.size > 0 || this.#outbox.isPending) && !this.#outbox.isConnected)
      await this.#outbox.connect(next);
    next.record.received = ids.listFor(this, messages);
    next.record.subscriptionId = ids.subscriptionId ?? next.record.subscriptionId;
    this.#prepared = { version: next, messages };
    return this.#outbox.prepare(jobs, next);
  }

  complete(state: State): Promise<void> {
    this.#onCommitted(state);
    return this.#outbox.send(state, false);
  }

  finish(): void {
    // Without every state, a repeat could not be told from a message that can be left with the broker.
    if (this.reading.isReady) this.reading.source.stopReading();
  }

  close(): Promise<void> {
    return this.#outbox.close();
  }

  #onCommitted(state: State): void {
    const { source, ids } = this.reading;
    const prepared = this.#prepared;
    const committed =
      prepared && isSameVersion(prepared.version, state.record.transaction) ? prepared.messages : [];
    this.#prepared = undefined;
    ids.onCommitted(this, state, committed);
    for (const received of committed) source.acknowledge(received);
    this.reading.onState();
  }
}

/** A new session collects even if MQ is down, in a way that no reader takes its messages for those of the last. */
async function subscribe(reading: Reading, states: readonly RegisteredState[]): Promise<void> {
  const { source, connection } = reading;
  const subscriptionId = states.find(({ entry }) => entry.subscriptionId)?.entry.subscriptionId;
  const noteAll = (changes: Partial<StateEntry>): void => states.forEach((state) => state.note(changes));
  const subscribeWhenSafe = async (): Promise<void> => {
    while (!reading.maySubscribe) await reading.changed.wait();
    await source.subscribe();
    noteAll({ subscriptionId: undefined });
  };
  if (reading.maySubscribe) return subscribeWhenSafe();
  if (subscriptionId) {
    noteAll({ hasQos2: undefined });
    await source.subscribe(connection.limits.hasSubscriptionIds ? { subscriptionId } : { qos: 1 });
    noteAll({ subscriptionId: undefined });
  }
  // A failure ends the connection, and is reported as that.
  subscribeWhenSafe().catch(() => undefined);
}

export interface MqttPath {
  clientId: string;
  filter: string;
  needsQos2: boolean;
}

/** Reopen with the same function, as for `mqttSource`. */
export function fromMqtt(
  target: BrokerTarget,
  { clientId, filter, needsQos2 }: MqttPath,
): (destinations: readonly MqDestination[], context: SourceContext) => Promise<TransactionalSource> {
  let states: RegisteredState[] = [];
  const upgrade = {
    isDue: () => states.some(({ entry }) => !entry.hasQos2),
    onGranted(qos: number): void {
      if (qos < 2 && needsQos2) throw NO_QOS_2;
      for (const state of states) state.note({ hasQos2: true });
    },
  };
  const open = mqttSource(target, { clientId, filter, qos: 2, durable: true, upgrade });
  return async (destinations, context) => {
    states = destinations.map(({ registered }) => registered);
    const sides = destinations.map(({ server, end, registered }) => {
      const participant = new FromMqtt(target, registered);
      return {
        server,
        participant,
        coordinator: new StateCoordinator(registered, new DestinationSide(end), participant),
      };
    });
    const closeSides = (): Promise<unknown> =>
      Promise.all(sides.map(({ coordinator }) => coordinator.close()));
    const opened: { connection?: Connection; reading?: Reading; isDone?: boolean } = {};
    const onConnected = (connection: Connection): void => {
      opened.connection = connection;
      if (connection.sessionPresent) return;
      // CONNACK tells of a new session only once, and this connection can end before it subscribes.
      const subscriptionId = randomInt(1, MAX_SUBSCRIPTION_ID);
      for (const state of states) state.note({ subscriptionId });
    };
    const onLost = (fault: Fault): void => {
      opened.reading?.changed.notify();
      if (opened.isDone) context.onLost(fault);
    };
    const close = async (): Promise<void> => {
      await Promise.all([opened.reading?.source.close(), closeSides()]);
    };

    const openReading = async (): Promise<Reading> => {
      await Promise.allSettled(
        sides.map(async (side) => (side.participant.earlier = await side.coordinator.read())),
      );
      const source = await open({ ...context, onLost }, onConnected);
      const reading = new Reading(source, opened.connection as Connection, context.purpose === 'ending');
      opened.reading = reading;
      for (const { participant } of sides) reading.participants.push(Object.assign(participant, { reading }));
      if (!reading.isEnding) {
        // The engine tries again, and reports a failure.
        if (sides.every(({ participant }) => participant.earlier))
          await Promise.allSettled(sides.map(({ coordinator }) => coordinator.recover(context.signal)));
        await subscribe(reading, states);
      }
      if (reading.connection.fault) throw reading.connection.fault;
      opened.isDone = true;
      return reading;
    };
    const reading = await openOrCloseSides(openReading, close, context.signal);
    const { source } = reading;
    return {
      coordinators: new Map(sides.map(({ server, coordinator }) => [server, coordinator])),
      isCumulative: false,
      resumed: source.resumed,
      async read(room, signal) {
        while (!reading.isReady && !reading.connection.fault && !signal.aborted)
          await reading.changed.waitUnlessAborted(signal);
        return source.read(room, signal);
      },
      close,
    };
  };
}
