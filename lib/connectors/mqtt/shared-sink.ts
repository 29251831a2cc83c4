// Under an exact client id, all of a broker's producers take turns on one connection.
import type { Fault } from '../../common/errors';
import type { OpenSink } from '../../engine/sink';
import { closedByBridge } from '../broker/faults';
import type { BrokerTarget } from '../broker/target';
import { checkResponseTopic } from '../broker/topic';
import { Dialer } from './dialer';
import { PoisonDetector } from './poison-detector';
import { batchLimitOf, jobOf, Publisher } from './sink';

type OnLost = (fault: Fault) => void;

class SharedPublisher {
  readonly #dialer: Dialer;
  readonly #poisonDetector = new PoisonDetector();
  readonly #users = new Set<OnLost>();
  #publisher: Publisher | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(target: BrokerTarget) {
    this.#dialer = new Dialer(target);
  }

  inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#lastTurn.then(work);
    this.#lastTurn = result.catch(() => undefined);
    return result;
  }

  join(onLost: OnLost, signal: AbortSignal): Promise<Publisher> {
    return this.inTurn(async () => {
      if (signal.aborted) throw closedByBridge();
      if (!this.#publisher || this.#publisher.connection.fault) {
        const [dialer, poisonDetector] = [this.#dialer, this.#poisonDetector];
        const { clientId } = dialer.target.settings;
        // A clean session would wipe out any backlog that a reader has left under this id.
        this.#publisher = await Publisher.open({ dialer, clientId, poisonDetector, signal, durable: true });
        const { connection } = this.#publisher;
        if (connection.fault) throw connection.fault;
        // In a resumed session, the broker could take a new QoS 2 message for the repeat of an old one.
        if (connection.limits.maximumQos === 2) connection.limits.maximumQos = 1;
        connection.onLost = (fault) => {
          const users = [...this.#users];
          this.#users.clear();
          for (const user of users) user(fault);
        };
      }
      this.#users.add(onLost);
      return this.#publisher;
    });
  }

  async leave(onLost: OnLost): Promise<void> {
    if (!this.#users.delete(onLost) || this.#users.size > 0) return;
    const closed = this.#publisher?.close();
    await this.inTurn(async () => closed);
  }
}

const publishers = new WeakMap<BrokerTarget, SharedPublisher>();

export function sharedMqttSink(target: BrokerTarget, responseTopic: string): OpenSink {
  const shared = publishers.get(target) ?? new SharedPublisher(target);
  publishers.set(target, shared);
  return async (context) => {
    checkResponseTopic(responseTopic);
    const onLost: OnLost = (fault) => context.onLost(fault);
    const publisher = await shared.join(onLost, context.signal);
    return {
      batchLimit: batchLimitOf(target),
      write: (batch) =>
        shared.inTurn(() => publisher.write(batch.map((outgoing) => jobOf(outgoing, responseTopic)))),
      close: () => shared.leave(onLost),
    };
  };
}
