// The parent's end of an MQ session: it connects, sends its calls to a process, and disconnects.
import { Fault } from '../../../common/errors';
import { faultOfMq } from '../reasons';
import type { MqSession, MqTarget, Put } from '../session';
import { aliasUsers, type AliasUser } from './alias-users';
import { closedFault, Connection } from './connection';
import { MovableConnection, type SessionContext } from './movable-connection';
import { MqProcess } from './mq-process';
import type { DriverName } from './protocol';

export { closedFault };

const MAX_WAIT_MS = 1500;

const bounded = (waitMs: number): number => Math.min(Math.max(Math.ceil(waitMs), 0), MAX_WAIT_MS);

/**
 * Rejects, leaving no connection behind, with an MqError if MQ refuses, a `config` Fault for bad settings or
 * a missing client, or the signal's reason.
 */
export async function openSession(target: MqTarget, context: SessionContext): Promise<MqSession> {
  let isOpen = true;
  const aliasUser: AliasUser = {
    target,
    closeOutputs: (alias, resume) => connection.closeOutputs(alias, resume),
  };
  function noted(batch: Put[]): Put[] {
    if (isOpen && batch.some(({ destination }) => destination.queueManager)) aliasUsers.add(aliasUser);
    return batch;
  }
  function onEnded(): void {
    isOpen = false;
    aliasUsers.delete(aliasUser);
  }
  const onLost = (fault: Fault): void => {
    onEnded();
    context.onLost(fault);
  };
  const connection = new MovableConnection(target, { ...context, onLost });
  const call = connection.call.bind(connection);
  const queueManager = await connection.open();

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
    get: (input, request, onPart) =>
      connection.get(input, { ...request, waitMs: bounded(request.waitMs) }, onPart),
    getById: (...args) => call('getById', args),
    browse: (...args) => call('browse', args),
    browseMessages(input, request) {
      const waitMs = bounded(request.waitMs ?? 0);
      return call('browseMessages', [input, { ...request, waitMs }], { waitMs });
    },
    getUnderCursor: (...args) => call('getUnderCursor', args),
    peek: (...args) => call('peek', args),
    tryOutput: (...args) => call('tryOutput', args),
    probe: (...args) => connection.probe(...args),
    put: (batch, options) => call('put', [noted(batch), options], { messages: batch.length }),
    replace: (input, ids, batch) => call('replace', [input, ids, noted(batch)], { messages: batch.length }),
    commit: () => call('commit', []),
    back: () => call('back', []),
    sendCommand: (...args) => call('sendCommand', args),
    commandReplies: (waitMs) => call('commandReplies', [bounded(waitMs)], { waitMs: bounded(waitMs) }),
    openReplyQueue: (...args) => call('openReplyQueue', args),
    getReplies: (prefix, waitMs) =>
      call('getReplies', [prefix, bounded(waitMs)], { waitMs: bounded(waitMs) }),
    discardReplies: (...args) => call('discardReplies', args),
    async close() {
      await connection.close();
      onEnded();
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
  const connection = new Connection(new MqProcess({ driver, limitMs: 0 }), () => undefined);
  await connection.loaded().finally(() => connection.end());
}
