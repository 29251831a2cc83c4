// The packet ids of one MQTT connection's QoS 2 messages, from their commit to their PUBCOMP.
import { crc32 } from 'node:zlib';
import { MqttEntry } from '../connectors/mqtt/source';
import type { Received } from '../engine/source';
import type { State, StateRecord } from './state';

/** A broker that has lost its session counts from the start again, so an id alone could be another message's. */
const checksumOf = ({ publication: { topic, payload } }: MqttEntry): number => crc32(payload, crc32(topic));

const packetIdOf = ({ pendingAck }: MqttEntry): number | undefined =>
  pendingAck?.kind === 'pubrec' ? pendingAck.packetId : undefined;

const entriesIn = (messages: readonly Received[]): MqttEntry[] =>
  messages.filter((one) => one instanceof MqttEntry);

/** The ids that one queue manager's state holds. */
class Held {
  checksums = new Map<number, number>();
  /** From an earlier connection, and not yet sent again on this one. */
  readonly inherited = new Set<number>();
  /** To be left out of the next commit. */
  readonly ended = new Set<number>();
}

/** Several states can hold ids of one connection, each for its own queue manager. */
export class ReceivedIds {
  readonly #held = new Map<object, Held>();
  /** Their PUBREL has come. */
  readonly #released = new Set<number>();
  readonly #complete: (packetIds: number[]) => void;
  #hasAllResends = false;

  /** `complete` sends PUBCOMPs. */
  constructor(complete: (packetIds: number[]) => void) {
    this.#complete = complete;
  }

  get stateCount(): number {
    return this.#held.size;
  }

  holdsAny(holder: object): boolean {
    return (this.#held.get(holder)?.checksums.size ?? 0) > 0;
  }

  hasEnded(holder: object): boolean {
    return (this.#held.get(holder)?.ended.size ?? 0) > 0;
  }

  /** Call it for each message in order, once every state is known. */
  isRepeat(entry: MqttEntry): boolean {
    const packetId = packetIdOf(entry);
    if (packetId === undefined) return false;
    if (!entry.redelivered) this.endInherited();
    for (const { checksums, inherited, ended } of entry.redelivered ? this.#held.values() : []) {
      if (ended.has(packetId) || checksums.get(packetId) !== checksumOf(entry)) continue;
      inherited.delete(packetId);
      return true;
    }
    return false;
  }

  /** A broker sends again before it sends anything new. What it has not sent by then is released, or has expired. */
  endInherited(): void {
    if (this.#hasAllResends) return;
    this.#hasAllResends = true;
    for (const { inherited, ended } of this.#held.values())
      for (const packetId of inherited) ended.add(packetId);
  }

  /** Call it only once every state is known. */
  release(packetId: number): void {
    this.#released.add(packetId);
    for (const { checksums, ended } of this.#held.values()) if (checksums.has(packetId)) ended.add(packetId);
    this.#completeIfDropped([packetId]);
  }

  /** The ids for a commit of these messages. */
  listFor(holder: object, messages: readonly Received[]): StateRecord['received'] {
    const { checksums, ended } = this.#held.get(holder) ?? new Held();
    const list = new Map([...checksums].filter(([packetId]) => !ended.has(packetId)));
    for (const entry of entriesIn(messages)) {
      const packetId = packetIdOf(entry);
      if (packetId !== undefined) list.set(packetId, checksumOf(entry));
    }
    return [...list];
  }

  /** `added` are the messages that this commit of `state` took. */
  onCommitted(holder: object, state: State, added: readonly Received[]): void {
    const known = this.#held.get(holder);
    const held = known ?? new Held();
    this.#held.set(holder, held);
    held.checksums = new Map(state.record.received);
    if (!known) for (const packetId of held.checksums.keys()) held.inherited.add(packetId);
    for (const entry of entriesIn(added)) held.ended.delete(packetIdOf(entry) ?? 0);
    for (const packetId of held.ended) if (!held.checksums.has(packetId)) held.ended.delete(packetId);
    this.#completeIfDropped([...this.#released]);
  }

  /** After its PUBCOMP the broker may use an id again, so no state may still hold it. */
  #completeIfDropped(packetIds: readonly number[]): void {
    const held = [...this.#held.values()];
    const dropped = packetIds.filter((packetId) => !held.some(({ checksums }) => checksums.has(packetId)));
    for (const packetId of dropped) this.#released.delete(packetId);
    this.#complete(dropped);
  }
}
