import type { ConnectionOptions } from 'node:tls';
import { amlenSink, amlenSource, removeAmlenSubscription } from '../../lib/amlen/adapters';
import type { BrokerTarget } from '../../lib/amlen/target';
import { error } from '../../lib/rules/problem';
import { brokerAddresses, readBroker } from '../../lib/settings/broker';
import { problemAt, type Saved } from '../../lib/settings/fields';
import { SERVER_NODES } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import type { RedNode } from '../runtime/red';
import type { Server } from '../runtime/server';
import { runningTlsOptions } from '../runtime/tls-node';

const UNUSABLE_TLS = error(
  'names a tls-config that is missing, disabled or cannot read its files. Correct it, or pick another.',
);

function createBroker(bridge: Bridge, node: RedNode, saved: Saved): Server {
  const { settings, problems } = readBroker(saved);
  const { user, password, adminUser, adminPassword } = node.credentials ?? {};
  const tlsOf = (field: 'tls' | 'adminTls'): ConnectionOptions | undefined => {
    if (!settings[field]) return undefined;
    const options = runningTlsOptions(bridge.red, settings[field]);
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
    admin: url
      ? { url, endpoint, user: adminUser, password: adminPassword, tls: tlsOf('adminTls') }
      : undefined,
    source: (input) => amlenSource(target, input),
    sink: (writer, kind) => amlenSink(target, kind, writer.prefix, writer.settings.responseTopic),
    removeSubscription: (subscription, signal) => removeAmlenSubscription(target, subscription, signal),
  };
}

export function register(bridge: Bridge): void {
  bridge.defineServer(SERVER_NODES.amlen, (node, saved) => createBroker(bridge, node, saved), {
    user: { type: 'text' },
    password: { type: 'password' },
    adminUser: { type: 'text' },
    adminPassword: { type: 'password' },
  });
}
