// An operator's way out of a doubt that cannot end by itself.
import { faultOf } from '../common/errors';
import { xidText } from '../connectors/amlen/xa';
import { sideClientId } from '../connectors/broker/target';
import { Dialer } from '../connectors/mqtt/dialer';
import { MAX_WINDOW } from '../connectors/mqtt/inflight';
import type { Decision } from './branches';
import type { Ends } from './ends';
import { outboxClientId } from './outbox';
import type { RegisteredState } from './registered-state';
import { lockedIn, noteLocked, outboxOf, salvage, SAVED_FROM_OUTBOX } from './salvage';
import { removeFromPeer, withSession } from './settle';
import { openBranches } from './to-native';

/** What to assume of a prepared XA branch whose state cannot tell. `undelivered` can repeat, and `delivered` can lose. */
export const ASSUMPTIONS = ['undelivered', 'delivered'] as const;
export type Assumption = (typeof ASSUMPTIONS)[number];

/** What is known before anything is changed. */
export interface Findings {
  /** The state's messages, in base64. */
  messages: { msgId: string; data: string }[];
  branches: { xid: string; decision: Decision; isAssumed: boolean }[];
  /** False if the state, or an attachment of it, could not be read. */
  wasWhole: boolean;
  /** Its outbox is saved once MQ frees it. */
  isLocked: boolean;
  /** How many messages of its outbox are saved and listed. */
  saved: number;
  /** For a rule that is gone: why a server was left as it is. */
  skipped: string[];
}

/** A broker such as Mosquitto passes a message on only at its PUBREL, and the state may not show which await one. */
async function releaseAll({ entry }: RegisteredState, ends: Ends, signal: AbortSignal): Promise<void> {
  if (!entry.stateId || !entry.role.endsWith('mqtt')) return;
  const session = { clientId: outboxClientId(entry.prefix, entry.stateId), durable: true, mayBeNew: true };
  const connection = await new Dialer(ends.broker()).dial(session, signal);
  try {
    if (connection.sessionPresent)
      connection.release(Array.from({ length: MAX_WINDOW }, (_, index) => index + 1));
    while (connection.inFlight > 0) await connection.nextAck();
  } finally {
    await connection.close();
  }
}

/**
 * Ends the state's branches, saves its outbox, and removes it, so that its rule starts afresh. `record` is called
 * before any of that. Rejects with a Fault.
 */
export async function resolveState(
  registered: RegisteredState,
  ends: Ends,
  { assume, record }: { assume: Assumption; record: (findings: Findings) => void },
  signal: AbortSignal,
): Promise<void> {
  const { entry, isLeftover } = registered;
  const skipped: string[] = [];
  const step = async <Result>(action: () => Promise<Result>): Promise<Result | undefined> => {
    try {
      return await action();
    } catch (error) {
      if (!isLeftover) throw error;
      skipped.push(faultOf(error).reason);
      return undefined;
    }
  };
  const store = registered.openStore();
  const found = await step(() => withSession(ends.mq(), signal, (session) => store.copy(session)));
  const names = { clientId: sideClientId(entry.prefix, 'resolve'), key: entry.key };
  const amlen = entry.role.endsWith('native')
    ? await step(() => openBranches(ends.broker(), names, signal))
    : undefined;
  try {
    const copies = found ?? [];
    const { state, wasWhole } = salvage(entry.queue, copies);
    const assumed = (assume === 'delivered') === (entry.role === 'from-native') ? 'commit' : 'roll-back';
    // No takeover has happened, so a branch of the state's own epoch is an earlier connection's too.
    const next = state && { ...state, epoch: state.epoch + 1 };
    const branches = ((await amlen?.branches.list()) ?? []).map((xid) => {
      const known = next && amlen?.branches.decisionFor(xid, next);
      return { xid, decision: known ?? assumed, isAssumed: !known };
    });
    const outbox = state ? outboxOf(state, registered, ends) : [];
    const lockedIds = lockedIn(copies, entry.role);
    record({
      messages: copies.map(({ md, data }) => ({
        msgId: md.MsgId.toString('hex'),
        data: data.toString('base64'),
      })),
      branches: branches.map(({ xid, ...rest }) => ({ xid: xidText(xid), ...rest })),
      wasWhole,
      isLocked: lockedIds.length > 0,
      saved: outbox.length,
      skipped,
    });
    if (found) noteLocked(registered, lockedIds);
    else registered.update({ locked: undefined });
    for (const { xid, decision } of branches) await amlen?.branches.force(xid, decision);
    await step(() => releaseAll(registered, ends, signal));
    if (outbox.length > 0) await registered.setAside(outbox, SAVED_FROM_OUTBOX);
  } finally {
    await amlen?.session.connection.close();
  }
  await step(() => removeFromPeer(registered, ends, signal));
  if (found) await withSession(ends.mq(), signal, (session) => store.clear(session));
}
