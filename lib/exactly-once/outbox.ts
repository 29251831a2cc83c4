// Publishes at QoS 2 what a state holds, and records each step in it.
import { Fault } from '../common/errors';
import type { BrokerTarget } from '../connectors/broker/target';
import type { Connection } from '../connectors/mqtt/connection';
import { Dialer } from '../connectors/mqtt/dialer';
import { NO_QOS_2, publishRefused } from '../connectors/mqtt/faults';
import { MAX_WINDOW } from '../connectors/mqtt/inflight';
import { fitTo, windowOf } from '../connectors/mqtt/limits';
import {
  altered,
  decodePublish,
  encodePublishHead,
  framesIn,
  type Publication,
} from '../connectors/mqtt/packets';
import type { Job } from '../connectors/mqtt/sink';
import type { RegisteredState } from './registered-state';
import type { OutboxRecord, State } from './state';

const ATTACHMENT = 'outbox';
const MAX_SENDING = 100;
const PACKET_ID_IN_USE = 0x91;
/** Stored in place of a packet id: whether its message chose its topic, and so is at fault if that is refused. */
const CHOOSER = { message: 2, settings: 1 };
const EMPTY: OutboxRecord = { mqttVersion: 5, next: 0, sending: [], releasing: [] };

interface Stored {
  publication: Publication;
  chosenByMessage: boolean;
}

export interface OutboxOptions {
  target: BrokerTarget;
  /** Has the start of its client id, and records that its session exists. */
  registered: Pick<RegisteredState, 'entry' | 'note'>;
  /** Without it, a broker that has no QoS 2 gets QoS 1. */
  needsQos2: boolean;
  onLost(fault: Fault): void;
  /** The broker will never take it. It is dropped from the outbox once this has resolved. */
  onRefused(publication: Publication, why: Fault): Promise<void>;
  onAtLeastOnce(count: number): void;
  warn(text: string): void;
}

/** A new state gets a new session, which cannot hold the packet ids of an earlier one. */
export const outboxClientId = (prefix: string, stateId: string): string => `${prefix}-once-${stateId}`;

function storedIn({ attachments, record }: State): Stored[] {
  return framesIn(attachments.get(ATTACHMENT) ?? Buffer.alloc(0)).map((frame) => {
    const { publication, packetId } = decodePublish(frame, record.outbox?.mqttVersion ?? 5);
    return { publication, chosenByMessage: packetId === CHOOSER.message };
  });
}

/** Those that the broker is not known to have. */
export function unsentIn(state: State): Publication[] {
  const { next, sending } = state.record.outbox ?? EMPTY;
  const places = new Set(sending.map(([place]) => place));
  return storedIn(state).flatMap(({ publication }, place) =>
    place >= next || places.has(place) ? publication : [],
  );
}

export class Outbox {
  readonly #options: OutboxOptions;
  readonly #dialer: Dialer;
  readonly #closing = new AbortController();
  #connection: Connection | undefined;
  /** These three are as last committed. */
  #record = EMPTY;
  #bytes: Buffer | undefined;
  #stored: Stored[] = [];
  /** By packet id, since that commit: whether it awaits a PUBREL. */
  readonly #answered = new Map<number, boolean>();
  #lastId = 0;

  constructor(options: OutboxOptions) {
    this.#options = options;
    this.#dialer = new Dialer(options.target);
  }

  get isConnected(): boolean {
    return this.#connection !== undefined && !this.#connection.fault;
  }

  /** True until a commit has recorded the last PUBREC. */
  get isPending(): boolean {
    return this.#record.sending.length > 0;
  }

  /** As in a `Participant`. */
  get window(): number {
    const hasRest = this.#record.next < this.#stored.length || this.#record.sending.length > this.#limit;
    return hasRest ? 0 : this.#limit;
  }

  async connect({ id, record }: State): Promise<void> {
    const { registered, needsQos2 } = this.#options;
    await this.#connection?.close();
    const mayBeNew = !record.outbox && registered.entry.outboxOf !== id;
    const session = { clientId: outboxClientId(registered.entry.prefix, id), durable: true, mayBeNew };
    const connection = (this.#connection = await this.#dialer.dial(session, this.#closing.signal));
    if (registered.entry.outboxOf !== id) registered.note({ outboxOf: id });
    connection.listen(() => undefined);
    connection.onLost = (fault) => this.#options.onLost(fault);
    if (needsQos2 && connection.limits.maximumQos < 2) throw NO_QOS_2;
    const count = record.outbox?.sending.length ?? 0;
    if (count > 0 && !connection.sessionPresent)
      this.#options.warn(
        `The broker has lost the session that this rule publishes in, so up to ${count} messages may arrive twice. Make the broker keep its sessions over a restart.`,
      );
  }

