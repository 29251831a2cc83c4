import type { Fault } from '../../delivery/fault';
import type { MqSession, MqTarget, RawMessage } from '../session';
import { connectOptions } from './connect-options';
import { closed, MqProcess } from './mq-process';
import type { DriverName, Operations } from './protocol';
import { StartGate } from './start-gate';

export interface SessionContext {
  /** Gives up opening. It has no effect on a session that is already open. */
  signal: AbortSignal;
  /** Called once if the open session's process dies or is killed for a deadline; never for `close`. */
  onLost(fault: Fault): void;
}

/** Starting a process is heavy on the CPU. Connecting is not, and can hang, so it is outside the gate. */
const starts = new StartGate(4);
const MAX_WAIT_MS = 1500;
/** Enough for a waiting get to end, and for a healthy queue manager to back out and disconnect. */
const CLOSE_LIMIT_MS = 2500;

const bounded = (waitMs: number): number => Math.min(Math.max(Math.ceil(waitMs), 0), MAX_WAIT_MS);

/**
 * Starts a process and connects it. Rejects, leaving no process behind, with an MqError if MQ refuses,
 * a `config` Fault for bad settings or a missing client, or the signal's reason.
 */
export async function openSession(target: MqTarget, context: SessionContext): Promise<MqSession> {
  const { signal } = context;
  const limitMs = target.settings.callTimeout * 1000;
  const options = await connectOptions(target);

  let isOpen = false;
  const child = await starts.run(signal, () =>
    startProcess(target.settings.driver, signal, (cause) => {
      if (isOpen) context.onLost(cause);
    }),
  );
  const queueManager = await endingOnFailure(
    child,
    signal,
    child.call({ name: 'connect', args: [options] }, limitMs),
  );
  isOpen = true;

  let closing: Promise<void> | undefined;
  function call<Name extends keyof Operations>(
    name: Name,
    args: Parameters<Operations[Name]>,
    waitMs = 0,
    onPart?: (part: RawMessage[]) => void,
  ): Promise<ReturnType<Operations[Name]>> {
    return closing ? Promise.reject(closed()) : child.call({ name, args }, limitMs + waitMs, onPart);
  }

  return {
    queueManager,
    openQueue: (...args) => call('openQueue', args),
    subscribe: (...args) => call('subscribe', args),
    closeInput: () => call('closeInput', []),
    removeSubscription: (...args) => call('removeSubscription', args),
    backoutQueue: () => call('backoutQueue', []),
    depth: (...args) => call('depth', args),
    get(request, onPart) {
      const waitMs = bounded(request.waitMs);
      return call('get', [{ ...request, waitMs }, onPart !== undefined], waitMs, onPart);
    },
    getById: (...args) => call('getById', args),
    tryOutput: (...args) => call('tryOutput', args),
    put: (...args) => call('put', args),
    commit: () => call('commit', []),
    back: () => call('back', []),
    sendCommand: (...args) => call('sendCommand', args),
    commandReplies: (waitMs) => call('commandReplies', [bounded(waitMs)], bounded(waitMs)),
    close() {
      isOpen = false;
      return (closing ??= disconnect(child));
    },
  };
}

/** Resolves if the driver loads on this machine. It is tried in a process of its own. */
export async function checkDriver(driver: DriverName): Promise<void> {
  const child = await startProcess(driver, new AbortController().signal);
  await child.end();
}

async function startProcess(
  driver: DriverName,
  signal: AbortSignal,
  onEnding?: (cause: Fault) => void,
): Promise<MqProcess> {
  const child = new MqProcess(driver, onEnding);
  await endingOnFailure(child, signal, child.loaded);
  return child;
}

/** Waits for a step of opening. If that fails or is given up, the process is gone before this rejects. */
async function endingOnFailure<Result>(
  child: MqProcess,
  signal: AbortSignal,
  step: Promise<Result>,
): Promise<Result> {
  const giveUp = (): void => void child.end();
  if (signal.aborted) giveUp();
  signal.addEventListener('abort', giveUp);
  try {
    const result = await step;
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await child.end();
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
}

/** Calls made earlier run first. If time runs out, the queue manager backs out when the socket drops. */
async function disconnect(child: MqProcess): Promise<void> {
  const limit = setTimeout(() => void child.end(), CLOSE_LIMIT_MS);
  await child.call({ name: 'disconnect', args: [] }, CLOSE_LIMIT_MS).catch(() => undefined);
  clearTimeout(limit);
  await child.end();
}
