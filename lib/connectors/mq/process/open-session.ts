// The parent's end of an MQ session: it connects a process, sends it calls, and ends it.
import { Fault } from '../../../common/errors';
import { faultOfMq } from '../reasons';
import type { MqSession, MqTarget, Put } from '../session';
import { aliasUsers, type AliasUser } from './alias-users';
import { connectOptions } from './connect-options';
import { connectToAny, hostsOf, type Connected, type OnHost } from './dial';
import { throughGate } from './login-gate';
import { closedFault, startProcess, type MqProcess, type OnPart } from './mq-process';
import { mqiDriverOf } from './mqi-driver';
import type { DriverName, Operations } from './protocol';

export { closedFault };

interface SessionContext {
  /** Cancels opening. It has no effect on a session that is already open. */
  signal: AbortSignal;
  /** Called once if the open session's process dies or is killed after a timeout; never for `close`. */
  onLost: (fault: Fault) => void;
  onHost?: OnHost;
}

const MAX_WAIT_MS = 1500;
/** Enough for a waiting get to end, and for a healthy queue manager to back out and disconnect. */
const CLOSE_LIMIT_MS = 2500;

const bounded = (waitMs: number): number => Math.min(Math.max(Math.ceil(waitMs), 0), MAX_WAIT_MS);

/**
 * Starts a process and connects it. Rejects, leaving no process behind, with an MqError if MQ refuses,
 * a `config` Fault for bad settings or a missing client, or the signal's reason.
 */
export async function openSession(target: MqTarget, context: SessionContext): Promise<MqSession> {
  mqiDriverOf(target.settings);
  const { signal } = context;
  const limitMs = target.settings.callTimeout * 1000;
  const options = await connectOptions(target);

  let isOpen = false;
  const onEnding = (cause: Fault): void => {
    const wasOpen = isOpen;
    isOpen = false;
    if (wasOpen) context.onLost(cause);
  };
  const dial = (): Promise<Connected> => connectToAny(target, options, signal, onEnding, context.onHost);
  // With one host and no password, connects that fail side by side cost nothing more.
  const isGated = options.password !== '' || hostsOf(options).length > 1;
  const { child, queueManager } = await (isGated ? throughGate(target, signal, dial) : dial());
  isOpen = true;

  let closing: Promise<void> | undefined;
  function call<Name extends keyof Operations>(
    name: Name,
    args: Parameters<Operations[Name]>,
    waitMs = 0,
    onPart?: OnPart,
  ): Promise<ReturnType<Operations[Name]>> {
    return closing ? Promise.reject(closedFault()) : child.call({ name, args }, limitMs + waitMs, onPart);
  }

  const aliasUser: AliasUser = {
    target,
    closeOutputs: (alias, resume) =>
      child.callAndPause({ name: 'closeOutputs', args: [alias] }, limitMs, resume),
  };
  void child.ended.then(() => aliasUsers.delete(aliasUser));
  function noted(batch: Put[]): Put[] {
    if (isOpen && batch.some(({ destination }) => destination.queueManager)) aliasUsers.add(aliasUser);
    return batch;
  }

  const session: MqSession = {
    queueManager,
    openQueue: (...args) => call('openQueue', args),
    openToBrowse: (...args) => call('openToBrowse', args),
    subscribe: (...args) => call('subscribe', args),
    closeInput: (...args) => call('closeInput', args),
    removeSubscription: (...args) => call('removeSubscription', args),
    backoutQueue: (...args) => call('backoutQueue', args),
    queueName: (...args) => call('queueName', args),
    depth: (...args) => call('depth', args),
    attributes: (...args) => call('attributes', args),
    get(input, request, onPart) {
      const waitMs = bounded(request.waitMs);
      return call('get', [input, { ...request, waitMs }, onPart !== undefined], waitMs, onPart);
    },
    getById: (...args) => call('getById', args),
    browse: (...args) => call('browse', args),
    browseMessages(input, request) {
      const waitMs = bounded(request.waitMs ?? 0);
      return call('browseMessages', [input, { ...request, waitMs }], waitMs);
    },
    getUnderCursor: (...args) => call('getUnderCursor', args),
    peek: (...args) => call('peek', args),
    tryOutput: (...args) => call('tryOutput', args),
    probe: (...args) => call('probe', args),
    put: (batch, options) => call('put', [noted(batch), options]),
    replace: (input, ids, batch) => call('replace', [input, ids, noted(batch)]),
    commit: () => call('commit', []),
    back: () => call('back', []),
    sendCommand: (...args) => call('sendCommand', args),
    commandReplies: (waitMs) => call('commandReplies', [bounded(waitMs)], bounded(waitMs)),
    openReplyQueue: (...args) => call('openReplyQueue', args),
    getReplies: (prefix, waitMs) => call('getReplies', [prefix, bounded(waitMs)], bounded(waitMs)),
    discardReplies: (...args) => call('discardReplies', args),
    close() {
      isOpen = false;
      return (closing ??= disconnect(child));
    },
  };
  return target.restrict?.(session) ?? session;
}

/**
 * Opens a session and runs `prepare` on it. If either fails, or the signal aborts meanwhile, this
 * rejects with a Fault and leaves nothing open. `object` is what `prepare` works on.
 */
export async function connect<Result>(
  target: MqTarget,
  context: SessionContext,
  object: string,
  prepare: (session: MqSession) => Result | Promise<Result>,
): Promise<Result> {
  const { signal } = context;
  let session: MqSession | undefined;
  const cancel = (): void => void session?.close();
  signal.addEventListener('abort', cancel);
  try {
    session = await openSession(target, context);
    await target.ready?.(signal);
    signal.throwIfAborted();
    const result = await prepare(session);
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await session?.close();
    if (signal.aborted)
      throw new Fault(
        'connection',
        'MQ_CONNECT_CANCELLED',
        'connecting to MQ was given up',
        'Connect again.',
      );
    throw faultOfMq(error, session ? object : `queue manager ${target.settings.queueManager}`);
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}

/** Resolves if the driver loads on this machine. It is tried in a process of its own. */
export async function checkDriver(driver: DriverName): Promise<void> {
  const child = await startProcess({ driver, secrets: [] }, new AbortController().signal);
  await child.end();
}

/** Calls made earlier run first. If time runs out, the queue manager backs out when the socket drops. */
async function disconnect(child: MqProcess): Promise<void> {
  const limit = setTimeout(() => void child.end(), CLOSE_LIMIT_MS);
  await child.call({ name: 'disconnect', args: [] }, CLOSE_LIMIT_MS).catch(() => undefined);
  clearTimeout(limit);
  await child.end();
}
