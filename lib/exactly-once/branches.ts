// The XA branches of one state on Amlen.
import { Fault } from '../common/errors';
import type { Ack } from '../connectors/amlen/codec';
import type { Session } from '../connectors/amlen/session';
import { faultOfJob, sendJob, type Job } from '../connectors/amlen/sink';
import { xidText, type XaSession, type Xid } from '../connectors/amlen/xa';
import { branchDecided, branchUnknown } from './faults';
import { isSameVersion, readStamp, stampOf, type State } from './state';

/** "NRB1". With the key, it tells a rule's branches from those of every other client and rule. */
const FORMAT_ID = 0x4e524231;
const QUALIFIER = Buffer.from('amlen-mq');

const MAX_SCANS = 3;

const STILL_LISTED = new Fault(
  'busy',
  'BRANCH_NOT_ENDED',
  'Amlen still lists a branch that it has been told to end',
  "The bridge tries again by itself. If this lasts, see Amlen's log.",
);

export type Decision = 'commit' | 'roll-back';

export class Branches {
  readonly #session: Session;
  readonly #xa: XaSession;
  readonly #key: Buffer;

  constructor(session: Session, xa: XaSession, key: string) {
    this.#session = session;
    this.#xa = xa;
    this.#key = Buffer.from(key, 'hex');
  }

  /** Its prepared branches. */
  async list(): Promise<Xid[]> {
    const key = this.#key;
    const length = key.length + stampOf('', { epoch: 0, count: 0 }).length;
    return (await this.#xa.recover()).filter(
      ({ formatId, globalId }) =>
        formatId === FORMAT_ID && globalId.length === length && key.equals(globalId.subarray(0, key.length)),
    );
  }

  /** Undefined if the state cannot tell. A branch of a later epoch belongs to whoever has that epoch. */
  decisionFor({ globalId }: Xid, state: State): Decision | undefined {
    const stamp = readStamp(globalId.subarray(this.#key.length));
    if (stamp.id !== state.id) return undefined;
    if (isSameVersion(stamp, state.record.transaction)) return 'commit';
    return stamp.epoch < state.epoch ? 'roll-back' : undefined;
  }

  /** Call it after the takeover of `state`. */
  async recover(state: State): Promise<void> {
    // Amlen can list a branch again that was rolled back while it was being prepared.
    for (let scan = 0; scan < MAX_SCANS; scan++) if ((await this.#endAll(state)) === 0) return;
    throw STILL_LISTED;
  }

  async #endAll(state: State): Promise<number> {
    const decided = (await this.list()).map((xid) => {
      const decision = this.decisionFor(xid, state);
      if (!decision) throw branchUnknown(xidText(xid));
      return { xid, decision };
    });
    for (const { xid, decision } of decided) await this.#end(xid, decision);
    return decided.length;
  }

  /** Prepares the branch of `next`, unless some jobs are refused. It then returns those, and leaves no branch. */
  async prepare<Item>(
    next: State,
    jobs: ReadonlyMap<Item, Job | Fault>,
    ack?: Ack,
  ): Promise<Map<Item, Fault>> {
    const refusals = new Map<Item, Fault>();
    const valid: [Item, Job][] = [];
    for (const [item, job] of jobs) {
      const fault = job instanceof Fault ? job : faultOfJob(job);
      if (fault) refusals.set(item, fault);
      else valid.push([item, job as Job]);
    }
    if (refusals.size > 0) return refusals;

    const xid = this.#xidOf(next);
    try {
      await this.#xa.start(xid);
      const replies = await Promise.all(valid.map(([, job]) => sendJob(this.#session, job)));
      for (const [index, [item]] of valid.entries()) if (replies[index]) refusals.set(item, replies[index]);
      await this.#xa.end(ack && refusals.size === 0 ? [ack] : []);
      if (refusals.size > 0) await this.#xa.rollBack(xid);
      else await this.#xa.prepare(xid);
      return refusals;
    } catch (error) {
      // Only a new connection, and recovery, can tell what is left of the branch.
      const lost = error instanceof Fault ? Fault.from('connection', error) : error;
      if (lost instanceof Fault) this.#session.connection.fail(lost);
      throw lost;
    }
  }

  commit(state: State): Promise<void> {
    return this.#end(this.#xidOf(state), 'commit');
  }

  /** For an operator: it also forgets a branch that Amlen's administrator has decided the other way. */
  async force(xid: Xid, decision: Decision): Promise<void> {
    await (decision === 'commit' ? this.#xa.commit(xid) : this.#xa.rollBack(xid));
    await this.#xa.forget(xid);
  }

  async #end(xid: Xid, decision: Decision): Promise<void> {
    const outcome = await (decision === 'commit' ? this.#xa.commit(xid) : this.#xa.rollBack(xid));
    if (outcome === 'done' || outcome === 'unknown') return;
    const wasCommitted = outcome === 'heuristicCommit';
    if (wasCommitted !== (decision === 'commit')) throw branchDecided(xidText(xid), wasCommitted);
    await this.#xa.forget(xid);
  }

  #xidOf(state: State): Xid {
    return {
      formatId: FORMAT_ID,
      globalId: Buffer.concat([this.#key, stampOf(state.id, state)]),
      branch: QUALIFIER,
    };
  }
}
