import type { Fault } from '../../delivery/fault';
import type { Comparison, Step } from '../../topology/comparison';
import { standing, standingOf, type Standing } from '../../topology/standing';
import type { LiveTopic } from '../../topology/topic-attributes';
import type { CommandClient } from './command-client';
import { CommandRefused } from './refusals';
import type { Subject } from './subjects';

/** A cluster with working channels takes a topic in within seconds. */
export const LASTING_MS = 60_000;

const CURES = {
  check: 'Set Manage to Apply, give an administrator the MQSC, or make the node match.',
  apply: 'It was changed from outside. Restart the flows to apply it again, or make the node match.',
};

export interface WardOptions {
  manage: keyof typeof CURES;
  onStanding(standing: Standing): void;
  /** The queue manager has been changed, as this sentence says. */
  onApplied(deed: string): void;
  now?: () => number;
}

function describe({ action, keys }: Step, { differences }: Comparison, object: string): string {
  if (action === 'create') return `Created ${object}.`;
  const changes = differences
    .filter(({ key }) => keys.includes(key))
    .map(({ label, held, wanted }) => `${label} from ${held} to ${wanted}`);
  return `Changed ${object}: ${changes.join('; ')}.`;
}

/** One definition, from its node's start to its stop. It is applied once, and from then on only compared. */
export class Ward {
  /** It has yet to be applied, and nothing shows that it cannot be: what depends on it should wait. */
  isAwaited: boolean;
  /** Something is expected to change soon. */
  isUnsettled = false;
  readonly #options: WardOptions;
  #isDue: boolean;
  #isReleased = false;
  #pendingSince: number | undefined;

  constructor(
    readonly subject: Subject,
    options: WardOptions,
  ) {
    this.#options = options;
    this.isAwaited = this.#isDue = options.manage === 'apply';
  }

  /** Resolves to true if it changed the queue manager. Rejects if no command gets through. */
  async tend(client: CommandClient, listed: readonly LiveTopic[]): Promise<boolean> {
    let hasChanged = false;
    let refused: Comparison | undefined;
    try {
      let comparison = await this.subject.compare(client, listed);
      for (const step of comparison.steps) {
        if (!this.#isDue) break;
        refused = comparison;
        await this.subject.take(client, step);
        refused = undefined;
        hasChanged = true;
        const { kind, name } = this.subject;
        this.#options.onApplied(describe(step, comparison, `the ${kind} ${name} on ${client.label}`));
      }
      if (!comparison.obstacle) this.#isDue = false;
      if (hasChanged) comparison = await this.subject.compare(client, listed);
      this.#judge(comparison, client.label);
    } catch (error) {
      if (!(error instanceof CommandRefused)) throw error;
      this.#show({
        ...standing(refused ? 'blocked' : 'unknown', error),
        differences: refused?.differences ?? [],
      });
    }
    this.isAwaited = false;
    return hasChanged;
  }

  /** The queue manager could not be asked. */
  fail(fault: Fault): void {
    if (fault.kind !== 'connection') this.isAwaited = false;
    this.#show(standing('unknown', fault));
  }

  /** Its node has stopped, so what it describes may no longer be wanted. */
  release(): void {
    this.#isReleased = true;
    this.#isDue = this.isAwaited = false;
  }

  #judge(comparison: Comparison & { flaw?: string }, queueManager: string): void {
    const now = this.#options.now?.() ?? performance.now();
    this.#pendingSince = comparison.held?.clstate === 'PENDING' ? (this.#pendingSince ?? now) : undefined;
    const isOverdue = now - (this.#pendingSince ?? now) >= LASTING_MS;
    const cure = CURES[this.#options.manage];
    this.#show(standingOf(comparison, { queueManager, cure, isOverdue, flaw: comparison.flaw }));
  }

  #show(shown: Standing): void {
    this.isUnsettled = shown.state === 'pending';
    if (!this.#isReleased) this.#options.onStanding(shown);
  }
}
