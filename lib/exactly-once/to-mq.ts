// Outputs for another queue manager than the source's.
import { Fault } from '../common/errors';
import type { MqEnd } from '../connectors/mq/adapters';
import { completeDescriptor, pack, unpack } from '../connectors/mq/codec/mqmd';
import { lengthOf, wholeDataOf } from '../connectors/mq/codec/put-data';
import type { OpenUnit } from '../connectors/mq/input-session';
import { closedFault } from '../connectors/mq/process/open-session';
import { nameOf } from '../connectors/mq/puts';
import { faultOfPut } from '../connectors/mq/reasons';
import type { MqSession, Put, RawMessage } from '../connectors/mq/session';
import type { Refusals, Transaction } from '../engine/transaction';
import { DestinationSide } from './destination-side';
import type { StateEntry } from './entries';
import { UNLIMITED } from './output-puts';
import type { Participant } from './participant';
import { nextState, stampOf, type State } from './state';
import { StateStore } from './state-store';

const ATTACHMENT = 'puts';
const LENGTH_BYTES = 4;

type Addressing = Omit<Put, 'md' | 'data'> & { length: number };

/** The length of a JSON list that addresses them, that list, and then each descriptor with its data. */
export function encodePuts(puts: readonly Put[]): Buffer {
  const { bytes } = pack(puts.map((put) => ({ md: completeDescriptor(put.md), data: wholeDataOf(put) })));
  const list = puts.map(({ destination, retain, keepContext, bind, data }): Addressing => {
    return { destination, retain, keepContext, bind, length: lengthOf({ data }) };
  });
  const json = Buffer.from(JSON.stringify(list));
  const length = Buffer.alloc(LENGTH_BYTES);
  length.writeUInt32BE(json.length);
  return Buffer.concat([length, json, bytes]);
}

/** The outbox of the source's state. */
export function putsIn({ attachments }: State): (Put & RawMessage)[] {
  const encoded = attachments.get(ATTACHMENT);
  if (!encoded) return [];
  const end = LENGTH_BYTES + encoded.readUInt32BE();
  const list = JSON.parse(encoded.toString('utf8', LENGTH_BYTES, end)) as Addressing[];
  const messages = unpack({ bytes: encoded.subarray(end), dataLengths: list.map(({ length }) => length) });
  return list.map((addressing, index) => ({ ...addressing, ...(messages[index] as RawMessage) }));
}

/** Both ends can use one state queue, so their keys differ. */
export function destinationStoreOf({ key, peerQueue }: StateEntry): StateStore {
  return new StateStore(peerQueue, Buffer.from(key, 'hex').reverse().toString('hex'));
}

const lastTransactionOf = ({ id, record: { transaction } }: State): string | undefined =>
  transaction && stampOf(id, transaction).toString('hex');

/** The source's commit keeps a copy of the puts, until the destination's state shows that it has committed them. */
export class ToMq implements Participant {
  onChange: (lost?: Fault) => void = () => undefined;
  isPending = false;

  readonly #side: DestinationSide;
  readonly #store: StateStore;
  /** The destination's. */
  #state: State | undefined;
  /** The connection whose unit of work has the puts of the open transaction. */
  #session: MqSession | undefined;

  constructor(end: MqEnd, entry: StateEntry) {
    this.#side = new DestinationSide(end, UNLIMITED);
    this.#side.onLost = (fault) => this.onChange(fault);
    this.#store = destinationStoreOf(entry);
  }

  get isDue(): boolean {
    return this.isPending;
  }

  get maxOutputs(): number {
    return this.#side.batchLimit.count;
  }

  connect(next: State): Promise<void> {
    return this.#side.run([], async (unit) => {
      // Puts may be left from a transaction that the source did not commit.
      await unit.session.back();
      const previous = await this.#store.read(
        unit.session,
        next.record.destinationId ? undefined : () => undefined,
      );
      const { rule, instance, holder } = next.record;
      const state = { ...nextState(previous), epoch: previous.epoch + 1 };
      Object.assign(state.record, { rule, instance, holder });
      await this.#store.commit(unit.session, previous, state);
      this.#state = state;
      next.record.destinationId = state.id;
      return true;
    });
  }

  async recover(source: State): Promise<void> {
    const puts = putsIn(source);
    this.isPending = puts.length > 0;
    if (!this.isPending || this.#state?.record.taken === lastTransactionOf(source)) return;
    await this.#side.run([], async (unit) => {
      const { done, failure } = await unit.session.put(puts, { commit: false });
      const refused = puts[done];
      if (!failure || !refused) return this.#commit(unit, source);
      // They have left their source, so even one that is at fault must wait.
      const fault = faultOfPut(failure, nameOf(refused.destination), false);
      throw fault.kind === 'message' ? Fault.from('config', fault) : fault;
    });
  }

  async prepare(transaction: Transaction, next: State): Promise<Refusals> {
    let refusals: Refusals = new Map();
    next.attachments.delete(ATTACHMENT);
    if (transaction.outputs.length === 0) return refusals;
    await this.#side.run([], async (unit) => {
      this.#session = unit.session;
      refusals = await this.#side.put(unit, transaction);
      return refusals.size === 0;
    });
    if (refusals.size > 0) return refusals;
    next.attachments.set(ATTACHMENT, encodePuts(this.#side.outputs.puts));
    return refusals;
  }

  async complete(source: State): Promise<void> {
    this.isPending = source.attachments.has(ATTACHMENT);
    if (!this.isPending) return;
    await this.#side.run([], (unit) => {
      if (unit.session !== this.#session) throw closedFault();
      return this.#commit(unit, source);
    });
  }

  close(): Promise<void> {
    return this.#side.close();
  }

  async #commit({ session }: OpenUnit, source: State): Promise<true> {
    const previous = this.#state;
    if (!previous) throw new RangeError('a commit before recovery');
    const state = nextState(previous);
    state.record.taken = lastTransactionOf(source);
    await this.#store.commit(session, previous, state);
    this.#state = state;
    return true;
  }
}
