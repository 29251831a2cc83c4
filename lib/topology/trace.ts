import { resolveQueueManager, type Directory, type Resolution } from './resolver';

/** What one queue manager does with a put that is addressed to `target`. */
export interface Hop {
  at: Directory;
  target: string;
  resolution: Resolution;
}

export interface Trace {
  hops: Hop[];
  /** `leaves`: it goes on to a queue manager of which nothing is known. */
  end: 'delivered' | 'leaves' | 'dead-end' | 'loop';
  /** The queue manager that takes it, or that it is bound for. */
  queueManager: string;
}

/**
 * Follows a put from one queue manager to the next. Channels are not read:
 * a transmission queue is taken to lead to the queue manager that it is named after.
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
