// Notices another client with our client id. Each of the two ends the other's connection as it connects.
import { InconclusiveFault, RecurringFault, type Fault } from '../../common/errors';

/** A connection that lasts this long has no rival. Node-RED's own MQTT nodes, and we, reconnect within 15 s. */
export const UNCONTESTED_MS = 20_000;
/** A connection that ends sooner is backed off from in any case. */
const SHORTEST_MS = 500;
/** MQTT 3.1.1 gives no reason for a close, and nor does Mosquitto 2.0.11. */
const CLOSES_TO_SUSPECT = 3;

const CURE =
  'Stop the other client, or give each Node-RED its own client id. For a standby, set a lock queue.';

interface Witness {
  hasSurvived(): Promise<boolean>;
}

/** Follows the connections of one client id. */
export class RivalWatch {
  #losses = 0;
  #connectedAt = 0;
  #wasStated = false;
  #witness: Witness | undefined;

  constructor(readonly clientId: string) {}

  /** Call it before each connect. A close that also ended the witness does not count. */
  async review(openWitness: () => Promise<Witness | undefined>): Promise<void> {
    if (this.#losses === 0 || this.#wasStated) return;
    if (!this.#witness) this.#witness = await openWitness();
    else if (!(await this.#witness.hasSurvived())) [this.#losses, this.#witness] = [0, undefined];
  }

  noteConnected(): void {
    this.#connectedAt = performance.now();
  }

  /** The broker was down, which explains the last close. */
  noteOutage(): void {
    this.#losses = 0;
  }

  /** The fault to report for a lost connection. */
  explain(fault: Fault): Fault {
    const lasted = performance.now() - this.#connectedAt;
    const isStated = fault.code === 'MQTT_SESSION_TAKEN_OVER';
    this.#wasStated = isStated;
    const isUnexplained = fault.code === 'CLOSED_BY_BROKER';
    if (lasted >= UNCONTESTED_MS || !(isStated || isUnexplained)) this.#losses = 0;
    const counts = lasted >= SHORTEST_MS || this.#losses >= CLOSES_TO_SUSPECT;
    if (isStated || (isUnexplained && counts)) this.#losses++;
    if (!isStated && this.#losses < CLOSES_TO_SUSPECT)
      return isUnexplained ? new InconclusiveFault(fault, UNCONTESTED_MS) : fault;
    const explanation = isStated
      ? { code: fault.code, reason: `another client took over the client id "${this.clientId}"`, cure: CURE }
      : {
          code: 'MQTT_RIVAL_SUSPECTED',
          reason: `the broker keeps closing the connection, as it does when another client has the id "${this.clientId}"`,
          cure: `${CURE} If there is none, check the network.`,
        };
    return new RecurringFault(explanation, this.#losses, UNCONTESTED_MS);
  }
}
