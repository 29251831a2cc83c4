import { RC, xidText, type Xid } from '../../../lib/connectors/amlen/codec';
import { Refusal, refuseIf } from './refusal';
import { newTransaction, undo, type Transaction } from './transaction';

export interface Branch {
  readonly xid: Xid;
  readonly transaction: Transaction;
  stage: 'unprepared' | 'prepared' | 'heuristicCommit' | 'heuristicRollback';
  /** The only session that may touch it, from its start to its end, and while it is suspended. */
  session?: object;
  /** Once it has been ended, and until it is prepared: the connection with whose loss it rolls back. */
  connection?: object;
}

const NULL_FORMAT_ID = -1;

/** The XA branches of all clients. Each method throws a Refusal with Amlen's return code. */
export class Branches {
  readonly #branches = new Map<string, Branch>();

  /** Those that are prepared, or that an administrator has decided. */
  get inDoubt(): Xid[] {
    return [...this.#branches.values()].filter(({ stage }) => stage !== 'unprepared').map(({ xid }) => xid);
  }

  start(xid: Xid, session: object, how: 'new' | 'join' | 'resume'): Branch {
    refuseIf(xid.formatId === NULL_FORMAT_ID, RC.invalidParameter);
    const old = this.#branches.get(xidText(xid));
    refuseIf(how === 'resume' && old?.session !== session, RC.notFound);
    refuseIf(how === 'new' && old !== undefined, RC.branchInUse);
    const branch = old ?? { xid, transaction: newTransaction(), stage: 'unprepared' };
    checkSession(branch, session);
    this.#branches.set(xidText(xid), branch);
    return Object.assign(branch, { session, connection: undefined });
  }

  prepare(xid: Xid, session: object): void {
    const branch = this.#find(xid);
    refuseIf(branch.stage !== 'unprepared', RC.invalidOperation);
    checkSession(branch, session);
    this.#checkNotFailed(branch);
    Object.assign(branch, { stage: 'prepared', session: undefined, connection: undefined });
  }

  commit(xid: Xid, session: object, isOnePhase: boolean): void {
    const branch = this.#findUndecided(xid);
    refuseIf(branch.stage === 'unprepared' && !isOnePhase, RC.invalidOperation);
    checkSession(branch, session);
    refuseIf(branch.transaction.unanswered > 0, RC.invalidOperation);
    this.#checkNotFailed(branch);
    this.#branches.delete(xidText(xid));
    finish(branch, 'commit');
  }

  rollBack(xid: Xid, session: object): void {
    const branch = this.#findUndecided(xid);
    refuseIf(branch.transaction.unanswered > 0, RC.invalidOperation);
    checkSession(branch, session);
    this.#discard(branch);
  }

  /** What an administrator does to a prepared branch. It stays listed until it is forgotten. */
  decide(xid: Xid, outcome: 'commit' | 'rollback'): void {
    const branch = this.#findUndecided(xid);
    refuseIf(branch.stage !== 'prepared', RC.invalidOperation);
    branch.stage = outcome === 'commit' ? 'heuristicCommit' : 'heuristicRollback';
    finish(branch, outcome);
  }

  forget(xid: Xid): void {
    refuseIf(!this.#find(xid).stage.startsWith('heuristic'), RC.invalidOperation);
    this.#branches.delete(xidText(xid));
  }

  /** Rolls back the unprepared branches of a session or a connection that has gone. */
  abandon(owner: object): void {
    for (const branch of this.#branches.values()) {
      if (branch.session !== owner && branch.connection !== owner) continue;
      if (branch.stage === 'unprepared') this.#discard(branch);
      else Object.assign(branch, { session: undefined, connection: undefined });
    }
  }

  #find(xid: Xid): Branch {
    const branch = this.#branches.get(xidText(xid));
    if (!branch) throw new Refusal(RC.notFound);
    return branch;
  }

  #findUndecided(xid: Xid): Branch {
    const branch = this.#find(xid);
    refuseIf(branch.stage === 'heuristicCommit', RC.heuristicCommit);
    refuseIf(branch.stage === 'heuristicRollback', RC.heuristicRollback);
    return branch;
  }

  #checkNotFailed(branch: Branch): void {
    if (!branch.transaction.isRollbackOnly) return;
    this.#discard(branch);
    throw new Refusal(RC.rolledBack);
  }

  #discard(branch: Branch): void {
    this.#branches.delete(xidText(branch.xid));
    finish(branch, 'rollback');
  }
}

function checkSession(branch: Branch, session: object): void {
  refuseIf(branch.session !== undefined && branch.session !== session, RC.branchInUse);
}

function finish(branch: Branch, outcome: 'commit' | 'rollback'): void {
  const work = branch.transaction.work.splice(0);
  if (outcome === 'commit') work.forEach((pending) => pending.commit());
  else undo(work);
  branch.session = undefined;
}
