// Over the native protocol, a list of hosts is a high-availability pair, of which one accepts clients.
import { Fault } from '../../common/errors';
import { isWebSocket } from '../../config/schemas/broker-address';
import { namesOf, onAnyHost } from '../broker/failover';
import { closedByBridge } from '../broker/faults';
import { endpointOf, hostsOf, type BrokerTarget } from '../broker/target';
import { Connection } from './connection';
import { hello } from './requests';

const NEEDS_TCP = new Fault(
  'config',
  'NATIVE_OVER_WEBSOCKET',
  "Amlen's native protocol, which queues need, does not run over WebSocket",
  'Use an amlen-broker with a plain host and port.',
);

/** The brokers whose other hosts were seen not to answer. */
const pairs = new WeakSet<BrokerTarget>();

async function greet(host: BrokerTarget, signal: AbortSignal): Promise<BrokerTarget> {
  if (signal.aborted) throw closedByBridge();
  const connection = new Connection(host);
  const end = (): void => connection.fail(closedByBridge());
  signal.addEventListener('abort', end);
  try {
    await connection.requestOrThrow(hello(host.settings.keepAlive), 'the connection');
    return host;
  } finally {
    signal.removeEventListener('abort', end);
    end();
  }
}

/** Two servers that both answer share no queues, subscriptions or prepared transactions. Rejects with a Fault. */
export async function activeHostOf(target: BrokerTarget, signal: AbortSignal): Promise<BrokerTarget> {
  const hosts = hostsOf(target);
  if (hosts.some((host) => isWebSocket(endpointOf(host)))) throw NEEDS_TCP;
  if (hosts.length === 1) return hosts[0] ?? target;
  const active = await onAnyHost(target, signal, (host) => greet(host, signal));
  if (pairs.has(target)) return active;
  const others = await Promise.allSettled(
    hosts.filter((host) => host !== active).map((host) => greet(host, signal)),
  );
  if (signal.aborted) throw closedByBridge();
  const alsoActive = others.flatMap((other) => (other.status === 'fulfilled' ? [other.value] : []));
  if (alsoActive.length > 0) {
    const reason = `${namesOf([active, ...alsoActive])} answer at once, so they are no high-availability pair`;
    throw new Fault('config', 'HOSTS_NOT_A_PAIR', reason, 'Give each server an amlen-broker of its own.');
  }
  pairs.add(target);
  return active;
}
