import type { Delivery, Sender } from 'rhea';
import { Fault, faultOf } from '../../common/errors';
import { beginCommit, CANCELLED, noteCommitRefused, type Cancellation } from '../../engine/cancellation';
import type { Outcome } from '../../engine/sink';
import type { Address } from '../../message/message';
import { nameOf } from '../mq/puts';
import { errorOf, type AmqpConnection } from './connection';
import { noCredit, refusal, tooLarge, type AmqpError } from './faults';
import { attachSender } from './links';
import { creditOf } from './rhea-internals';

/** An encoded message, ready to send. */
export interface Transfer {
  data: Buffer;
  destination: Address;
  chosenByMessage: boolean;
  cancellation?: Cancellation;
}

/** Each holds a handle on the queue manager, which allows 256 by default. */
const MAX_LINKS = 64;
const CREDIT_WAIT_MS = 2000;
const STANDARD_FORMAT = 0;

/** Undefined until the server has decided. */
function outcomeOf(delivery: Delivery, { destination, chosenByMessage }: Transfer): Outcome | undefined {
  const state = delivery.remote_state as
    { error?: AmqpError; constructor: { composite_type?: string } } | undefined;
  if (state?.constructor.composite_type === 'accepted') return 'committed';
  return delivery.remote_settled ? refusal(state?.error, nameOf(destination), chosenByMessage) : undefined;
}

const isSame = (one: Address, other: Address): boolean => one.kind === other.kind && one.name === other.name;

/** Sends messages unsettled. Only the server's `accepted` counts as a commit. */
export class Writer {
  /** By name, with the one that was used last at the end. */
  readonly #links = new Map<string, { link: Sender; address: Address }>();

  /** `depth` is how many messages may await their outcome. Above 1, a refused message can be overtaken. */
  constructor(
    readonly connection: AmqpConnection,
    public depth = 1,
  ) {}

  /** As `Sink.write`. A Fault in the batch is that message's outcome. */
  async write(batch: readonly (Transfer | Fault)[]): Promise<Outcome[]> {
    const outcomes: Outcome[] = [];
    try {
      for (let next = batch[0]; next; next = batch[outcomes.length]) {
        if (this.connection.fault) throw this.connection.fault;
        const some = next instanceof Fault ? [next] : await this.#sendSome(next, batch, outcomes.length);
        outcomes.push(...some);
        const stop = some.find((outcome) => outcome instanceof Fault && outcome.kind !== 'message');
        if (stop instanceof Fault) throw stop;
      }
      return outcomes;
    } catch (error) {
      const fault = faultOf(error);
      if (fault.kind === 'connection') this.connection.lose(fault);
      return batch.map((_, index) => outcomes[index] ?? fault);
    }
  }

  /** As in a `Sink`. A link that is attached sends nothing by itself. */
  tryDestination(destination: Address): Promise<Fault | undefined> {
    return this.#linkFor({ destination, chosenByMessage: false }).then(() => undefined, faultOf);
  }

  /** Sends `first`, which is at `start`, and those right behind it that can go with it. */
  async #sendSome(first: Transfer, batch: readonly (Transfer | Fault)[], start: number): Promise<Outcome[]> {
    let link: Sender;
    try {
      link = await this.#linkFor(first);
    } catch (error) {
      return [faultOf(error)];
    }
    // rhea gives a huge limit as bytes.
    const most = (Number.isInteger(link.max_message_size) && link.max_message_size) || Infinity;
    const { length } = first.data;
    if (length > most)
      return [tooLarge(`it has ${length} bytes, and ${nameOf(first.destination)} takes ${most}`)];
    const sent: [Delivery, Transfer][] = [];
    for (const next of batch.slice(start, start + Math.min(this.depth, creditOf(link)))) {
      if (next instanceof Fault || !isSame(next.destination, first.destination) || next.data.length > most)
        break;
      if (!beginCommit([next])) break;
      sent.push([link.send(next.data, undefined, STANDARD_FORMAT), next]);
    }
    if (sent.length === 0) return [CANCELLED];
    const outcomes: Outcome[] = [];
    for (const [delivery, transfer] of sent) {
      const isOver = (): boolean =>
        outcomeOf(delivery, transfer) !== undefined || this.connection.isDetached(link);
      await this.connection.until(isOver).catch(() => undefined);
      const outcome = outcomeOf(delivery, transfer);
      if (outcome instanceof Fault) noteCommitRefused([transfer]);
      outcomes.push(outcome ?? this.#unanswered(link, transfer, sent.length === 1));
    }
    return outcomes;
  }

  /** The link or the connection has ended first. rhea would keep the delivery for ever, so both are given up. */
  #unanswered(link: Sender, { destination, chosenByMessage }: Transfer, wasAlone: boolean): Fault {
    const { connection } = this;
    const fault = connection.isDetached(link)
      ? refusal(errorOf(link), nameOf(destination), chosenByMessage)
      : faultOf(connection.fault);
    const lost = Fault.from('connection', fault);
    connection.lose(lost);
    if (fault.kind !== 'message') return lost;
    // Only sending them singly shows which message it was.
    this.depth = 1;
    return wasAlone ? fault : lost;
  }

  /** Resolves with a link that has credit. Rejects with a Fault. */
  async #linkFor({ destination, chosenByMessage }: Omit<Transfer, 'data'>): Promise<Sender> {
    const { connection } = this;
    const known = this.#links.get(destination.name);
    const isUsable = known && isSame(known.address, destination) && !connection.isDetached(known.link);
    const [oldest] = this.#links.values();
    const spare = known ?? (this.#links.size >= MAX_LINKS ? oldest : undefined);
    if (spare) this.#links.delete(spare.address.name);
    if (spare && !isUsable) {
      spare.link.close();
      await connection.detached(spare.link);
    }
    const link = isUsable ? known.link : await attachSender(connection, destination, chosenByMessage);
    this.#links.set(destination.name, { link, address: destination });

    if (creditOf(link) <= 0) {
      const waited = AbortSignal.timeout(CREDIT_WAIT_MS);
      while (creditOf(link) <= 0 && !waited.aborted && !connection.fault && !connection.isDetached(link))
        await connection.changed.waitUnlessAborted(waited);
    }
    if (connection.fault) throw connection.fault;
    if (connection.isDetached(link)) throw refusal(errorOf(link), nameOf(destination), chosenByMessage);
    if (creditOf(link) <= 0) throw noCredit(nameOf(destination));
    return link;
  }
}
