import { quote } from '../../../lib/common/diagnostics';
import { faultOf } from '../../../lib/common/errors';
import type { StateRegistry } from '../../../lib/exactly-once/registry';
import { ASSUMPTIONS, type Assumption } from '../../../lib/exactly-once/resolve';
import type { Resolution } from '../../../lib/metrics/figures';
import type { ActionLog, User } from './operations';
import { HttpError } from './route-support';

function assumptionOf(given: unknown = 'undelivered'): Assumption {
  const assume = ASSUMPTIONS.find((each) => each === given);
  if (assume) return assume;
  const cure = 'Give "undelivered" or "delivered" as "assume", or leave it out.';
  throw new HttpError(400, 'INVALID_ARGUMENT', 'The assumption is not understood', cure);
}

/** What an operator does with work in doubt. Each action is logged with its user, or throws an HttpError. */
export class DoubtOperations {
  readonly #states: StateRegistry;
  readonly #log: ActionLog;

  constructor(states: StateRegistry, log: ActionLog) {
    this.#states = states;
    this.#log = log;
  }

  /** `since` is that of the doubt which the operator saw, so that no later one is resolved unseen. */
  async resolve(key: string, given: { assume?: unknown; since?: unknown }, user: User): Promise<Resolution> {
    const assume = assumptionOf(given.assume);
    const { entry, doubt } = this.#states.all.find((state) => state.entry.key === key) ?? {};
    if (!entry || !doubt || (given.since ?? doubt.since) !== doubt.since) {
      const reason = 'That work is no longer in doubt, so nothing was done';
      throw new HttpError(409, 'NOT_IN_DOUBT', reason, 'Look at the list again.');
    }
    const what = `the work in doubt of ${quote(entry.ownerName)} (${doubt.fault.code})`;
    const { messages, ...findings } = await this.#states
      .resolve(key, assume, user)
      .catch((error: unknown) => {
        const { code, reason, cure } = faultOf(error);
        this.#log('warn', user, `could not resolve ${what}: ${reason}`);
        throw new HttpError(409, code, reason, cure);
      });
    const outcome = [
      `${messages.length} messages taken off ${entry.queue}`,
      `${findings.branches.length} branches ended`,
      `${findings.saved} messages saved`,
      ...findings.skipped.map((reason) => `skipped: ${reason}`),
    ];
    this.#log('warn', user, `resolved ${what}, assuming ${assume}: ${outcome.join(', ')}`);
    return { removed: messages.length, ...findings };
  }
}
