import type { Delivery, EventContext, Sender } from 'rhea';
import { creditOf, flush } from '../../lib/connectors/amqp/rhea-internals';
import { asRead, type Queue } from '../mq/queue';
import { reasonOfRefusal } from '../mq/refusal';
import { UnitOfWork } from '../mq/unit-of-work';
import { outOfMq } from './convert';
import type { Input } from './inputs';

const SETTLED = 1;

/** Sends an input's messages within the client's credit. Each stays locked until it is accepted or the link ends. */
export class Feed {
  readonly #link: Sender;
  readonly #input: Input;
  readonly #queueManager: string;
  readonly #unsettled = new Map<Delivery, UnitOfWork>();
  #watched: Queue | undefined;
  #next: NodeJS.Immediate | undefined;
  #isDraining = false;
  #hasEnded = false;

  constructor(link: Sender, input: Input, queueManager: string) {
    this.#link = link;
    this.#input = input;
    this.#queueManager = queueManager;
    link.on('sender_flow', () => {
      this.#isDraining = false;
      this.#wake();
    });
    link.on('sender_draining', () => (this.#isDraining = true));
    link.on('sendable', this.#wake);
    link.on('accepted', ({ delivery }: EventContext) => {
      if (!delivery) return;
      this.#unsettled.get(delivery)?.commit();
      this.#unsettled.delete(delivery);
    });
    const error = {
      condition: 'amqp:not-implemented',
      description: 'Only the outcome "accepted" is supported',
    };
    for (const outcome of ['released', 'rejected']) link.on(outcome, () => link.connection.close(error));
  }

  end(isClosed: boolean): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    clearImmediate(this.#next);
    this.#watched?.waiters.delete(this.#wake);
    for (const work of [...this.#unsettled.values()].reverse()) work.back();
    this.#unsettled.clear();
    this.#input.close(isClosed);
  }

  /** Later, as a queue wakes its readers in the middle of a commit. */
  readonly #wake = (): void => {
    if (!this.#hasEnded) this.#next ??= setImmediate(() => this.#send());
  };

  #send(): void {
    this.#next = undefined;
    const link = this.#link;
    // A queue that cannot be read, as with GET(DISABLED), wakes its readers when that changes.
    const mqrc = reasonOfRefusal(() => this.#sendFrom(this.#input.queue()));
    if (mqrc && !this.#watched)
      link.close({ condition: 'amqp:precondition-failed', description: String(mqrc) });
    flush(link.connection);
    if (!this.#isDraining || creditOf(link) === 0) return;
    link.set_drained(true);
    flush(link.connection);
  }

  #sendFrom(queue: Queue): void {
    const link = this.#link;
    (this.#watched = queue).waiters.add(this.#wake);
    for (let credit = creditOf(link); credit > 0 && link.sendable(); credit--) {
      const entry = queue.find();
      if (!entry) return;
      const delivery = link.send(
        outOfMq(asRead(entry), this.#input.address, this.#queueManager),
        undefined,
        0,
      );
      const work = new UnitOfWork();
      work.get(queue, entry);
      if (link.snd_settle_mode === SETTLED) work.commit();
      else this.#unsettled.set(delivery, work);
    }
  }
}
