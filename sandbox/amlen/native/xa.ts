import {
  ACTION,
  Encoder,
  int32,
  integerOf,
  isXidTooLong,
  MalformedError,
  RC,
  XA_FLAG,
  xid,
  xidOf,
  type Field,
  type Frame,
  type Xid,
} from '../../../lib/connectors/amlen/codec';
import type { Branches } from './branches';
import type { Connection } from './connection';
import { refuseIf } from './refusal';
import { acksOf, flagOf } from './request';
import type { Session } from './session';

type Run = (connection: Connection, frame: Frame) => { fields?: Field[]; body?: Buffer } | undefined;

/** What the scan of each session has yet to return. */
const scans = new WeakMap<Session, Xid[]>();

/** For a request that names a branch, and whose reply is only a return code. */
function onBranch(effect: (branches: Branches, id: Xid, session: Session, frame: Frame) => void): Run {
  return (connection, frame) => {
    const id = xidOf(frame.fields[0]);
    if (isXidTooLong(id)) throw new MalformedError('an xid that is too long');
    effect(connection.server.state.branches, id, connection.sessionOf(frame), frame);
    return {};
  };
}

const start = onBranch((branches, id, session, { fields }) => {
  const flags = integerOf(fields[1]);
  const how = flags & XA_FLAG.resume ? 'resume' : flags === XA_FLAG.none ? 'new' : 'join';
  session.enter(branches.start(id, session, how));
});

const end: Run = (connection, frame) => {
  const session = connection.sessionOf(frame);
  const flags = integerOf(frame.fields[0]);
  const acks = acksOf({ ...frame, fields: frame.fields.slice(1) });
  const { branch } = session;
  // Amlen never answers.
  if (!branch) return undefined;
  // It was prepared or finished before its end.
  refuseIf(branch.session !== session, RC.invalidParameter);
  session.leave(branch, acks);
  if (flags & XA_FLAG.fail) branch.transaction.isRollbackOnly = true;
  if (!(flags & XA_FLAG.suspend)) Object.assign(branch, { session: undefined, connection });
  return {};
};

/** A scan reads the branches as they were at its start. It ends when told to, or at a reply that is not full. */
const recover: Run = (connection, frame) => {
  const session = connection.sessionOf(frame);
  const [flags, max] = [integerOf(frame.fields[0]), integerOf(frame.fields[1])];
  refuseIf(max < 0, RC.notValidNow);
  const begun = flags & XA_FLAG.startScan ? undefined : scans.get(session);
  const left = flags === XA_FLAG.endScan ? [] : (begun ?? connection.server.state.branches.inDoubt);
  const found = left.splice(0, max);
  if (flags & XA_FLAG.endScan || found.length < max) scans.delete(session);
  else scans.set(session, left);
  const list = new Encoder();
  for (const id of found) list.value(xid(id));
  return { fields: [int32(found.length)], body: list.finish() };
};

/** By action. Each is a request to a session. */
export const XA_ACTIONS = new Map<number, Run>([
  [ACTION.xaStart, start],
  [ACTION.xaEnd, end],
  [ACTION.xaPrepare, onBranch((branches, id, session) => branches.prepare(id, session))],
  [
    ACTION.xaCommit,
    onBranch((branches, id, session, { fields }) => branches.commit(id, session, flagOf(fields[1]))),
  ],
  [ACTION.xaRollback, onBranch((branches, id, session) => branches.rollBack(id, session))],
  [ACTION.xaForget, onBranch((branches, id) => branches.forget(id))],
  [ACTION.xaRecover, recover],
]);
