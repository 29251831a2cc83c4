import type { DeadLetters } from './dead-letters';
import { logicalIdOf, type LogicalOrder } from './logical-order';
import type { InputHandle, MessageId, MqSession, RawMessage } from './session';
import { BackedOut, keyOf, type Uncommitted, type UnitOfWork } from './unit-of-work';

/** For committing part of a unit of work. After the last round, the messages stay on the queue. */
const MAX_ROUNDS = 3;
/** Messages that are removed in one commit. */
const MAX_REMOVED = 500;
/** Gets by id in one call, which has one deadline. On a slow link, many would miss it at every try. */
const MAX_IDS = 30;

interface Parts {
  session: MqSession;
  /** It changes when the input is opened again. */
  handle: () => InputHandle;
  owner: { readonly backedOut: BackedOut; decode(raw: RawMessage, now: number): Uncommitted };
  deadLetters: DeadLetters;
  order: LogicalOrder | undefined;
}

function* chunksOf(messages: readonly Uncommitted[], size: number): Generator<Uncommitted[]> {
  for (let at = 0; at < messages.length; at += size) yield messages.slice(at, at + size);
}

/**
 * Gets chosen messages again after a backout, which is the only way to commit part of a unit of work. It uses the
 * input's own handle, so under a selector an id reaches only a message that matches.
 */
export class GetsById {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Not by its group otherwise, which on z/OS would need the queue to be indexed by group. */
  readonly idOf = ({ md }: RawMessage): MessageId => (this.#parts.order ? logicalIdOf(md) : md.MsgId);

  /** After a rejection, the caller must back out. */
  async get(messages: readonly Uncommitted[]): Promise<RawMessage[]> {
    const { session, handle } = this.#parts;
    const found: RawMessage[] = [];
    for (const chunk of chunksOf(messages, MAX_IDS)) {
      const ids = chunk.map(({ raw }) => this.idOf(raw));
      found.push(...(await session.getById(handle(), ids)));
    }
    return found;
  }

  /** Gets these in order to commit them. False if one is missing. */
  async getAll(messages: Uncommitted[]): Promise<boolean> {
    await this.#markNextMember(messages);
    return (await this.#getAgain(messages)).found.length === messages.length;
  }

  /**
   * Gets the acknowledged messages, commits, and returns those. A message that is not provably the same one
   * stays on the queue.
   */
  async removeAcknowledged(unit: UnitOfWork): Promise<Set<Uncommitted>> {
    const { session } = this.#parts;
    const removed = new Set<Uncommitted>();
    const removable = unit.removable(this.idOf);
    await this.#markNextMember(removable);
    for (let wanted of chunksOf(removable, MAX_REMOVED)) {
      for (let round = 0; round < MAX_ROUNDS && wanted.length > 0; round++) {
        const { found, failedIds } = await this.#getAgain(wanted);
        if (failedIds.size === 0) {
          await session.commit();
          for (const message of found) removed.add(message);
          break;
        }
        await session.back();
        wanted = wanted.filter(({ raw }) => !failedIds.has(keyOf(this.idOf(raw))));
      }
    }
    return removed;
  }

  /** An id fails if it gets a different message, or one that can no longer be dead-lettered. */
  async #getAgain(wanted: Uncommitted[]): Promise<{ found: Uncommitted[]; failedIds: Set<string> }> {
    const expected = new BackedOut(wanted);
    const found: Uncommitted[] = [];
    const failedIds = new Set<string>();
    for (const raw of await this.get(wanted)) {
      const message = expected.take(raw);
      if (message) found.push(message);
      else this.#rememberIfNew(raw);
      const refusal = message?.move && (await this.#parts.deadLetters.put(raw, message.move));
      if (!message || refusal) failedIds.add(keyOf(this.idOf(raw)));
    }
    return { found, failedIds };
  }

  async #markNextMember(removable: readonly Uncommitted[]): Promise<void> {
    const { order, handle } = this.#parts;
    const next = await order?.markNext(
      handle(),
      removable.map(({ raw }) => raw),
    );
    if (next) this.#rememberIfNew(next);
  }

  /** The backout that follows would make a new message look redelivered. */
  #rememberIfNew(raw: RawMessage): void {
    const { owner } = this.#parts;
    if (raw.md.BackoutCount === 0) owner.backedOut.add(owner.decode(raw, Date.now()));
  }
}
