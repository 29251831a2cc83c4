import Denque from 'denque';
import type { Delivery, EventContext, Receiver } from 'rhea';
import { Fault, faultOf } from '../../common/errors';
import type { Amount, OpenSource, Received, Source, SourceContext } from '../../engine/source';
import { WINDOW } from '../../engine/window';
import { young, type Address } from '../../message/message';
import type { MqTarget } from '../mq/session';
import type { AmqpConnection } from './connection';
import { DeadLetters } from './dead-letters';
import { dial } from './dial';
import { fromAmqp } from './from-amqp';
import { addressOf, attachReceiver, hasSubscription, type Reading } from './links';
import { containerIdOf, uniqueContainerId, type SubscriptionName } from './names';
import { creditOf } from './rhea-internals';

/** One failure to say whether a subscription exists can be an outage, and two mean a server that does not tell. */
const QUESTION_TRIES = 2;

export function amqpSource(target: MqTarget, input: Reading): OpenSource {
  return async (context) => {
    const { signal, established, purpose, maxInFlight = WINDOW.count } = context;
    const isDurable = input.kind === 'topic' && input.durable;
    const own = isDurable && input.shareGroup === undefined ? input : undefined;
    const containerId = own ? containerIdOf(own.session) : uniqueContainerId();
    const open = (wasThere: (connection: AmqpConnection) => boolean | Promise<boolean>): Promise<Source> =>
      // A window counts from its oldest message, and as many again can be unread.
      dial(target, { containerId, capacity: 2 * maxInFlight }, signal, async (connection) => {
        const resumed = await wasThere(connection);
        const { link } = await attachReceiver(connection, input);
        if (connection.fault) throw connection.fault;
        return new AmqpSource(target, connection, link, addressOf(input), context, resumed);
      });

    if (!own) return open(() => isDurable && established);
    // One that is not resumed is removed unread, so that must not rest on the server's answer.
    if (purpose === 'ending') return open(() => true);
    for (let tries = 0; tries < QUESTION_TRIES; tries++) {
      const question = { isUnanswered: false };
      try {
        return await open(async (connection) => {
          question.isUnanswered = true;
          const isThere = await hasSubscription(connection, own);
          question.isUnanswered = false;
          return isThere;
        });
      } catch (error) {
        if (!question.isUnanswered || signal.aborted) throw error;
      }
    }
    // One that may have been there before is never removed unasked.
    return open(() => true);
  };
}

/** Deletes a durable subscription with its backlog. Succeeds if there is none. Rejects with a Fault. */
export function removeAmqpSubscription(
  target: MqTarget,
  name: SubscriptionName,
  signal: AbortSignal,
): Promise<void> {
  return dial(target, { containerId: containerIdOf(name.session) }, signal, async (connection) => {
    const attached = await attachReceiver(connection, { ...name, kind: 'topic', durable: true });
    await attached.remove();
    await connection.close();
  });
}

/** Reads one link. It grants credit only for what the window can take, and accepts each message by itself. */
class AmqpSource implements Source {
  readonly #connection: AmqpConnection;
  readonly #link: Receiver;
  readonly #input: Address;
  readonly #maxInFlight: number;
  readonly #deadLetters: DeadLetters;
  readonly #unread = new Denque<Received>();
  readonly #unsettled = new Map<Received, { delivery: Delivery; data: Buffer }>();
  #unreadBytes = 0;
  #draining: Promise<void> | undefined;

  constructor(
    target: MqTarget,
    connection: AmqpConnection,
    link: Receiver,
    input: Address,
    context: SourceContext,
    readonly resumed: boolean,
  ) {
    this.#connection = connection;
    this.#link = link;
    this.#input = input;
    this.#maxInFlight = context.maxInFlight ?? WINDOW.count;
    this.#deadLetters = new DeadLetters(target, input);
    connection.onLost = (fault) => context.onLost(fault);
    link.on('message', ({ message, delivery }: EventContext) => {
      if (delivery && !connection.fault) this.#receive(message as unknown as Buffer, delivery);
    });
  }

  async read(room: Amount, signal: AbortSignal): Promise<Received[]> {
    const connection = this.#connection;
    while (!signal.aborted) {
      if (connection.fault) throw connection.fault;
      this.#grantCredit();
      if (this.#unread.length > 0) return this.#take(room);
      await connection.changed.waitUnlessAborted(signal);
    }
    return [];
  }

  acknowledge(received: Received): void {
    const unsettled = this.#unsettled.get(received);
    if (!unsettled || this.#connection.fault) return;
    this.#unsettled.delete(received);
    unsettled.delivery.accept();
    // A read may be waiting for room to grant credit.
    this.#connection.changed.notify();
  }

  /** There are no transactions, so it is put first and accepted after. A crash between the two repeats it. */
  async deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    const data = this.#unsettled.get(received)?.data;
    if (this.#connection.fault) throw this.#connection.fault;
    if (!data) return;
    received.movedTo = target || undefined;
    try {
      await this.#deadLetters.put(data, received.message.origin ?? this.#input, target, why);
    } catch (error) {
      const fault = faultOf(error);
      // The connection that failed is not this source's.
      throw fault.kind === 'connection' ? Fault.from('busy', fault) : fault;
    }
    this.acknowledge(received);
  }

  /** Asks the server to use up its credit, which it does with what it has ready. */
  ping(): Promise<void> {
    return (this.#draining ??= this.#drain().finally(() => {
      this.#draining = undefined;
      this.#connection.changed.notify();
    }));
  }

  async close(): Promise<void> {
    await Promise.all([this.#connection.close(), this.#deadLetters.close()]);
  }

  async #drain(): Promise<void> {
    const link = this.#link;
    this.#grantCredit();
    if (creditOf(link) === 0) return;
    link.drain_credit();
    await this.#connection.until(() => creditOf(link) === 0);
    link.drain = false;
  }

  #grantCredit(): void {
    const credit = creditOf(this.#link);
    if (this.#draining || credit > this.#maxInFlight / 2) return;
    this.#link.add_credit(this.#maxInFlight - this.#unsettled.size - credit);
  }

  #receive(data: Buffer, delivery: Delivery): void {
    const { message, redelivered, unreadable } = fromAmqp(data, this.#input, Date.now());
    const isOnlyCopy = delivery.remote_settled;
    const received = young({ message, size: data.length, redelivered, unreadable, isOnlyCopy });
    this.#unsettled.set(received, young({ delivery, data }));
    this.#unread.push(received);
    this.#unreadBytes += data.length;
    // Credit counts messages, whatever their size.
    if (this.#unreadBytes >= WINDOW.bytes) this.#connection.setPaused(true);
  }

  #take(room: Amount): Received[] {
    const batch: Received[] = [];
    let bytes = 0;
    while (batch.length < room.count && (batch.length === 0 || bytes < room.bytes)) {
      const next = this.#unread.shift();
      if (!next) break;
      batch.push(next);
      bytes += next.size;
    }
    this.#unreadBytes -= bytes;
    if (this.#unreadBytes < WINDOW.bytes) this.#connection.setPaused(false);
    return batch;
  }
}
