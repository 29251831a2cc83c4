import { Fault } from '../common/errors';
import { FORMAT } from '../connectors/mq/codec/headers';
import {
  MqError,
  type InputHandle,
  type MqSession,
  type Put,
  type RawMessage,
} from '../connectors/mq/session';
import {
  faultOfStateQueue,
  stateChanged,
  stateDamaged,
  stateLocked,
  stateMissing,
  stateQueueNotLocal,
} from './faults';
import {
  decodeRecord,
  encodeRecord,
  joinAttachment,
  markerIdOf,
  newState,
  partIdsOf,
  readMsgId,
  splitAttachment,
  stateIdOf,
  type Reference,
  type References,
  type State,
} from './state';

/** A state has two messages, a dozen pages of keys, and a message for each MiB of its outbox. */
const MAX_MESSAGES = 10_000;
/** The holder's own commit hides the state for a moment too. */
const LOOKS = 3;
const MARKER = Buffer.from('This marks the state of an exactly-once rule of amlen-mq. Do not remove it.');

/** The commit of a state failed, and may or may not have happened. */
export class CommitFailed extends Fault {}

/** Reads and writes the messages of one key on a state queue. Each method rejects with a Fault. */
export class StateStore {
  readonly #queue: string;
  readonly #key: Buffer;
  readonly #includes: (msgId: Buffer) => boolean;
  readonly #handles = new WeakMap<MqSession, InputHandle>();
  /** Of the attachments that have been read or committed. */
  readonly #references = new WeakMap<Buffer, Reference>();
  /** The messages of a second, unused state, which go with the next commit. */
  #unused: Buffer[] = [];

  /** It sees only the messages whose MsgId it `includes`. */
  constructor(queue: string, key: string, includes: (msgId: Buffer) => boolean = () => true) {
    this.#includes = includes;
    this.#queue = queue;
    this.#key = Buffer.from(key, 'hex');
  }

