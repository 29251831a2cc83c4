import { meet } from '../../rules/transitive';
import { parseConnectionName, type ConnectionSecrets } from '../../settings/connection';
import type { Saved } from '../../settings/fields';
import { canonicalHost } from '../../settings/hosts';
import type { Connection } from '../model/configuration';
import type { ConnectionView } from '../model/from-flow';
import type { Snapshot } from './snapshot';

/** What a connection's node needs and Amlen's fields do not say. */
export interface Inherited {
  properties: Saved;
  secrets: Pick<ConnectionSecrets, 'keyRepositoryPassword'>;
}

const NOTHING: Inherited = { properties: {}, secrets: {} };

const NO_TLS: Inherited = {
  properties: { keyRepository: '', certificateLabel: '', peerName: '' },
  secrets: { keyRepositoryPassword: '' },
};

const listenersOf = (list: string): string[] =>
  (parseConnectionName(list) ?? []).map(({ host, port }) => `${canonicalHost(host)}(${port})`);

/** One listener speaks one protocol, whichever connection reaches it. */
function driverFor({ view }: Snapshot, { ConnectionName }: Connection): Saved {
  const listeners = listenersOf(ConnectionName);
  const peer = view.connections.find(({ settings }) => meet(listeners, listenersOf(settings.connectionName)));
  return peer ? { driver: peer.settings.driver } : {};
}

/** Amlen's connections share one key database, so a script never names it. */
function tlsFor({ view, options }: Snapshot, { SSLCipherSpec }: Connection, old?: ConnectionView): Inherited {
  if (!SSLCipherSpec) return old?.settings.cipherSpec ? NO_TLS : NOTHING;
  if (old?.settings.keyRepository) return NOTHING;
  const [first, ...others] = view.connections.filter(({ settings }) => settings.keyRepository);
  if (!first || others.some(({ settings }) => settings.keyRepository !== first.settings.keyRepository))
    return NOTHING;
  const { keyRepositoryPassword } = options.secretsOf(first.node.id);
  return {
    // As it is saved, so that a variable stays one.
    properties: { keyRepository: first.node.saved.keyRepository },
    secrets: keyRepositoryPassword ? { keyRepositoryPassword } : {},
  };
}

export function inheritedBy(snapshot: Snapshot, connection: Connection, old?: ConnectionView): Inherited {
  const { properties, secrets } = tlsFor(snapshot, connection, old);
  return { properties: { ...(!old && driverFor(snapshot, connection)), ...properties }, secrets };
}
