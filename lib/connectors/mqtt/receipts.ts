/**
 * Limits the QoS 2 exchanges that are between their PUBREC and their PUBCOMP. After a restart, Mosquitto keeps
 * that stage only for as many as its own Receive Maximum, and publishes the others again as if never received.
 */
export class Receipts {
  readonly #open = new Set<number>();
  readonly #waiting: number[] = [];
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  /** Queues PUBRECs, and returns those that can be sent now. */
  add(packetIds: readonly number[]): number[] {
    for (const packetId of packetIds) this.#waiting.push(packetId);
    const sendable = this.#waiting.splice(0, Math.max(0, this.#limit - this.#open.size));
    for (const packetId of sendable) this.#open.add(packetId);
    return sendable;
  }

  /** A PUBREL can be for the PUBREC of an earlier connection. */
  onRelease(packetId: number): void {
    this.#open.add(packetId);
  }

  /** Returns the PUBRECs that can follow these PUBCOMPs. */
  onComplete(packetIds: readonly number[]): number[] {
    for (const packetId of packetIds) this.#open.delete(packetId);
    return this.add([]);
  }
}
