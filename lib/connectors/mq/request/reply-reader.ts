import type { Fault } from '../../../common/errors';
import { keepTrying } from '../../../engine/retry';
import { DEFAULT_MODEL_QUEUE } from '../codec/pcf-constants';
import { connect } from '../process/open-session';
import { faultOfMq } from '../reasons';
import type { MqSession, MqTarget, Reply } from '../session';
import { notAModel } from './faults';
import { OrphanSweep } from './orphans';
import type { ReplyTo } from './request';

/** A stop waits for the get that is under way. */
const WAIT_MS = 500;
const SWEEP_INTERVAL_MS = { least: 1000, most: 30_000 };

export interface ReplyReaderOptions {
  target: MqTarget;
  /** Blank for a temporary one. */
  replyQueue: string;
  /** Of the ids whose replies it takes. */
  prefix: Buffer;
  timeoutMs: number;
  signal: AbortSignal;
  onOpen(replyTo: ReplyTo): void;
  onReply(reply: Reply): void;
  onOrphans(count: number): void;
  /** The queue is not open, and is tried again. */
  onFault(fault: Fault): void;
}

/** Keeps a reply queue open on one connection, and takes its replies, until the signal aborts. */
export function readReplies(options: ReplyReaderOptions): Promise<void> {
  const { target, replyQueue, signal } = options;
  const name = replyQueue || target.settings.modelQueue || DEFAULT_MODEL_QUEUE;
  return keepTrying(async (progressed) => {
    // A call is always under way, and fails if the connection is lost.
    const context = { signal, onLost: () => undefined };
    const opened = await connect(target, context, name, (session) => open(session, name, options));
    const close = (): Promise<void> => opened.session.close();
    const onAbort = (): void => void close();
    signal.addEventListener('abort', onAbort);
    try {
      await read(opened, options, progressed);
    } catch (error) {
      const fault = faultOfMq(error, opened.replyTo.name);
      // Closing can take seconds, and no request may name the queue meanwhile.
      if (!signal.aborted) options.onFault(fault);
      throw fault;
    } finally {
      signal.removeEventListener('abort', onAbort);
      await close();
    }
  }, options);
}

interface Opened {
  session: MqSession;
  replyTo: ReplyTo;
  sweep?: OrphanSweep;
}

async function open(session: MqSession, name: string, options: ReplyReaderOptions): Promise<Opened> {
  const { replyQueue, timeoutMs } = options;
  const queue = await session.openReplyQueue(name, replyQueue !== '');
  const replyTo = { ...queue, queueManager: session.queueManager };
  if (queue.isDynamic) return { session, replyTo };
  if (replyQueue === '') throw notAModel(name);
  const intervalMs = Math.min(Math.max(timeoutMs, SWEEP_INTERVAL_MS.least), SWEEP_INTERVAL_MS.most);
  return { session, replyTo, sweep: new OrphanSweep(session, await session.openToBrowse(name), intervalMs) };
}

async function read(
  { session, replyTo, sweep }: Opened,
  options: ReplyReaderOptions,
  progressed: () => void,
): Promise<void> {
  for (let isFirst = true; !options.signal.aborted; isFirst = false) {
    const replies = await session.getReplies(options.prefix, isFirst || sweep?.isDue ? 0 : WAIT_MS);
    // Only a get shows that the queue is not inhibited.
    if (isFirst) options.onOpen(replyTo);
    else progressed();
    if (replies.length > 0) {
      // If the commit fails they come again, and are then late.
      const committed = session.commit();
      for (const reply of replies) options.onReply(reply);
      await committed;
    }
    const removed = sweep?.isDue ? await sweep.step() : 0;
    if (removed > 0) options.onOrphans(removed);
  }
}
