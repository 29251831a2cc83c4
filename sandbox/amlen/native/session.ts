import { ACTION, FLAG, ITEM_TYPE, RC, type Ack, type FrameParts } from '../../../lib/connectors/amlen/codec';
import type { Entry } from '../backlog';
import type { Branch } from './branches';
import type { DeliverySession, Consumer } from './consumer';
import { deliveryOf, type Conversion } from './convert';
import { Refusal, refuseIf } from './refusal';
import { newTransaction, undo, type Transaction } from './transaction';

/** What a session needs from its connection. */
export interface DeliveryConnection {
  readonly isReady: boolean;
  readonly conversion: Conversion;
  write(frame: FrameParts): void;
}

interface Delivery {
  consumer: Consumer;
  entry: Entry;
  sequence: number;
}

const MAX_REDELIVERIES = 63;

/** Deliveries that are not settled, and the local transaction or XA branch if there is one. */
export class Session implements DeliverySession {
  readonly consumers = new Set<Consumer>();
  /** From xaStart to xaEnd. */
  branch: Branch | undefined;
  #local: Transaction | undefined;
  /** In the order sent. */
  readonly #outstanding = new Set<Delivery>();
  #lastSequence = 0;
  #isSuspended = false;
  readonly #connection: DeliveryConnection;

  constructor(
    readonly id: number,
    public isTransacted: boolean,
    connection: DeliveryConnection,
  ) {
    this.#connection = connection;
  }

  get isReady(): boolean {
    return !this.#isSuspended && this.#connection.isReady;
  }

  /** What a send joins. Nothing, if the branch was prepared or finished before its end. */
  get transaction(): Transaction | undefined {
    if (!this.branch) return this.#local;
    return this.branch.session === this ? this.branch.transaction : undefined;
  }

  deliver(consumer: Consumer, entry: Entry, isLast: boolean): void {
    const sequence = ++this.#lastSequence;
    if (entry.message.reliability === 0) consumer.source.backlog.acknowledge();
    else this.#outstanding.add({ consumer, entry, sequence });
    const delivery = deliveryOf(entry.message, this.#connection.conversion);
    this.#connection.write({
      ...delivery,
      action: ACTION.send,
      flags: delivery.flags | (isLast ? FLAG.paused : 0),
      deliveries: Math.min(entry.redeliveries, MAX_REDELIVERIES),
      itemType: ITEM_TYPE.delivery,
      id: sequence,
      item: consumer.id,
    });
  }

  resume(): void {
    this.#isSuspended = false;
    for (const consumer of this.consumers) consumer.nudge();
  }

  acknowledge(acks: readonly Ack[]): void {
    if (this.isTransacted) return;
    for (const { consumer } of this.#takeListed(acks)) consumer.source.backlog.acknowledge();
  }

  /** Returns the sequence number of the last delivery that was not listed, or 0. */
  recover(seen: readonly Ack[]): number {
    refuseIf(this.isTransacted, RC.notValidNow);
    this.#isSuspended = true;
    giveBack(this.#takeListed(seen), true);
    const unseen = this.#takeWhere(() => true);
    giveBack(unseen, false);
    return unseen.at(-1)?.sequence ?? 0;
  }

  begin(): void {
    refuseIf(!this.isTransacted, RC.notValidNow);
    this.#local ??= newTransaction();
  }

  /** As in Amlen, any session becomes a transacted one by this. */
  enter(branch: Branch): void {
    this.isTransacted = true;
    this.branch = branch;
  }

  leave({ transaction }: Branch, acks: readonly Ack[]): void {
    this.#enlist(transaction, acks);
    this.branch = undefined;
  }

  commit(acks: readonly Ack[]): void {
    const { work, unanswered, isRollbackOnly, silentFailure } = this.#endTransaction(acks);
    // In Amlen, a commit that overtakes a send is a race. Here it always loses.
    const keeps = unanswered === 0 && !isRollbackOnly && silentFailure === undefined;
    if (keeps) work.forEach((pending) => pending.commit());
    else undo(work);
    if (silentFailure === undefined) return;
    this.#isSuspended = true;
    giveBack(
      this.#takeWhere(() => true),
      false,
    );
    throw new Refusal(silentFailure);
  }

  rollBack(acks: readonly Ack[]): void {
    undo(this.#endTransaction(acks).work);
    this.#isSuspended = true;
  }

  /** Outside a transaction, what it was sent can still be acknowledged. */
  closeConsumer(consumer: Consumer): void {
    this.consumers.delete(consumer);
    const returned = this.#takeWhere((delivery) => this.isTransacted && delivery.consumer === consumer);
    giveBack(returned, false);
    consumer.close();
  }

  /** `isAbrupt` if the connection ends with it: the client may have seen anything that it was sent. */
  close(isAbrupt: boolean): void {
    undo(this.#local?.work ?? []);
    this.#local = undefined;
    const returned = this.#takeWhere(() => true);
    giveBack(returned, isAbrupt);
    for (const consumer of this.consumers) this.closeConsumer(consumer);
  }

  /** Adds the listed deliveries to the transaction, and begins the next. */
  #endTransaction(acks: readonly Ack[]): Transaction {
    const transaction = this.#local;
    if (!transaction) throw new Refusal(RC.notValidNow);
    this.#enlist(transaction, acks);
    this.#local = newTransaction();
    return transaction;
  }

  #enlist(transaction: Transaction, acks: readonly Ack[]): void {
    for (const { consumer, entry } of this.#takeListed(acks)) {
      const { backlog } = consumer.source;
      transaction.work.push({
        commit: () => backlog.acknowledge(),
        rollBack: () => backlog.giveBack(entry, true),
      });
    }
  }

  #takeListed(acks: readonly Ack[]): Delivery[] {
    const upTo = new Map(acks.map(({ consumer, sequence }) => [consumer, sequence]));
    const last = Math.max(0, ...upTo.values());
    return this.#takeWhere(({ consumer, sequence }) => sequence <= (upTo.get(consumer.id) ?? 0), last);
  }

  #takeWhere(isWanted: (delivery: Delivery) => boolean, lastSequence = Infinity): Delivery[] {
    const taken: Delivery[] = [];
    for (const delivery of this.#outstanding) {
      if (delivery.sequence > lastSequence) break;
      if (isWanted(delivery) && this.#outstanding.delete(delivery)) taken.push(delivery);
    }
    return taken;
  }
}

/** Goes backwards, so that each message returns to the front of its backlog, where that is cheap. */
function giveBack(deliveries: Delivery[], wereSeen: boolean): void {
  for (const { consumer, entry } of deliveries.toReversed())
    consumer.source.backlog.giveBack(entry, wereSeen);
}
