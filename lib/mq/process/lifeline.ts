import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** A terminal or a service manager sends these to every process of the group at once. */
const GROUP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK'] as const;

/**
 * Makes this process last as long as its parent: no shorter, so that the parent can finish its work
 * when told to stop, and no longer, even while stuck in native code. Standard input must be a pipe
 * from the parent, which the system closes however the parent ends.
 */
export async function liveAsLongAsParent(): Promise<void> {
  for (const signal of GROUP_SIGNALS) process.on(signal, () => undefined);
  await once(new Worker(require.resolve('./lifeline-thread')), 'online');
}