  /** Adds the jobs to `next`, with what has been answered. If it returns refusals, `next` must not be committed. */
  prepare<Item>(jobs: ReadonlyMap<Item, Job | Fault>, next: State): Map<Item, Fault> {
    const refusals = new Map<Item, Fault>();
    const limits = this.#connection?.limits;
    const chunks: Buffer[] = [];
    for (const [item, job] of jobs) {
      if (!limits || this.window === 0) throw new RangeError('the outbox takes nothing now');
      const fitted = job instanceof Fault ? job : fitTo(limits, altered(job.publication, { qos: 2 }));
      if (fitted instanceof Fault) {
        refusals.set(item, fitted);
        continue;
      }
      const chooser = (job as Job).chosenByMessage ? CHOOSER.message : CHOOSER.settings;
      chunks.push(encodePublishHead(fitted, limits.version, chooser), fitted.payload);
    }

    const isNew = limits !== undefined && chunks.length > 0;
    const record: OutboxRecord = {
      mqttVersion: isNew ? limits.version : this.#record.mqttVersion,
      next: isNew ? 0 : this.#record.next,
      sending: this.#record.sending.filter(([, id]) => !this.#answered.has(id)),
      releasing: [...this.#answered].flatMap(([id, awaitsRelease]) => (awaitsRelease ? id : [])),
    };
    this.#giveIds(record, isNew ? jobs.size : this.#stored.length);
    if (isNew) next.attachments.set(ATTACHMENT, Buffer.concat(chunks));
    else if (record.sending.length === 0) next.attachments.delete(ATTACHMENT);
    next.record.outbox = record.sending.length + record.releasing.length > 0 ? record : undefined;
    return refusals;
  }

  /** Releases and publishes what `state` lists. It resolves once the broker has answered all that. */
  async send(state: State, isResent: boolean): Promise<void> {
    const bytes = state.attachments.get(ATTACHMENT);
    if (bytes !== this.#bytes) [this.#bytes, this.#stored] = [bytes, storedIn(state)];
    const { releasing, sending } = (this.#record = state.record.outbox ?? EMPTY);
    this.#answered.clear();
    const connection = this.#connection;
    if (!connection || this.#record === EMPTY) return;

    connection.release(releasing);
    // The broker counts a message against its limit until its PUBCOMP.
    while (connection.inFlight > 0) await connection.nextAck();
    const refused: { packetId: number; publication: Publication; fault: Fault }[] = [];
    for (const [place, packetId] of sending.slice(0, this.#limit)) {
      const { publication, chosenByMessage } = this.#stored[place] as Stored;
      connection.publishAs(packetId, publication, isResent, (code) => {
        const isTaken = code === undefined || (isResent && code === PACKET_ID_IN_USE);
        if (isTaken) this.#answered.set(packetId, publication.qos === 2);
        else
          refused.push({
            packetId,
            publication,
            fault: publishRefused(publication.topic, code, chosenByMessage),
          });
      });
    }
    while (connection.inFlight > 0) await connection.nextAck();

    const blocking = refused.find(({ fault }) => fault.kind !== 'message');
    if (blocking) throw blocking.fault;
    const lowered = [...this.#answered.values()].filter((awaitsRelease) => !awaitsRelease).length;
    if (lowered > 0) this.#options.onAtLeastOnce(lowered);
    for (const { packetId, publication, fault } of refused) {
      await this.#options.onRefused(publication, fault);
      this.#answered.set(packetId, false);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#connection?.close();
  }

  get #limit(): number {
    const limits = this.#connection?.limits;
    return limits ? Math.min(MAX_SENDING, windowOf(limits, limits.maximumQos)) : 1;
  }

  #giveIds(record: OutboxRecord, count: number): void {
    const used = new Set([...record.releasing, ...record.sending.map(([, id]) => id)]);
    while (record.next < count && record.sending.length < this.#limit) {
      do this.#lastId = (this.#lastId % MAX_WINDOW) + 1;
      while (used.has(this.#lastId));
      record.sending.push([record.next++, this.#lastId]);
    }
  }
}
