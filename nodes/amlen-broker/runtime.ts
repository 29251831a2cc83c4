import type { ConnectionOptions } from 'node:tls';
import { error, isError } from '../../lib/common/diagnostics';
import { describe } from '../../lib/common/errors';
import { brokerAddresses, readBroker } from '../../lib/config/schemas/broker';
import { problemAt, type Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { amlenSink, amlenSource, removeAmlenSubscription } from '../../lib/connectors/broker/adapters';
import type { BrokerTarget } from '../../lib/connectors/broker/target';
import { StatusConnection } from '../../lib/connectors/mqtt/status-connection';
import type { Deployer } from '../runtime/deployer';
import { runningTlsOptions } from '../runtime/node-red-internals';
import type { Red, RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';

const UNUSABLE_TLS = error(
  'TLS_CONFIG_INVALID',
  'names a tls-config that is missing, disabled or cannot read its files',
  'Correct it, or pick another.',
);

/** Keeps the birth and will's connection while an enabled node uses the broker. An exact client id carries them itself. */
function statusOf(node: RedNode, target: BrokerTarget): Pick<Server, 'apply' | 'close'> {
  const { birthTopic, willTopic, exactClientId } = target.settings;
  if (exactClientId || !(birthTopic || willTopic)) return {};
  let connection: StatusConnection | undefined;
  const close = async (): Promise<void> => {
    const last = connection;
    connection = undefined;
    await last?.stop();
  };
  return {
    close,
    async apply({ readers, writers }) {
      const ends = [...readers.values(), ...writers.values()];
      const user = ends.find((end) => end.server === node.id && !end.node.disabled);
      if (!user) return close();
      connection ??= new StatusConnection(target, `${user.prefix}-status=${user.instance}=node`, (fault) =>
        node.warn(`The birth and will messages have no connection: ${describe(fault)} (${fault.code})`),
      );
    },
  };
}

function createBroker(red: Red, node: RedNode, saved: Saved): Server {
  const { settings, problems } = readBroker(saved);
  const { user, password, proxyUser, proxyPassword, adminUser, adminPassword } = node.credentials ?? {};
  const tlsOf = (field: 'tls' | 'adminTls'): ConnectionOptions | undefined => {
    if (!settings[field]) return undefined;
    const options = runningTlsOptions(red, settings[field]);
    if (!options) problems.push(problemAt(field, UNUSABLE_TLS));
    return options;
  };
  const target: BrokerTarget = { settings, user, password, proxyUser, proxyPassword, tls: tlsOf('tls') };
  const { adminUrl: url, adminEndpoint: endpoint } = settings;
  const admin = url
    ? { url, endpoint, user: adminUser, password: adminPassword, tls: tlsOf('adminTls') }
    : undefined;
  return {
    ...(problems.some(isError) ? {} : statusOf(node, target)),
    side: 'amlen',
    addresses: brokerAddresses(settings),
    problems,
    sandbox: false,
    broker: target,
    admin,
    source: (input) => amlenSource(target, input),
    sink: (writer, kind) => amlenSink(target, kind, writer.prefix, writer.settings.responseTopic),
    removeSubscription: (subscription, signal) => removeAmlenSubscription(target, subscription, signal),
  };
}

export function register(deployer: Deployer, red: Red): void {
  deployer.defineServer(SERVER_NODES.amlen, (node, saved) => createBroker(red, node, saved), {
    user: { type: 'text' },
    password: { type: 'password' },
    proxyUser: { type: 'text' },
    proxyPassword: { type: 'password' },
    adminUser: { type: 'text' },
    adminPassword: { type: 'password' },
  });
}
