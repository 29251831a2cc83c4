import type { Fault } from '../common/errors';
import { openSession, type Session } from '../connectors/amlen/session';
import { jobOf } from '../connectors/amlen/sink';
import { XaSession } from '../connectors/amlen/xa';
import { closedByBridge } from '../connectors/broker/faults';
import type { BrokerTarget } from '../connectors/broker/target';
import type { Refusals, Transaction } from '../engine/transaction';
import { Branches } from './branches';
import type { Participant } from './participant';
import type { State } from './state';

/** Rejects with a Fault, leaving nothing open. */
export function openBranches(
  target: BrokerTarget,
  { clientId, key }: { clientId: string; key: string },
  signal: AbortSignal,
): Promise<{ session: Session; branches: Branches }> {
  return openSession(target, { clientId, mode: 'transacted', signal }, (session) =>
    Promise.resolve({ session, branches: new Branches(session, new XaSession(session), key) }),
  );
}

/** Sends outputs to Amlen in XA branches. Its client id is fixed, so that Amlen first ends any older connection. */
export class ToNative implements Participant {
  onChange: (lost?: Fault) => void = () => undefined;

  readonly #target: BrokerTarget;
  readonly #names: { clientId: string; key: string };
  readonly #closing = new AbortController();
  #open: { session: Session; branches: Branches } | undefined;
  #hasBranch = false;

  constructor(target: BrokerTarget, names: { clientId: string; key: string }) {
    this.#target = target;
    this.#names = names;
  }

  async connect(): Promise<void> {
    await this.#open?.session.connection.close();
    const { session } = (this.#open = await openBranches(this.#target, this.#names, this.#closing.signal));
    session.connection.onLost = (fault) => this.onChange(fault);
  }

  recover(state: State): Promise<void> {
    return this.#branches.recover(state);
  }

  async prepare({ outputs }: Transaction, next: State): Promise<Refusals> {
    this.#hasBranch = outputs.length > 0;
    if (!this.#hasBranch) return new Map();
    const jobs = new Map(
      outputs.map((output) => [output, jobOf(output.outgoing, output.settings.responseTopic)]),
    );
    const refusals = await this.#branches.prepare(next, jobs);
    // A refusal of another kind after the first may only be a consequence of it.
    const [first] = refusals.values();
    if (first && first.kind !== 'message') throw first;
    return new Map([...refusals].filter(([, { kind }]) => kind === 'message'));
  }

  async complete(state: State): Promise<void> {
    if (this.#hasBranch) await this.#branches.commit(state);
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#open?.session.connection.close();
  }

  get #branches(): Branches {
    if (!this.#open) throw closedByBridge();
    return this.#open.branches;
  }
}
