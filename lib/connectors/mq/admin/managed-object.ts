import type { Fault } from '../../../common/errors';
import {
  ALIAS_ATTRIBUTES,
  toPcf,
  TOPIC_ATTRIBUTES,
  type Alias,
  type AttributeTable,
  type LiveTopic,
  type Topic,
  type Values,
} from '../../../topology/attributes';
import {
  compareAlias,
  compareTopic,
  directoryOf,
  type Comparison,
  type Step,
} from '../../../topology/compare';
import { flawOf, tracePut } from '../../../topology/resolver';
import { syncStatus, syncStatusOf, type SyncStatus } from '../../../topology/sync-status';
import type { PcfParameter } from '../codec/pcf';
import { PCF } from '../codec/pcf-constants';
import { withAliasClosed } from '../process/alias-users';
import { CommandRefused, refusalOf, type CommandClient } from './command-client';
import { readQueues, readTopics } from './inquiry';

/** When a pending cluster topic is overdue. With working channels, a cluster accepts one within seconds. */
export const PENDING_LIMIT_MS = 60_000;

const CURES = {
  check: 'Set Manage to Apply, give an administrator the MQSC, or make the node match.',
  apply: 'It was changed from outside. Restart the flows to apply it again, or make the node match.',
};

/** An object's definition, with the functions that compare and apply it. */
interface ObjectSpec {
  kind: 'topic' | 'alias';
  name: string;
  /** `listed` are all of the queue manager's topics, as far as they are known. */
  compare(client: CommandClient, listed: readonly LiveTopic[]): Promise<Comparison & { flaw?: string }>;
  /** Rejects with CommandRefused if MQ refuses the step. */
  apply(client: CommandClient, step: Step): Promise<void>;
}

interface SpecFields extends Pick<ObjectSpec, 'kind' | 'name'> {
  table: AttributeTable;
  values: Partial<Values>;
  commands: Record<Step['action'], number>;
  /** The parameters that must come first. */
  identity: PcfParameter[];
}

function specOf(fields: SpecFields, compare: ObjectSpec['compare']): ObjectSpec {
  const { kind, name, table, values, commands, identity } = fields;
  function parameterOf(key: string): PcfParameter {
    const attribute = table[key];
    const value = attribute && toPcf(attribute, values[key] ?? '');
    if (!attribute || value === undefined) throw new RangeError(`PCF cannot carry the ${kind}'s ${key}`);
    return { id: attribute.pcf, value };
  }
  return {
    kind,
    name,
    compare,
    async apply(client, { action, keys }) {
      const change = (): ReturnType<CommandClient['change']> =>
        client.change(commands[action], [...identity, ...keys.map(parameterOf)]);
      let { refusal } = await change();
      // The bridge's own puts may be what has it open.
      if (kind === 'alias' && refusal === PCF.MQRCCF_OBJECT_OPEN)
        ({ refusal } = await withAliasClosed(client.target, name, change));
      if (refusal !== undefined) throw refusalOf(refusal, client.label, action, `the ${kind} ${name}`);
    },
  };
}

export function topicSpec(topic: Topic): ObjectSpec {
  const name = topic.topicName;
  const commands = { create: PCF.MQCMD_CREATE_TOPIC, change: PCF.MQCMD_CHANGE_TOPIC };
  const identity = [{ id: PCF.MQCA_TOPIC_NAME, value: name }];
  return specOf(
    { kind: 'topic', name, table: TOPIC_ATTRIBUTES, values: topic, commands, identity },
    async (client, listed) => {
      // By name, since a list does not tell a missing topic from one that this user may not see.
      const named = await readTopics(client, name);
      const others = listed.filter(({ topicName }) => topicName !== name);
      return compareTopic(topic, { ...named, topics: [...named.topics, ...others] });
    },
  );
}

export function aliasSpec(alias: Alias): ObjectSpec {
  const name = alias.alias;
  const commands = { create: PCF.MQCMD_CREATE_Q, change: PCF.MQCMD_CHANGE_Q };
  const identity = [
    { id: PCF.MQCA_Q_NAME, value: name },
    { id: PCF.MQIA_Q_TYPE, value: PCF.MQQT_REMOTE },
  ];
  return specOf(
    { kind: 'alias', name, table: ALIAS_ATTRIBUTES, values: alias, commands, identity },
    async (client) => {
      const liveObjects = await readQueues(client, alias);
      const trace = tracePut(directoryOf(liveObjects), name, () => undefined);
      return { ...compareAlias(alias, liveObjects), flaw: liveObjects.isPartial ? undefined : flawOf(trace) };
    },
  );
}

interface ManagedObjectOptions {
  manage: keyof typeof CURES;
  onSyncStatus(syncStatus: SyncStatus): void;
  /** The queue manager has been changed. `operation` describes the change, for the log. */
  onApplied(operation: string): void;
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
export class ManagedObject {
  /** True while rules that depend on it should wait: it is still to be applied, and has not failed. */
  isAwaited: boolean;
  /** True while the cluster has yet to accept it. */
  isPending = false;
  readonly #options: ManagedObjectOptions;
  #mustApply: boolean;
  #isReleased = false;
  #pendingSince: number | undefined;

  constructor(
    readonly spec: ObjectSpec,
    options: ManagedObjectOptions,
  ) {
    this.#options = options;
    this.isAwaited = this.#mustApply = options.manage === 'apply';
  }

  /** Resolves to true if it changed the queue manager. Rejects if no command gets through. */
  async reconcile(client: CommandClient, listed: readonly LiveTopic[]): Promise<boolean> {
    let hasChanged = false;
    let refused: Comparison | undefined;
    try {
      let comparison = await this.spec.compare(client, listed);
      for (const step of comparison.steps) {
        if (!this.#mustApply) break;
        refused = comparison;
        await this.spec.apply(client, step);
        refused = undefined;
        hasChanged = true;
        const { kind, name } = this.spec;
        this.#options.onApplied(describe(step, comparison, `the ${kind} ${name} on ${client.label}`));
      }
      if (!comparison.obstacle) this.#mustApply = false;
      if (hasChanged) comparison = await this.spec.compare(client, listed);
      this.#reportComparison(comparison, client.label);
    } catch (error) {
      if (!(error instanceof CommandRefused)) throw error;
      this.#report({
        ...syncStatus(refused ? 'blocked' : 'unknown', error),
        differences: refused?.differences ?? [],
      });
    }
    this.isAwaited = false;
    return hasChanged;
  }

  /** The queue manager could not be queried. */
  fail(fault: Fault): void {
    if (fault.kind !== 'connection') this.isAwaited = false;
    this.#report(syncStatus('unknown', fault));
  }

  /** Its node has stopped, so what it describes may no longer be wanted. */
  release(): void {
    this.#isReleased = true;
    this.#mustApply = this.isAwaited = false;
  }

  #reportComparison(comparison: Comparison & { flaw?: string }, queueManager: string): void {
    const now = this.#options.now?.() ?? performance.now();
    this.#pendingSince = comparison.live?.clstate === 'PENDING' ? (this.#pendingSince ?? now) : undefined;
    const isOverdue = now - (this.#pendingSince ?? now) >= PENDING_LIMIT_MS;
    const cure = CURES[this.#options.manage];
    this.#report(syncStatusOf(comparison, { queueManager, cure, isOverdue, flaw: comparison.flaw }));
  }

  #report(status: SyncStatus): void {
    this.isPending = status.state === 'pending';
    if (!this.#isReleased) this.#options.onSyncStatus(status);
  }
}
