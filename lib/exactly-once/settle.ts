// Finishes what a state has in doubt, and removes it, while no rule uses it.
import { Fault } from '../common/errors';
import type { MqEnd } from '../connectors/mq/adapters';
import { connect } from '../connectors/mq/process/open-session';
import type { MqSession } from '../connectors/mq/session';
import { removeMqttSession } from '../connectors/mqtt/source';
import type { Coordinator } from '../engine/transaction';
import { StateCoordinator } from './coordinator';
import { DestinationSide } from './destination-side';
import { participantOf, type Ends } from './ends';
import { fromMqtt } from './from-mqtt';
import { outboxClientId } from './outbox';
import type { RegisteredState } from './registered-state';
import { destinationStoreOf } from './to-mq';

/** As large as any window, so that the broker sends again all that it has in flight. */
const RECEIVE_MAXIMUM = 10_000;
/** A broker that has not answered by then is connected again. */
const SETTLE_MS = 60_000;

const UNSETTLED = new Fault(
  'connection',
  'STATE_NOT_SETTLED',
  'its work in doubt was not finished',
  'The bridge tries again by itself.',
);

/** Runs `action` on a connection of its own. Rejects with a Fault. */
export function withSession<Result>(
  { target }: MqEnd,
  signal: AbortSignal,
  action: (session: MqSession) => Promise<Result>,
): Promise<Result> {
  // A lost connection fails the call itself.
  return connect(target, { signal, onLost: () => undefined }, 'the state queue', async (session) => {
    const result = await action(session);
    await session.close();
    return result;
  });
}

async function openCoordinator(
  registered: RegisteredState,
  ends: Ends,
  ended: AbortController,
): Promise<{ coordinator: Coordinator; close: () => Promise<void> }> {
  const end = ends.mq();
  if (registered.entry.role !== 'from-mqtt') {
    const participant = participantOf(registered, ends, false);
    const coordinator = new StateCoordinator(registered, new DestinationSide(end), participant);
    return { coordinator, close: () => coordinator.close() };
  }
  const open = fromMqtt(ends.broker(), { clientId: registered.entry.session, filter: '#', needsQos2: false });
  const source = await open([{ server: '', end, registered }], {
    signal: ended.signal,
    purpose: 'ending',
    established: true,
    maxInFlight: RECEIVE_MAXIMUM,
    saveUnread: (batch) => registered.saveUnread(batch),
    onDropped: (count) => registered.warn(`${count} QoS 0 messages could not be saved.`),
    onLost: () => ended.abort(),
  });
  return { coordinator: source.coordinators.get('') as Coordinator, close: () => source.close() };
}

/** Resolves once the state is idle. Rejects with a Fault. */
export async function settle(registered: RegisteredState, ends: Ends, signal: AbortSignal): Promise<void> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const limit = setTimeout(end, SETTLE_MS);
  signal.addEventListener('abort', end);
  try {
    const { coordinator, close } = await openCoordinator(registered, ends, ended);
    ended.signal.addEventListener('abort', () => void close());
    try {
      await coordinator.recover(ended.signal);
      await coordinator.finish(ended.signal);
    } finally {
      await close();
    }
    if (!registered.entry.isIdle) throw UNSETTLED;
  } finally {
    clearTimeout(limit);
    signal.removeEventListener('abort', end);
  }
}

/** Removes what an idle state has on its other server. Rejects with a Fault. */
export async function removeFromPeer(
  { entry }: RegisteredState,
  ends: Ends,
  signal: AbortSignal,
): Promise<void> {
  const { role, prefix, stateId } = entry;
  if (role === 'to-mq')
    await withSession(ends.peerMq(), signal, (session) => destinationStoreOf(entry).clear(session));
  else if (stateId && (role === 'to-mqtt' || role === 'from-mqtt'))
    await removeMqttSession(ends.broker(), outboxClientId(prefix, stateId), signal);
}

/** Removes an idle state from both servers, unless another Node-RED has taken it over. Rejects with a Fault. */
export function remove(registered: RegisteredState, ends: Ends, signal: AbortSignal): Promise<void> {
  const store = registered.openStore();
  return withSession(ends.mq(), signal, async (session) => {
    const isThere = (await store.copy(session)).length > 0;
    const { instance = registered.instance } = isThere ? (await store.read(session)).record : {};
    // Under a lock, it is the holder's, whoever used it last.
    if (instance !== registered.instance && !registered.entry.lock) return;
    await removeFromPeer(registered, ends, signal);
    await store.clear(session);
  });
}
