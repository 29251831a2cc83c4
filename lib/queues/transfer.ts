// Moves, replays or discards messages of a queue, each with its get and its put in one unit of work.
import { LRUCache } from 'lru-cache';
import { Fault } from '../common/errors';
import { isBlankId } from '../connectors/mq/codec/mqmd';
import { MQC } from '../connectors/mq/constants';
import { hasReason } from '../connectors/mq/reasons';
import type { BrowsedMessage, InputHandle, RawMessage } from '../connectors/mq/session';
import { CANCELLED, faultOn, type Access } from './access';
import { findMessage, keyOf } from './keys';
import { select } from './selection';
import { Sender, type PlannedPut, type RunOptions, type SenderContext } from './sender';
import { Tally } from './tally';
import type { Outcome, Selection } from './views';

const MAX_GROUPS = 10_000;

const BEHIND_ITS_GROUP = new Fault(
  'message',
  'GROUP_MEMBER_LEFT',
  'an earlier member or segment of its group stays, and it must not overtake that',
  'Deal with that one first.',
);

export interface Action {
  /** The one queue that all go to, if there is one. It is tried before any message is touched. */
  to?: string;
  /** What to put for a message, or why it stays. Without it, messages are discarded. */
  plan?: (raw: RawMessage) => PlannedPut | Fault;
}

/**
 * A message is browsed, then put, and only then got under the cursor. So one that is refused has not been
 * touched, and keeps its place and its backout count.
 */
class Transfer {
  readonly sender: Sender<BrowsedMessage>;
  readonly #groupsLeft = new LRUCache<string, true>({ max: MAX_GROUPS });
  /** For finding messages again without moving the cursor of the walk. */
  #spare: InputHandle | undefined;
  readonly #context: SenderContext;
  readonly #queue: string;
  readonly #action: Action;

  constructor(context: SenderContext, queue: string, action: Action) {
    this.sender = new Sender(context);
    this.#context = context;
    this.#queue = queue;
    this.#action = action;
  }

  /** The input's cursor is on the message. */
  async take(input: InputHandle, message: BrowsedMessage): Promise<void> {
    const { session, tally } = this.#context;
    const { MsgId, GroupId } = message.md;
    const group = isBlankId(GroupId) ? '' : GroupId.toString('hex');
    const leave = (why: Fault): Promise<void> => {
      if (group) this.#groupsLeft.set(group, true);
      tally.countLeft(why, MsgId.toString('hex'));
      return this.sender.commitIfDue();
    };
    const planned = this.#action.plan?.(message);
    if (planned instanceof Fault) return leave(planned);
    const refusal =
      planned && (this.#groupsLeft.has(group) ? BEHIND_ITS_GROUP : await this.sender.put(planned));
    if (refusal) return leave(refusal);

    let got: RawMessage | undefined;
    try {
      got = await session.getUnderCursor(input, true);
    } catch (error) {
      const undone = hasReason(error, MQC.MQRC_SYNCPOINT_LIMIT_REACHED) ? await this.sender.back() : [];
      if (undone.length === 0) throw error;
      this.sender.maxUnit = undone.length;
      return this.#takeAgain([...undone, message]);
    }
    if (got) return this.sender.add(message, message.length, planned?.put.destination);
    tally.gone++;
    // Its copy must not be committed, and MQ can only undo the whole unit of work.
    if (planned) await this.#takeAgain(await this.sender.back());
  }

  /** Each in a unit of work of its own, so that a competing reader cannot undo them over and over. */
  async #takeAgain(messages: BrowsedMessage[]): Promise<void> {
    const { session, tally, signal } = this.#context;
    for (const message of messages) {
      const spare = (this.#spare ??= await session.openQueue(this.#queue, false, true));
      const found = await findMessage(session, spare, keyOf(message, 0), { signal, onward: false });
      if (found) await this.take(spare, found);
      else tally.gone++;
      await this.sender.commit();
    }
  }
}

/** Rejects with a Fault if it cannot begin. */
export function transfer(
  access: Access,
  queue: string,
  selection: Selection,
  action: Action,
  { signal, onProgress, waitSeconds }: RunOptions & { signal: AbortSignal },
): Promise<Outcome> {
  const tally = new Tally(onProgress);
  const run = access.use(queue, signal, async (session) => {
    const { input, base } = await access.openToChange(session, queue);
    const work = new Transfer({ access, session, tally, signal, waitSeconds, source: base }, queue, action);
    const { to } = action;
    const refusal = to === undefined ? undefined : await work.sender.refusalBy({ kind: 'queue', name: to });
    if (refusal) throw refusal;
    const messages = await select(selection, { session, input, tally, signal, count: 1 });
    try {
      tally.report('working');
      for await (const message of messages) {
        await work.take(input, message);
        tally.report('working');
      }
      await work.sender.commit();
      return tally.outcome();
    } catch (error) {
      const fault = faultOn(queue, error, signal);
      if (fault !== CANCELLED) return tally.outcome(fault);
      // A cancel comes only between messages, and a backout would raise their backout counts.
      return work.sender.commit().then(
        () => tally.outcome(fault),
        (failure: unknown) => tally.outcome(faultOn(queue, failure, signal)),
      );
    }
  });
  return run.catch((error: unknown) => {
    if (error === CANCELLED) return tally.outcome(error);
    throw error;
  });
}
