import type { Alias } from './alias-attributes';

/** A queue, as far as resolving a queue manager's name cares. `other` is a queue alias or a model. */
export type QueueEntry =
  | { type: 'transmission' | 'local' | 'other' }
  | { type: 'remote'; rname: string; rqmname: string; xmitq: string };

/** What one queue manager knows. */
export interface Directory {
  name: string;
  /** DEFXMITQ, or blank. */
  defaultXmitq: string;
  queue(name: string): QueueEntry | undefined;
  /** True for a queue manager, or another's alias, that a cluster has told it of. */
  inCluster(name: string): boolean;
  /** True when only its aliases are known, and every other name is taken for a transmission queue. */
  assumed?: boolean;
}

/** Where one queue manager sends a put. `alias` is the one that it went through. */
export type Resolution = { alias?: string } & (
  | { kind: 'local'; /** A cluster may pick another instance of the queue. */ anyInstance: boolean }
  | { kind: 'transmit'; /** In the transmission header. */ queueManager: string; xmitq: string }
  | { kind: 'cluster'; queueManager: string }
  | { kind: 'dead-end'; /** MQ's reason code. */ reason: number; /** Cause and cure. */ message: string }
);

const UNKNOWN_QUEUE_MANAGER = 2087;
/** Reason codes by what stands where a transmission queue should. */
const REFUSALS = {
  named: { missing: 2196, local: 2092, remote: 2091, other: 2091 },
  default: { missing: 2197, local: 2199, remote: 2198, other: 2198 },
};

const deadEnd = (reason: number, message: string): Resolution => ({ kind: 'dead-end', reason, message });

/** Resolves the queue manager name of an MQOPEN, or of an arriving message, in MQ's order. */
export function resolveQueueManager(here: Directory, target: string): Resolution {
  if (isLocal(here, target)) return { kind: 'local', anyInstance: target === '' };
  const entry = here.queue(target);
  if (entry?.type !== 'remote') return routeTo(here, target, '');
  if (entry.rname !== '') {
    const cause = `${target} on ${here.name} is a remote queue for ${entry.rname}, not a queue manager alias.`;
    return deadEnd(UNKNOWN_QUEUE_MANAGER, `${cause} Use another name.`);
  }
  return { ...routeTo(here, entry.rqmname, entry.xmitq), alias: target };
}

/** The way to a queue manager that an alias or a remote queue names. No further alias applies to it. */
export function routeTo(here: Directory, queueManager: string, xmitq: string): Resolution {
  if (isLocal(here, queueManager)) return { kind: 'local', anyInstance: queueManager === '' };
  if (xmitq !== '') return through(here, xmitq, queueManager, 'named');
  if (here.queue(queueManager)) return through(here, queueManager, queueManager, 'named');
  if (here.inCluster(queueManager)) return { kind: 'cluster', queueManager };
  if (here.defaultXmitq !== '') return through(here, here.defaultXmitq, queueManager, 'default');
  const cure = `Define a transmission queue ${queueManager}, or an alias that names one.`;
  return deadEnd(UNKNOWN_QUEUE_MANAGER, `${here.name} knows no way to ${queueManager}. ${cure}`);
}

const isLocal = (here: Directory, name: string): boolean => name === '' || name === here.name;

function through(
  here: Directory,
  xmitq: string,
  queueManager: string,
  role: 'named' | 'default',
): Resolution {
  const type = here.queue(xmitq)?.type ?? 'missing';
  if (type === 'transmission') return { kind: 'transmit', queueManager, xmitq };
  const flaw = {
    missing: 'does not exist. Define it with USAGE(XMITQ).',
    local: 'is an ordinary queue. Give it USAGE(XMITQ), or name another.',
    remote: 'is an alias or a remote queue, and MQ follows no second one. Name a transmission queue.',
    other: 'is not a local queue. Name a transmission queue.',
  }[type];
  const cause = `${here.name} needs ${xmitq} as its ${role === 'default' ? 'default ' : ''}transmission queue, but that`;
  return deadEnd(REFUSALS[role][type], `${cause} ${flaw}`);
}

/** A queue manager of which only a flow's aliases are known. */
export function assumedDirectory(name: string, aliases: readonly Alias[]): Directory {
  const bare: Directory = {
    name,
    defaultXmitq: '',
    queue: () => ({ type: 'transmission' }),
    inCluster: () => false,
    assumed: true,
  };
  return withAliases(bare, aliases);
}

/** The directory as it will be once these aliases are defined. */
export function withAliases(directory: Directory, aliases: readonly Alias[]): Directory {
  return {
    ...directory,
    queue(name) {
      const found = aliases.find(({ alias }) => alias === name);
      return found
        ? { type: 'remote', rname: '', rqmname: found.rqmname, xmitq: found.xmitq }
        : directory.queue(name);
    },
  };
}
