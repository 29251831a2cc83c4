// Answers the demands that take nothing from a queue, on one connection.
import { Fault } from '../../../common/errors';
import type { QueueInput } from '../../../config/inputs';
import { RUNNING, type Health } from '../../../engine/health';
import { keepTrying } from '../../../engine/retry';
import type { Received } from '../../../engine/source';
import type { MqEnd } from '../adapters';
import { fromMq } from '../convert/from-mq';
import { addressOf } from '../input';
import { WAIT_TIMES } from '../long-wait';
import { connect } from '../process/open-session';
import { faultOfMq } from '../reasons';
import type { InputHandle, MqSession } from '../session';
import { selectorFor, type Demand, type Demands } from './demands';

/** A browsed message, or a depth. */
export type Found = Pick<Received, 'message' | 'unreadable'> | number;

type Look = (demand: Demand<Found>, waitMs: number) => Promise<Found | undefined>;

export interface LookupOptions {
  end: MqEnd;
  input: QueueInput;
  mode: 'browse' | 'depth';
  demands: Demands<Found>;
  signal: AbortSignal;
  onHealth: (health: Health) => void;
}

async function browsing(session: MqSession, { end, input }: LookupOptions): Promise<Look> {
  const { name, selector, conversion, nelAsLineFeed } = input;
  const reading = { input: addressOf(input), requests: end.requests, conversion, nelAsLineFeed };
  const own = await session.openToBrowse(name, selector.trim());
  return async (demand, waitMs) => {
    const handle = demand.selector ? await session.openToBrowse(name, selectorFor(demand, selector)) : own;
    const [raw] = await session.browseMessages(handle, {
      ...demand.ids,
      count: 1,
      bytes: 1,
      fromFront: true,
      waitMs,
    });
    if (handle !== own) await session.closeInput(handle);
    return raw && fromMq(raw, { ...reading, now: Date.now() });
  };
}

async function counting(session: MqSession, { input: { name } }: LookupOptions): Promise<Look> {
  // An alias has no depth, and only opening it tells its base queue.
  const queue: InputHandle | string =
    (await session.depth(name)) === undefined ? await session.openToBrowse(name) : name;
  return async () => {
    const depth = await session.depth(queue);
    if (depth !== undefined) return depth;
    throw new Fault(
      'config',
      'MQ_NO_DEPTH',
      `${name} has no depth`,
      'Name a local queue, or an alias of one.',
    );
  };
}

async function serve(options: LookupOptions, progressed: () => void): Promise<void> {
  const { end, input, mode, demands, signal, onHealth } = options;
  // A lost connection fails the next call, which is at the latest a probe.
  const context = { signal, onLost: () => undefined };
  const { session, look } = await connect(end.target, context, input.name, async (opened) => ({
    session: opened,
    look: await (mode === 'browse' ? browsing : counting)(opened, options),
  }));
  onHealth(RUNNING);
  // Only this ends a call to a queue manager that hangs.
  const close = (): void => void session.close();
  signal.addEventListener('abort', close);
  try {
    while (!signal.aborted) {
      const demand = demands.due;
      if (!demand) {
        const since = performance.now();
        await demands.changed(signal, WAIT_TIMES.probeMs);
        if (performance.now() - since >= WAIT_TIMES.probeMs / 2) await session.probe();
        continue;
      }
      try {
        demands.answer(demand, await look(demand, demands.waitMsOf(demand)));
        progressed();
      } catch (error) {
        if (!demands.refuse(demand, faultOfMq(error, input.name))) throw error;
      }
    }
  } catch (error) {
    throw faultOfMq(error, input.name);
  } finally {
    signal.removeEventListener('abort', close);
    await session.close();
  }
}

/** Reconnects as needed. Resolves once the signal has aborted and the connection is closed. */
export function serveLookups(options: LookupOptions): Promise<void> {
  return keepTrying((progressed) => serve(options, progressed), {
    signal: options.signal,
    onFault: (fault) => options.onHealth({ state: 'waiting', fault }),
  });
}
