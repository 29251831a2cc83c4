// The XA actions of a session that was created as "transacted", and has no local transaction.
import { Fault } from '../../common/errors';
import {
  ackFields,
  ACTION,
  boolean,
  Decoder,
  int32,
  integerOf,
  isXidTooLong,
  ITEM_TYPE,
  MalformedError,
  MAX_ACKS,
  RC,
  XA_FLAG,
  xid as xidField,
  xidOf,
  xidText,
  type Ack,
  type Field,
  type Frame,
  type FrameParts,
  type Xid,
} from './codec';
import { ReturnCodeFault } from './faults';
import type { Session } from './session';

export { xidText, type Xid };

/**
 * How a request to commit or roll back turned out. `unknown` is a branch that has been finished, either
 * way, or never began. An administrator's decision (`heuristic…`) stays listed until `forget`.
 */
export type Outcome = 'done' | 'unknown' | 'heuristicCommit' | 'heuristicRollback';

const OUTCOMES: Partial<Record<number, Outcome>> = {
  [RC.ok]: 'done',
  [RC.notFound]: 'unknown',
  [RC.heuristicCommit]: 'heuristicCommit',
  [RC.heuristicRollback]: 'heuristicRollback',
};

/** How many xids one reply may hold. */
export const SCAN_SIZE = 100;

const describe = (verb: string, xid: Xid): string => `to ${verb} the XA branch ${xidText(xid)}`;

function xidsIn({ fields, body }: Frame): Xid[] {
  const decoder = new Decoder(body ?? Buffer.alloc(0));
  const xids: Xid[] = [];
  while (!decoder.isDone) xids.push(xidOf(decoder.field()));
  if (xids.length !== integerOf(fields[1]))
    throw new MalformedError('a list of another length than announced');
  return xids;
}

/**
 * Each method rejects with a ReturnCodeFault if the broker refuses, and with the connection's Fault if that
 * ends first. A call out of turn is a RangeError, and sends nothing: the broker would not report it.
 */
export class XaSession {
  readonly #session: Session;
  /** The branch between its `start` and its `end`. */
  #open: { xid: Xid; stage: 'starting' | 'active' | 'ending' } | undefined;
  #lastScan: Promise<unknown> = Promise.resolve();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Await it before the first send. The session's sends then belong to the branch, until `end`. */
  async start(xid: Xid): Promise<void> {
    if (this.#open) throw new RangeError('An XA branch is open already');
    const request = this.#onBranch(ACTION.xaStart, xid, int32(XA_FLAG.none));
    this.#open = { xid, stage: 'starting' };
    try {
      await this.#session.connection.requestOrThrow(request, describe('start', xid));
      this.#open = { xid, stage: 'active' };
    } catch (error) {
      this.#open = undefined;
      throw error;
    }
  }

  /**
   * Await the reply to every send first, and roll back afterwards if one failed. `acks` are the deliveries
   * that the branch takes, which can be from before `start`.
   */
  async end(acks: readonly Ack[] = []): Promise<void> {
    // The broker would never answer, and would keep the client id until it restarts.
    if (this.#open?.stage !== 'active') throw new RangeError('No XA branch is open');
    if (acks.length > MAX_ACKS) throw new RangeError(`More than ${MAX_ACKS} acknowledgements`);
    const success = int32(XA_FLAG.success);
    const request =
      acks.length > 0
        ? { ...this.#request(ACTION.xaEnd, success, ...ackFields(acks)), acks }
        : this.#request(ACTION.xaEnd, success);
    this.#open.stage = 'ending';
    try {
      await this.#session.connection.requestOrThrow(request, describe('end', this.#open.xid));
    } finally {
      this.#open = undefined;
    }
  }

  /** Once this resolves, the branch outlives the connection and a restart of the broker. */
  async prepare(xid: Xid): Promise<void> {
    await this.#session.connection.requestOrThrow(
      this.#onBranch(ACTION.xaPrepare, xid),
      describe('prepare', xid),
    );
  }

  /** For a prepared branch of any client. */
  async commit(xid: Xid): Promise<Outcome> {
    return this.#finish(this.#onBranch(ACTION.xaCommit, xid, boolean(false)), describe('commit', xid));
  }

  /** For a branch that has been ended, and not prepared. */
  async commitOnePhase(xid: Xid): Promise<void> {
    const request = this.#onBranch(ACTION.xaCommit, xid, boolean(true));
    await this.#session.connection.requestOrThrow(request, describe('commit', xid));
  }

  /**
   * For an ended or prepared branch of any client. Do not let it race that branch's prepare on another
   * connection: Amlen can then report both as done, and keep the branch listed.
   */
  async rollBack(xid: Xid): Promise<Outcome> {
    return this.#finish(this.#onBranch(ACTION.xaRollback, xid), describe('roll back', xid));
  }

  /** Removes a branch that an administrator has decided, if it is still there. */
  async forget(xid: Xid): Promise<void> {
    const { code } = await this.#session.connection.request(this.#onBranch(ACTION.xaForget, xid));
    if (code !== RC.ok && code !== RC.notFound) throw new ReturnCodeFault(describe('forget', xid), code);
  }

  /** The branches of all clients that are prepared, or that an administrator has decided. In no order. */
  recover(): Promise<Xid[]> {
    // The broker keeps one scan for each session.
    const scan = this.#lastScan.then(() => this.#scan());
    this.#lastScan = scan.catch(() => undefined);
    return scan;
  }

  async #scan(): Promise<Xid[]> {
    const { connection } = this.#session;
    const xids: Xid[] = [];
    // A reply that is not full ends the scan. A request after that would begin another.
    for (let flags: number = XA_FLAG.startScan; ; flags = XA_FLAG.none) {
      const request = this.#request(ACTION.xaRecover, int32(flags), int32(SCAN_SIZE));
      const reply = await connection.requestOrThrow(request, 'to list the XA branches');
      try {
        const found = xidsIn(reply);
        xids.push(...found);
        if (found.length < SCAN_SIZE) return xids;
      } catch (error) {
        if (!(error instanceof MalformedError)) throw error;
        const reason = `the broker listed its XA branches with ${error.message}`;
        throw new Fault('connection', 'FRAME_MALFORMED', reason, 'Report this if it recurs.');
      }
    }
  }

  async #finish(request: FrameParts, what: string): Promise<Outcome> {
    const { code } = await this.#session.connection.request(request);
    const outcome = OUTCOMES[code];
    if (!outcome) throw new ReturnCodeFault(what, code);
    return outcome;
  }

  #onBranch(action: number, xid: Xid, ...fields: Field[]): FrameParts {
    if (isXidTooLong(xid)) throw new RangeError('The xid is too long');
    // A prepare before the end succeeds without the acknowledgements.
    if (this.#open && xidText(this.#open.xid) === xidText(xid))
      throw new RangeError('The XA branch has not been ended');
    return this.#request(action, xidField(xid), ...fields);
  }

  #request(action: number, ...fields: Field[]): FrameParts {
    return { action, itemType: ITEM_TYPE.session, item: this.#session.id, fields };
  }
}
