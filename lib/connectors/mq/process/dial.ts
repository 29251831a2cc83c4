// Gets a process connected to one of a connection's hosts.
import { mqiDriverOf } from './mqi-driver';
import { Semaphore } from '../../../common/concurrency';
import { Fault } from '../../../common/errors';
import { MQC } from '../constants';
import { faultOfMq, hasReason, isRefusedLogin } from '../reasons';
import { MqError, type MqTarget } from '../session';
import { keyRepositoryForms } from './connect-options';
import type { ConnectOptions } from './drivers/verbs';
import { inOrder, noteReached, noteSilent, onSilent } from './hosts';
import {
  dataFaultIn,
  endingOnFailure,
  overdue,
  Overdue,
  startProcess,
  type MqProcess,
  type ProcessSetup,
} from './mq-process';

/** Limits process starts, which are heavy on the CPU. Connecting can hang, so it is not counted. */
const starts = new Semaphore(4);
/** A host that is off can take seconds to be reported as unreachable. It then counts as silent. */
const SLOW_REFUSAL_MS = 1500;
/** How many hosts of a channel table the client can try within the call timeout. */
const TABLE_HOSTS_PER_CALL = 6;

export interface Connected {
  child: MqProcess;
  queueManager: string;
}

/** Told of each host that was tried, with no error for the one that was reached. */
export type OnHost = (host: string, error?: unknown) => void;

/** One blank host for a channel table. */
export const hostsOf = ({ connectionName }: ConnectOptions): string[] => connectionName.split(',');

/**
 * Tries each host by itself. Given the whole list, IBM's client would wait minutes for a host that drops
 * its packets, and never reach the next within the deadline.
 */
export async function connectToAny(
  { settings }: MqTarget,
  options: ConnectOptions,
  signal: AbortSignal,
  onEnding: (cause: Fault) => void,
  onHost?: OnHost,
): Promise<Connected> {
  const hosts = inOrder(hostsOf(options));
  const setup: ProcessSetup = {
    driver: mqiDriverOf(settings),
    secrets: [options.password, options.token, options.keyRepositoryPassword],
    // Only the client knows the hosts of a table.
    connectTimeout: options.ccdtUrl ? Math.ceil(settings.callTimeout / TABLE_HOSTS_PER_CALL) : undefined,
  };
  const failures: unknown[] = [];
  for (const host of hosts) {
    const note = (cause: Fault): void => {
      if (cause instanceof Overdue && hosts.length > 1) noteSilent(host);
      onEnding(cause);
    };
    for (const keyRepository of keyRepositoryForms(options.keyRepository)) {
      const child = await starts.run(signal, () => startProcess(setup, signal, note));
      const own = { ...options, connectionName: host, keyRepository };
      try {
        const isLast = host === hosts.at(-1);
        const queueManager = await connectTo(child, own, settings.callTimeout * 1000, signal, isLast);
        onHost?.(host);
        return { child, queueManager };
      } catch (error) {
        onHost?.(host, error);
        // Another host would count a wrong password against the same account.
        if (signal.aborted || isRefusedLogin(error) || (error instanceof Fault && error.kind === 'config'))
          throw error;
        failures.push(error);
        if (!hasReason(error, MQC.MQRC_KEY_REPOSITORY_ERROR, MQC.MQRC_SSL_INITIALIZATION_ERROR)) break;
      }
    }
  }
  // A wrong setting on the active instance says more than the absence of the others.
  throw failures.find((error) => faultOfMq(error, '').kind === 'config') ?? failures[0];
}

/** Returns the queue manager's name. If it fails, the process has ended. */
async function connectTo(
  child: MqProcess,
  options: ConnectOptions,
  limitMs: number,
  signal: AbortSignal,
  isLast: boolean,
): Promise<string> {
  const host = options.connectionName;
  const start = performance.now();
  const stopWatching = onSilent(host, () => {
    if (!isLast) child.kill(overdue({ request: { name: 'connect', args: [options] }, limitMs }));
  });
  try {
    const connecting = child.call({ name: 'connect', args: [options] }, limitMs).finally(stopWatching);
    const queueManager = await endingOnFailure(child, signal, connecting);
    noteReached(host);
    return queueManager;
  } catch (error) {
    if (!(error instanceof MqError)) throw error;
    const wasSlow = performance.now() - start > SLOW_REFUSAL_MS;
    if (error.mqrc === MQC.MQRC_HOST_NOT_AVAILABLE && wasSlow && !isLast) noteSilent(host);
    const lines = child.clientLines();
    throw dataFaultIn(lines) ?? new MqError(error.verb, error.mqcc, error.mqrc, lines);
  }
}
