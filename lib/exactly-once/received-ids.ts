// The packet ids of one MQTT connection's QoS 2 messages, from their commit to their PUBCOMP.
import { crc32 } from 'node:zlib';
import { MqttEntry } from '../connectors/mqtt/source';
import type { Received } from '../engine/source';
import type { State, StateRecord } from './state';

/** A broker that has lost part of a session can use an id again too soon, so an id alone is not enough. */
function checksumOf({ publication: { topic, payload }, unreadable }: MqttEntry): number {
  // One that is too long must have the same, whether or not its payload was read.
  return crc32(unreadable?.code ?? payload, crc32(topic));
}

const packetIdOf = ({ pendingAck }: MqttEntry): number | undefined =>
  pendingAck?.kind === 'pubrec' ? pendingAck.packetId : undefined;

const entriesIn = (messages: readonly Received[]): MqttEntry[] =>
  messages.filter((one) => one instanceof MqttEntry);

/** The ids that one queue manager's state holds. */
class Held {
  checksums = new Map<number, number>();
  subscriptionId: number | undefined;
  /** From an earlier connection, and not yet sent again on this one. They may be a lost session's. */
  readonly inherited = new Set<number>();
  /** To be left out of the next commit. */
  readonly ended = new Set<number>();

  endInherited(): void {
    for (const packetId of this.inherited) this.ended.add(packetId);
  }
}

/** Several states can hold ids of one connection, each for its own queue manager. */
export class ReceivedIds {
  /** Of the messages of this connection, if any had one. */
  subscriptionId: number | undefined;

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

  get holdsInherited(): boolean {
    return [...this.#held.values()].some(({ inherited }) => inherited.size > 0);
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
    if (entry.pendingAck && !entry.redelivered) this.endInherited();
    if (entry.subscriptionId !== undefined) this.#noteSubscription(entry.subscriptionId);
    if (packetId === undefined) return false;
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
    for (const held of this.#held.values()) held.endInherited();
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
    held.subscriptionId = state.record.subscriptionId;
    for (const packetIds of [held.inherited, held.ended]) {
      for (const entry of entriesIn(added)) packetIds.delete(packetIdOf(entry) ?? 0);
      for (const packetId of packetIds) if (!held.checksums.has(packetId)) packetIds.delete(packetId);
    }
    this.#completeIfDropped([...this.#released]);
  }

  #noteSubscription(subscriptionId: number): void {
    if (subscriptionId === this.subscriptionId) return;
    this.subscriptionId = subscriptionId;
    for (const held of this.#held.values()) if (held.subscriptionId !== subscriptionId) held.endInherited();
  }

  /** After its PUBCOMP the broker may use an id again, so no state may still hold it. */
  #completeIfDropped(packetIds: readonly number[]): void {
    const held = [...this.#held.values()];
    const dropped = packetIds.filter((packetId) => !held.some(({ checksums }) => checksums.has(packetId)));
    for (const packetId of dropped) this.#released.delete(packetId);
    this.#complete(dropped);
  }
}
