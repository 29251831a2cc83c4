import { faultOf, type Fault } from '../../delivery/fault';
import { pause } from '../../delivery/retry';
import type { OpenSource } from '../../delivery/source';
import { quote } from '../../rules/problem';
import type { Limit } from '../../settings/limit-policy';
import { ensureLimit, readBacklog } from './backlog-limit';
import type { AdminTarget } from './target';

/** How a rule's backlog on the broker stands against its Maximum Messages. */
export interface LimitState {
  /** Undefined while it cannot be read. */
  backlog?: number;
  limit: number;
  /** Why the limit is not known to be in force, and the cure. */
  lapse?: Pick<Fault, 'reason' | 'cure'>;
}

const POLL_MS = 2000;

/** Keeps one rule's policy in place and follows its backlog. A failure here is told, and never stops the rule. */
export class LimitWatch {
  readonly #stopping = new AbortController();
  #isEnsured = false;
  #polling: Promise<void> | undefined;

  constructor(
    private readonly admin: AdminTarget,
    private readonly limit: Limit,
    private readonly onState: (state: LimitState) => void,
  ) {}

  /** Amlen fixes a connection's policies when that is made, so the policy must be there first. */
  guard(open: OpenSource): OpenSource {
    return async (context) => {
      this.#isEnsured = false;
      // The next poll tries again, and tells what is wrong.
      await this.#ensure(context.signal).catch(() => undefined);
      const source = await open(context);
      this.#polling ??= this.#poll();
      return source;
    };
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#polling;
  }

  async #ensure(signal: AbortSignal): Promise<void> {
    if (!this.#isEnsured) await ensureLimit(this.admin, this.limit, signal);
    this.#isEnsured = true;
  }

  async #poll(): Promise<void> {
    const { signal } = this.#stopping;
    const isStopped = (): boolean => signal.aborted;
    while (!isStopped()) {
      const state = await this.#read(signal).catch((error: unknown) => ({ lapse: faultOf(error) }));
      if (!isStopped()) this.onState({ ...state, limit: this.limit.maxMessages });
      await pause(POLL_MS, signal);
    }
  }

  async #read(signal: AbortSignal): Promise<Omit<LimitState, 'limit'>> {
    await this.#ensure(signal);
    const figures = await readBacklog(this.admin, this.limit.clientId, signal);
    if (!figures) {
      const cure = 'Check that the admin URL belongs to the broker that the rule connects to.';
      return { lapse: { reason: 'the admin URL does not know its subscription', cure } };
    }
    const { buffered: backlog, limit, policy, ours } = figures;
    if (ours && limit === this.limit.maxMessages) return { backlog };
    // Someone may have changed or removed the policy.
    this.#isEnsured = false;
    const reason = `its subscription is under the policy ${quote(policy)}, which allows ${limit}`;
    const cure =
      'A subscription older than its own policy comes under that at the next connection, with its backlog: restart the flows.';
    return { backlog, lapse: { reason, cure } };
  }
}