  /** Needs an empty unit of work, and leaves one. With `beforeCreating`, it makes a state if there is none. */
  read(session: MqSession, beforeCreating?: () => void): Promise<State> {
    return this.#use(session, async (handle) => {
      if ((await this.#list(session, handle)).length === 0) {
        if (!beforeCreating) throw stateMissing(this.#queue);
        beforeCreating();
        await this.#create(session, handle);
      }
      for (let look = 0; look < LOOKS; look++) {
        const state = await this.#look(session, handle);
        if (state) return state;
      }
      throw stateLocked(this.#queue);
    });
  }

  /** Replaces `previous`, and commits the unit of work. After a rejection, the caller must back out. */
  commit(session: MqSession, previous: State, next: State): Promise<void> {
    const ids = [stateIdOf(previous), ...this.#unused];
    for (const [name, data] of previous.attachments) {
      const reference = this.#references.get(data);
      if (reference && next.attachments.get(name) !== data) ids.push(...partIdsOf(previous.id, reference));
    }
    const puts: Put[] = [];
    const references: References = {};
    for (const [name, data] of next.attachments) {
      let reference = previous.attachments.get(name) === data ? this.#references.get(data) : undefined;
      if (!reference) {
        const { parts, ...split } = splitAttachment(data);
        this.#references.set(data, (reference = split.reference));
        const partIds = partIdsOf(next.id, reference);
        puts.push(...parts.map((part, index) => this.#putOf(partIds[index], part, FORMAT.none)));
      }
      references[name] = reference;
    }
    puts.push(this.#putOf(stateIdOf(next), encodeRecord(next.record, references), FORMAT.text));
    return this.#use(session, async (handle) => {
      await this.#replace(session, handle, ids, puts);
      this.#unused = [];
    });
  }

  /** Every message of the key that is not locked. It needs an empty unit of work, and leaves one. */
  copy(session: MqSession): Promise<RawMessage[]> {
    return this.#use(session, async (handle) => {
      const messages = await session.getById(handle, await this.#list(session, handle));
      await session.back();
      return messages;
    });
  }

  /** Removes every message of the key that is not locked. */
  clear(session: MqSession): Promise<void> {
    return this.#use(session, async (handle) =>
      this.#replace(session, handle, await this.#list(session, handle), []),
    );
  }

  async #use<Result>(session: MqSession, action: (handle: InputHandle) => Promise<Result>): Promise<Result> {
    try {
      const handle = this.#handles.get(session) ?? (await session.openQueue(this.#queue, false, true));
      this.#handles.set(session, handle);
      return await action(handle);
    } catch (error) {
      throw faultOfStateQueue(error, this.#queue);
    }
  }

  async #list(session: MqSession, handle: InputHandle): Promise<Buffer[]> {
    const descriptors = await session.browse(handle, MAX_MESSAGES, true, this.#key);
    return descriptors.map(({ MsgId }) => MsgId).filter(this.#includes);
  }

  async #create(session: MqSession, handle: InputHandle): Promise<void> {
    const state = newState();
    const marker = this.#putOf(markerIdOf(state.id), MARKER, FORMAT.text);
    const first = this.#putOf(stateIdOf(state), encodeRecord({}, {}), FORMAT.text);
    await this.#replace(session, handle, [], [marker, first]);
    if ((await this.#list(session, handle)).length === 0) throw stateQueueNotLocal(this.#queue);
  }

  /** Undefined if a state is locked. */
  async #look(session: MqSession, handle: InputHandle): Promise<State | undefined> {
    const found = (await this.#list(session, handle)).map(readMsgId);
    const markers = found.filter(({ isMarker }) => isMarker);
    if (markers.length === 0) throw stateDamaged(this.#queue, 'its marker is gone');
    const states = markers.flatMap(({ id }) => found.findLast((one) => one.isState && one.id === id) ?? []);
    const [chosen, ...others] = states.sort(
      (one, other) => other.epoch - one.epoch || (one.id < other.id ? -1 : 1),
    );
    if (!chosen || (chosen.epoch === 0 && states.length < markers.length)) return undefined;
    if (others.some(({ epoch }) => epoch > 0)) throw stateDamaged(this.#queue, 'there are two');
    // A get hides a marker from other connections, which is safe only once they would all choose this state.
    const otherMarkers = markers.filter(({ id }) => id !== chosen.id && chosen.epoch > 0);
    this.#unused = [...others.map(stateIdOf), ...otherMarkers.map(({ id }) => markerIdOf(id))];

    try {
      const [message] = await session.getById(handle, [stateIdOf(chosen)]);
      if (!message) return undefined;
      const { id, epoch, count } = chosen;
      const { record, references } = decodeRecord(this.#queue, message.data);
      const attachments = new Map<string, Buffer>();
      for (const [name, reference] of Object.entries(references)) {
        const parts = (await session.getById(handle, partIdsOf(id, reference))).map(({ data }) => data);
        const data = joinAttachment(this.#queue, name, reference, parts);
        this.#references.set(data, reference);
        attachments.set(name, data);
      }
      return { id, epoch, count, record, attachments };
    } finally {
      await session.back();
    }
  }

  async #replace(session: MqSession, handle: InputHandle, ids: Buffer[], puts: Put[]): Promise<void> {
    const result = await session.replace(handle, ids, puts).catch((error: unknown) => {
      const { kind, code, reason, cure } = faultOfStateQueue(error, this.#queue);
      throw new CommitFailed(kind, code, reason, cure);
    });
    if (result === 'missing') throw stateChanged(this.#queue);
    if (result !== 'committed') throw new MqError(result.verb, result.mqcc, result.mqrc);
  }

  #putOf(MsgId: Buffer | undefined, data: Buffer, Format: string): Put {
    return {
      destination: { kind: 'queue', name: this.#queue },
      md: { MsgId, CorrelId: this.#key, Format },
      data,
    };
  }
}
