// Saves the outbox of a state that an operator has resolved.
import { setTimeout as sleep } from 'node:timers/promises';
import { Fault } from '../common/errors';
import { fromMq } from '../connectors/mq/convert/from-mq';
import type { MqSession, RawMessage } from '../connectors/mq/session';
import { messageOf } from '../connectors/mqtt/convert';
import { restored } from '../connectors/mqtt/escaping';
import type { Message } from '../message/message';
import type { Ends } from './ends';
import type { Role } from './entries';
import { NeedsOperator } from './faults';
import { unsentIn } from './outbox';
import type { RegisteredState } from './registered-state';
import { withSession } from './settle';
import { decodeRecord, joinAttachment, partIdsOf, readMsgId, type State } from './state';
import { StateStore } from './state-store';
import { putsIn } from './to-mq';

/** Far longer than MQ keeps a dead connection. A state that a program removed never comes back. */
const LOOK_FOR_MS = 7 * 24 * 3_600_000;
const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 600_000;

export const SAVED_FROM_OUTBOX = new Fault(
  'message',
  'OUTBOX_RESOLVED',
  'an operator resolved its rule while it was being sent, so it may have arrived',
  'Check at its destination, and then send or discard it.',
);

function ifReadable<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof NeedsOperator) return undefined;
    throw error;
  }
}

/** All that can still be read. A state that lacks its marker, or one attachment, still tells what was committed. */
export function salvage(queue: string, copies: readonly RawMessage[]): { state?: State; wasWhole: boolean } {
  const found = copies.map(({ md, data }) => ({ ...readMsgId(md.MsgId), data }));
  const marked = found.flatMap(({ id, isMarker }) => (isMarker ? id : []));
  const [only, ...others] = found.filter(
    ({ id, isState, epoch }) => isState && epoch > 0 && (marked.length === 0 || marked.includes(id)),
  );
  const decoded = only && others.length === 0 && ifReadable(() => decodeRecord(queue, only.data));
  if (!decoded) return { wasWhole: false };
  const { id, epoch, count } = only;
  const references = Object.entries(decoded.references);
  const attachments = new Map<string, Buffer>();
  for (const [name, reference] of references) {
    const parts = partIdsOf(id, reference).flatMap(
      (partId) => copies.find(({ md }) => md.MsgId.equals(partId))?.data ?? [],
    );
    const data = ifReadable(() => joinAttachment(queue, name, reference, parts));
    if (data) attachments.set(name, data);
  }
  const state = { id, epoch, count, record: decoded.record, attachments };
  return { state, wasWhole: attachments.size === references.length };
}

export function outboxOf(state: State, { entry: { role } }: RegisteredState, ends: Ends): Message[] {
  // The dead letters of an MQTT source are saved before they are sent.
  if (role === 'to-mqtt') return unsentIn(state).map((publication) => messageOf(restored(publication)));
  const options = { requests: ends.mq().requests, now: Date.now() };
  return putsIn(state).map((put) => fromMq(put, { ...options, input: put.destination }).message);
}

/** The ids of the states that have a marker in `copies` and cannot be seen, if they can have an outbox. */
export function lockedIn(copies: readonly RawMessage[], role: Role): string[] {
  const found = role === 'to-mqtt' || role === 'to-mq' ? copies.map(({ md }) => readMsgId(md.MsgId)) : [];
  return found.flatMap(({ id, isMarker }) =>
    isMarker && !found.some((one) => one.isState && one.id === id) ? id : [],
  );
}

/** Without `until`, that state is no longer looked for. */
function lookFor(registered: RegisteredState, id: string, until?: number): void {
  const others = Object.entries(registered.entry.locked ?? {}).filter(([other]) => other !== id);
  const all = until === undefined ? others : [...others, [id, until] as const];
  registered.update({ locked: all.length > 0 ? Object.fromEntries(all) : undefined });
}

export function noteLocked(registered: RegisteredState, ids: readonly string[]): void {
  for (const id of ids) lookFor(registered, id, Date.now() + LOOK_FOR_MS);
}

async function salvageIfFree(
  registered: RegisteredState,
  ends: Ends,
  id: string,
  session: MqSession,
): Promise<void> {
  const { queue, key, locked } = registered.entry;
  const store = new StateStore(queue, key, (msgId) => readMsgId(msgId).id === id);
  const copies = await store.copy(session);
  const { state } = salvage(queue, copies);
  if (!state && Date.now() < (locked?.[id] ?? 0)) return;
  const outbox = state ? outboxOf(state, registered, ends) : [];
  if (outbox.length > 0) {
    await registered.setAside(outbox, SAVED_FROM_OUTBOX);
    registered.warn('The state that was resolved while locked is free, and the sidebar lists its messages.');
  }
  // After a stop in the next step, it must not be waited for again.
  lookFor(registered, id, 0);
  // Its holder may still be alive, so a version that has not been seen must stay.
  await new StateStore(queue, key, (msgId) => copies.some(({ md }) => md.MsgId.equals(msgId))).clear(session);
  if ((await store.copy(session)).length === 0) lookFor(registered, id);
}

/** Looks for the locked states until each is salvaged or given up. Rejects with a Fault. */
export async function salvageLocked(
  registered: RegisteredState,
  ends: Ends,
  signal: AbortSignal,
): Promise<void> {
  for (let wait = FIRST_WAIT_MS; registered.entry.locked; wait = Math.min(2 * wait, MAX_WAIT_MS)) {
    await sleep(wait, undefined, { signal, ref: false });
    await withSession(ends.mq(), signal, async (session) => {
      for (const id of Object.keys(registered.entry.locked ?? {}))
        await salvageIfFree(registered, ends, id, session);
    });
  }
}
