import { ALIAS_ATTRIBUTES, type Alias, type LiveAlias } from './alias-attributes';
import { keysOf } from './attribute';
import { changing, differencesOf, type Comparison } from './comparison';
import type { Directory, QueueEntry } from './resolver';

/** A queue of any type. Its name is in `alias`, and only a remote one has the other names. */
export type LiveQueue = LiveAlias & { type: QueueEntry['type'] };

/** What a queue manager knows of the ways to others. */
export interface QueueHoldings {
  queueManager: string;
  /** DEFXMITQ, or blank. */
  defaultXmitq: string;
  queues: LiveQueue[];
  /** The queue managers, and the aliases of others, that its clusters have told it of. */
  clusterNames: string[];
  /** Something may be missing, for lack of authority. */
  isPartial: boolean;
}

const SETTABLE = keysOf(ALIAS_ATTRIBUTES, 'settable');

const KINDS: Readonly<Record<QueueEntry['type'], string>> = {
  transmission: 'a transmission queue',
  local: 'a local queue',
  remote: 'a remote queue',
  other: 'a model or alias queue',
};

export const isAlias = ({ type, rname }: LiveQueue): boolean => type === 'remote' && !rname;

export function compareAlias(wanted: Alias, { queues }: QueueHoldings): Comparison {
  const held = queues.find(({ alias }) => alias === wanted.alias);
  if (!held) return { differences: [], steps: [{ action: 'create', keys: ['rname', ...SETTABLE] }] };
  if (!isAlias(held)) {
    const reason = `${held.alias} is the name of ${KINDS[held.type]}, which is never turned into an alias`;
    const cure = 'Choose another name, or have that queue deleted.';
    return { differences: [], obstacle: { key: 'alias', reason, cure }, steps: [] };
  }
  const differences = differencesOf(ALIAS_ATTRIBUTES, SETTABLE, wanted, held);
  return { held, differences, steps: changing(differences.map(({ key }) => key)) };
}

export function directoryOf({ queueManager, defaultXmitq, queues, clusterNames }: QueueHoldings): Directory {
  const byName = new Map(queues.map((queue) => [queue.alias, { rname: '', ...queue }]));
  return {
    name: queueManager,
    defaultXmitq,
    queue: (name) => byName.get(name),
    inCluster: (name) => clusterNames.includes(name),
  };
}
