import type { ConnectionOptions } from 'node:tls';
import { error } from '../../lib/common/diagnostics';
import { brokerAddresses, readBroker } from '../../lib/config/schemas/broker';
import { problemAt, type Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { amlenSink, amlenSource, removeAmlenSubscription } from '../../lib/connectors/broker/adapters';
import type { BrokerTarget } from '../../lib/connectors/broker/target';
import type { Deployer } from '../runtime/deployer';
import { runningTlsOptions } from '../runtime/node-red-internals';
import type { Red, RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';

const UNUSABLE_TLS = error(
  'TLS_CONFIG_INVALID',
  'names a tls-config that is missing, disabled or cannot read its files',
  'Correct it, or pick another.',
);

function createBroker(red: Red, node: RedNode, saved: Saved): Server {
  const { settings, problems } = readBroker(saved);
  const { user, password, adminUser, adminPassword } = node.credentials ?? {};
  const tlsOf = (field: 'tls' | 'adminTls'): ConnectionOptions | undefined => {
    if (!settings[field]) return undefined;
    const options = runningTlsOptions(red, settings[field]);
    if (!options) problems.push(problemAt(field, UNUSABLE_TLS));
    return options;
  };
  const target: BrokerTarget = { settings, user, password, tls: tlsOf('tls') };
  const { adminUrl: url, adminEndpoint: endpoint } = settings;
  return {
    side: 'amlen',
    addresses: brokerAddresses(settings),
    problems,
    sandbox: false,
    broker: target,
    admin: url
      ? { url, endpoint, user: adminUser, password: adminPassword, tls: tlsOf('adminTls') }
      : undefined,
    source: (input) => amlenSource(target, input),
    sink: (writer, kind) => amlenSink(target, kind, writer.prefix, writer.settings.responseTopic),
    removeSubscription: (subscription, signal) => removeAmlenSubscription(target, subscription, signal),
  };
}

export function register(deployer: Deployer, red: Red): void {
  deployer.defineServer(SERVER_NODES.amlen, (node, saved) => createBroker(red, node, saved), {
    user: { type: 'text' },
    password: { type: 'password' },
    adminUser: { type: 'text' },
    adminPassword: { type: 'password' },
  });
}
