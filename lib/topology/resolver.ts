import type { Alias } from './attributes';

/** What resolving a queue manager's name needs to know of a queue. `other` is a queue alias or a model. */
export type QueueEntry =
  | { type: 'transmission' | 'local' | 'other' }
  | { type: 'remote'; rname: string; rqmname: string; xmitq: string };

/** The definitions that one queue manager resolves names with. */
export interface Directory {
  name: string;
  /** DEFXMITQ, or blank. */
  defaultXmitq: string;
  queue(name: string): QueueEntry | undefined;
  /** True for a queue manager, or another's alias, that it knows through a cluster. */
  inCluster(name: string): boolean;
  /** True when only its aliases are known, and every other name is assumed to be a transmission queue. */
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
/** Reason codes, by what is found in place of the transmission queue. */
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

/** The route to a queue manager that an alias or a remote queue names. No further alias applies to it. */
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

/** What one queue manager does with a put that is addressed to `target`. */
interface Hop {
  at: Directory;
  target: string;
  resolution: Resolution;
}

export interface Trace {
  hops: Hop[];
  /** `leaves`: it continues to a queue manager of which nothing is known. */
  end: 'delivered' | 'leaves' | 'dead-end' | 'loop';
  /** The queue manager that delivers it, or that it is addressed to. */
  queueManager: string;
}

/**
 * Follows a put from one queue manager to the next. Channels are not read: a transmission queue is
 * assumed to lead to the queue manager that it is named after.
 */
export function tracePut(
  start: Directory,
  firstTarget: string,
  directoryOf: (queueManager: string) => Directory | undefined,
): Trace {
  const hops: Hop[] = [];
  let [at, target] = [start, firstTarget];
  while (!hops.some((hop) => hop.at.name === at.name && hop.target === target)) {
    const resolution = resolveQueueManager(at, target);
    hops.push({ at, target, resolution });
    if (resolution.kind === 'local') return { hops, end: 'delivered', queueManager: at.name };
    if (resolution.kind === 'dead-end') return { hops, end: 'dead-end', queueManager: target };
    target = resolution.queueManager;
    const neighbour = resolution.kind === 'transmit' ? resolution.xmitq : target;
    const next = neighbour === start.name ? start : directoryOf(neighbour);
    if (!next) return { hops, end: 'leaves', queueManager: target };
    at = next;
  }
  return { hops, end: 'loop', queueManager: target };
}

export function describeHop({ at, target, resolution }: Hop): string {
  if (resolution.kind === 'dead-end') return `${resolution.message} (reason ${resolution.reason})`;
  const lead = resolution.alias === undefined ? at.name : `${at.name}, by its alias ${resolution.alias},`;
  if (resolution.kind === 'local') {
    return resolution.anyInstance
      ? `${lead} delivers it to any instance of the queue, here or in the cluster.`
      : `${lead} delivers it to its own queue.`;
  }
  const { queueManager } = resolution;
  const address = queueManager === target ? `still for ${target}` : `now for ${queueManager}`;
  if (resolution.kind === 'cluster') return `${lead} sends it through the cluster, ${address}.`;
  return `${lead} puts it on the transmission queue ${resolution.xmitq}, ${address}.`;
}

/** Names the queue managers whose transmission queues the trace takes on trust. Blank if there are none. */
export function describeUnread({ hops }: Trace): string {
  const unread = hops.filter(({ at, resolution }) => at.assumed && resolution.kind === 'transmit');
  const names = [...new Set(unread.map(({ at }) => at.name))].join(' and ');
  return names && `${names}: not read, so the transmission queue is taken to exist.`;
}

/** Why a put never arrives, with the cure. Undefined if nothing known stops it. */
export function flawOf({ hops, end }: Trace): string | undefined {
  const last = hops.at(-1);
  if (end === 'loop') {
    const way = hops.map(({ at }) => at.name).join(', ');
    return `The message goes round through ${way} and never arrives. Point one of their aliases elsewhere.`;
  }
  if (end !== 'dead-end' || !last) return undefined;
  const late =
    hops.length > 1 ? `The put succeeds, but the message gets no further than ${last.at.name}. ` : '';
  return late + describeHop(last);
}
