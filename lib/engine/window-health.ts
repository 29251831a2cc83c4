import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import type { Attempt } from '../tracking/attempt';
import type { Delivery, Dispatcher } from './delivery';
import { RUNNING, type Health } from './health';
import type { Amount, WaitingFor } from './source';

/** A node may keep a message for any time, but after this long the user should know. */
export const OVERDUE_MS = 60_000;
/** How often the oldest message is looked at. That visits each of its parts. */
const LOOK_MS = 1000;

interface WindowAccess {
  readonly dispatcher: Dispatcher;
  readonly waitingFor: WaitingFor;
  readonly isFull: boolean;
}

/** The oldest message's attempt. */
interface Oldest {
  attempt: Attempt;
  lookedAt: number;
  /** When it was first seen inside a node. */
  since?: number;
  fault?: Fault;
}

/** Says why the messages of a window do not move on, if they do not. */
export class WindowHealth {
  readonly #window: WindowAccess;
  readonly #limit: Amount;
  #oldest: Oldest | undefined;

  constructor(window: WindowAccess, limit: Amount) {
    this.#window = window;
    this.#limit = limit;
  }

  of(deliveries: readonly Delivery[]): Health {
    const failing = deliveries.find(
      ({ stage, fault, latest }) => stage !== 'settled' && (fault ?? latest?.parked ?? latest?.derivedFault),
    );
    const parked = failing?.stage === 'in-flight' ? failing.latest?.parked : undefined;
    const waiting = parked ?? this.#unfillable(deliveries) ?? this.#overdue(deliveries[0]);
    if (waiting) return { state: 'waiting', fault: waiting };
    const retried = failing?.stage !== 'undeliverable' && (failing?.fault ?? failing?.latest?.derivedFault);
    if (!retried) return RUNNING;
    return { state: retried.kind === 'message' ? 'retrying' : 'waiting', fault: retried };
  }

  /** Set when every message waits for more input, and the window has no room for any. */
  #unfillable(deliveries: readonly Delivery[]): Fault | undefined {
    const window = this.#window;
    if (!window.isFull) return undefined;
    // The oldest is through the flow, but its transaction needs a later message.
    const isChained = deliveries[0]?.isStaged === true;
    const waiting = isChained ? deliveries.find(({ waitsForInput }) => waitsForInput) : deliveries[0];
    const collector = waiting?.latest?.collector;
    if (collector?.collecting !== 'untimed' || window.waitingFor !== 'input') return undefined;
    const { count, bytes } = this.#limit;
    const [limit, cure] =
      deliveries.length >= count
        ? [
            `${count} messages`,
            'Raise "Max in flight" (maxInFlight), or give that node a timeout or a lower count.',
          ]
        : [`${bytes / MIB} MiB`, 'Give that node a timeout or a lower count.'];
    const node = window.dispatcher.describeNode(collector.node);
    const reason = `${node} waits for more, but the window of ${limit} is full`;
    if (!isChained) return new Fault('config', 'BATCH_CANNOT_FILL', reason, cure);
    return new Fault(
      'config',
      'TRANSACTION_CANNOT_END',
      `${reason} of batches that can only be committed with the next`,
      `${cure} Or set Delivery to at least once.`,
    );
  }

  #overdue(delivery: Delivery | undefined): Fault | undefined {
    const attempt = delivery?.stage === 'in-flight' ? delivery.latest : undefined;
    if (!attempt) return undefined;
    if (this.#oldest?.attempt !== attempt) this.#oldest = { attempt, lookedAt: -Infinity };
    const [oldest, now] = [this.#oldest, performance.now()];
    if (now - oldest.lookedAt < LOOK_MS) return oldest.fault;
    oldest.lookedAt = now;
    const isLate = this.#isInNode(attempt) && now - (oldest.since ??= now) >= OVERDUE_MS;
    return (oldest.fault = isLate ? this.#overdueFault(attempt) : undefined);
  }

  #isInNode({ hasCopiesInFlow, collector }: Attempt): boolean {
    // A batch may take any time to fill.
    return hasCopiesInFlow && !(collector && (collector.collecting === 'timed' || !this.#window.isFull));
  }

  #overdueFault({ nodesWithCopies }: Attempt): Fault {
    const nodes = nodesWithCopies.map((id) => this.#window.dispatcher.describeNode(id)).join(', ');
    return new Fault(
      'busy',
      'MESSAGE_OVERDUE',
      `a message has been in ${nodes} for over ${OVERDUE_MS / 1000} s`,
      'If that is not meant, see whether the node logged an error as it started, and that it calls done.',
    );
  }
}
