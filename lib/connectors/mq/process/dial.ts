// Makes a connection to one of a queue manager's hosts, in a process of its own or in a shared one.
import { Semaphore } from '../../../common/concurrency';
import { Fault } from '../../../common/errors';
import { MQC } from '../constants';
import { faultOfMq, hasReason, isRefusedLogin } from '../reasons';
import { MqError, type MqTarget } from '../session';
import { connectOptions, keyRepositoryForms } from './connect-options';
import { Connection } from './connection';
import type { ConnectOptions } from './drivers/verbs';
import { inOrder, noteReached, noteSilent, onSilent } from './hosts';
import { throughGate } from './login-gate';
import { dataFaultIn, MqProcess, overdue, Overdue, type ProcessSetup } from './mq-process';
import { mqiDriverOf } from './mqi-driver';
import { poolOf, type Member, type Pool } from './pool';

/** Limits process starts, which are heavy on the CPU. Connecting can hang, so it is not counted. */
const starts = new Semaphore(4);
/** A host that is off can take seconds to be reported as unreachable. It then counts as silent. */
const SLOW_REFUSAL_MS = 1500;
/** How many hosts of a channel table the client can try within the call timeout. */
const TABLE_HOSTS_PER_CALL = 6;

export interface Connected {
  connection: Connection;
  queueManager: string;
  host: string;
  connectMs: number;
  /** Absent if the process is not shared. */
  pool: Pool | undefined;
}

export interface Dialing {
  signal: AbortSignal;
  /** Tries just this one of the hosts. */
  host?: string;
  onHost?: OnHost;
  /** Without one, the connection has a process of its own. */
  member: Member | undefined;
  onProcessEnding: (connection: Connection, fault: Fault, isCause: boolean) => void;
}

/** Told of each host that was tried, with no error for the one that was reached. */
export type OnHost = (host: string, error?: unknown) => void;

/** One blank host for a channel table. */
export const hostsOf = ({ connectionName }: ConnectOptions): string[] => connectionName.split(',');

/**
 * Rejects, leaving no connection behind, with an MqError if MQ refuses, a `config` Fault for bad settings or
 * a missing client, or the signal's reason.
 */
export async function dial(target: MqTarget, dialing: Dialing): Promise<Connected> {
  mqiDriverOf(target.settings);
  const options = await connectOptions(target);
  const connect = (): Promise<Connected> => connectToAny(target, options, dialing);
  // With one host and no password, connects that fail side by side cost nothing more.
  const isGated = options.password !== '' || hostsOf(options).length > 1;
  return isGated ? throughGate(target, dialing.signal, connect) : connect();
}

/**
 * Tries each host by itself. Given the whole list, IBM's client would wait minutes for a host that drops
 * its packets, and never reach the next within the deadline.
 */
async function connectToAny(
  { settings }: MqTarget,
  options: ConnectOptions,
  dialing: Dialing,
): Promise<Connected> {
  const { signal, member, onHost } = dialing;
  const all = hostsOf(options);
  const hosts = dialing.host === undefined ? inOrder(all) : [dialing.host];
  const { callTimeout, maxProcesses } = settings;
  const setup: ProcessSetup = {
    driver: mqiDriverOf(settings),
    limitMs: callTimeout * 1000,
    // Only the client knows the hosts of a table.
    connectTimeout: options.ccdtUrl ? Math.ceil(callTimeout / TABLE_HOSTS_PER_CALL) : undefined,
  };
  // Each connect to a group can reach another queue manager.
  const isShared = member !== undefined && maxProcesses > 0 && !options.queueManager.startsWith('*');
  const failures: unknown[] = [];
  for (const host of hosts) {
    for (const keyRepository of keyRepositoryForms(options.keyRepository)) {
      const own = { ...options, connectionName: host, keyRepository };
      const make = (process: MqProcess): Connection => {
        const made: Connection = new Connection(process, (fault, isCause) => {
          if (fault instanceof Overdue && all.length > 1) noteSilent(host);
          dialing.onProcessEnding(made, fault, isCause);
        });
        return made;
      };
      // The client keeps one set of TLS settings for a whole process. A token from a file changes by itself.
      const key = JSON.stringify([setup, maxProcesses, { ...own, token: '' }]);
      let pool: Pool | undefined;
      const connection = await starts.run(signal, () => {
        if (!isShared) return loading(make(new MqProcess(setup)), signal);
        pool = poolOf(key, setup, maxProcesses);
        return loading(pool.place(member, make), signal);
      });
      try {
        const queueManager = await connectTo(connection, own, setup.limitMs, signal, host === hosts.at(-1));
        onHost?.(host);
        return { connection, queueManager, host, connectMs: connection.lastCallMs, pool };
      } catch (error) {
        onHost?.(host, error);
        if (error instanceof MqError) pool?.noteFailedConnect(connection);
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

async function loading(connection: Connection, signal: AbortSignal): Promise<Connection> {
  await endingOnFailure(connection, signal, connection.loaded());
  return connection;
}

/** Returns the queue manager's name. If it fails, the connection has ended. */
async function connectTo(
  connection: Connection,
  options: ConnectOptions,
  limitMs: number,
  signal: AbortSignal,
  isLast: boolean,
): Promise<string> {
  const host = options.connectionName;
  const start = performance.now();
  const stopWatching = onSilent(host, () => {
    if (!isLast) void connection.end(overdue({ request: { name: 'connect', args: [options] }, limitMs }));
  });
  try {
    connection.process.hide([options.password, options.token, options.keyRepositoryPassword]);
    const connecting = connection.call('connect', [options], limitMs).finally(stopWatching);
    const queueManager = await endingOnFailure(connection, signal, connecting);
    noteReached(host);
    return queueManager;
  } catch (error) {
    if (!(error instanceof MqError)) throw error;
    const wasSlow = performance.now() - start > SLOW_REFUSAL_MS;
    if (error.mqrc === MQC.MQRC_HOST_NOT_AVAILABLE && wasSlow && !isLast) noteSilent(host);
    const lines = connection.process.clientLines();
    throw dataFaultIn(lines) ?? new MqError(error.verb, error.mqcc, error.mqrc, lines);
  }
}

/** Waits for a step of opening. If that fails or is cancelled, the connection has ended before this rejects. */
async function endingOnFailure<Result>(
  connection: Connection,
  signal: AbortSignal,
  step: Promise<Result>,
): Promise<Result> {
  const cancel = (): void => void connection.end();
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  try {
    const result = await step;
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await connection.end();
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}
