import type { Fault } from '../common/errors';
import type { BrokerTarget } from '../connectors/broker/target';
import { messageOf } from '../connectors/mqtt/convert';
import { restored } from '../connectors/mqtt/escaping';
import { jobOf } from '../connectors/mqtt/sink';
import type { Refusals, Transaction } from '../engine/transaction';
import { Outbox } from './outbox';
import type { Participant } from './participant';
import type { RegisteredState } from './registered-state';
import type { State } from './state';

/** Publishes outputs through an outbox. Their source has given them up by then, so one that is refused is saved. */
export class ToMqtt implements Participant {
  onChange: (lost?: Fault) => void = () => undefined;
  readonly #outbox: Outbox;

  constructor(target: BrokerTarget, registered: RegisteredState, needsQos2: boolean) {
    this.#outbox = new Outbox({
      target,
      registered,
      needsQos2,
      onLost: (fault) => this.onChange(fault),
      onRefused: (publication, why) => registered.setAside([messageOf(restored(publication))], why),
      onAtLeastOnce: (count) => registered.onAtLeastOnce?.(count),
      warn: (text) => registered.warn(text),
    });
  }

  get isPending(): boolean {
    return this.#outbox.isPending;
  }

  get isDue(): boolean {
    return this.#outbox.isPending;
  }

  get window(): number {
    return this.#outbox.window;
  }

  connect(next: State): Promise<void> {
    return this.#outbox.connect(next);
  }

  recover(state: State): Promise<void> {
    return this.#outbox.send(state, true);
  }

  prepare({ outputs }: Transaction, next: State): Promise<Refusals> {
    const jobs = new Map(
      outputs.map((output) => [output, jobOf(output.outgoing, output.settings.responseTopic)]),
    );
    const refusals = this.#outbox.prepare(jobs, next);
    const blocking = [...refusals.values()].find(({ kind }) => kind !== 'message');
    return blocking ? Promise.reject(blocking) : Promise.resolve(refusals);
  }

  complete(state: State): Promise<void> {
    return this.#outbox.send(state, false);
  }

  close(): Promise<void> {
    return this.#outbox.close();
  }
}
