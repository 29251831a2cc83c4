import type { ConnectionOptions } from 'node:tls';
import { error, isError } from '../../lib/common/diagnostics';
import { describe } from '../../lib/common/errors';
import { fingerprint } from '../../lib/common/fingerprint';
import { brokerAddresses, readBroker } from '../../lib/config/schemas/broker';
import { problemAt, type Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { amlenSink, amlenSource, removeAmlenSubscription } from '../../lib/connectors/broker/adapters';
import { proxyServerOf } from '../../lib/connectors/broker/proxy';
import type { BrokerTarget } from '../../lib/connectors/broker/target';
import { StatusConnection } from '../../lib/connectors/mqtt/status-connection';
import type { SessionHosts } from '../../lib/state/session-hosts';
import type { Deployer } from '../runtime/deployer';
import { runningTlsOptions } from '../runtime/node-red-internals';
import type { Red, RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';
import type { Standby } from '../runtime/standby/standby';

interface BrokerParts {
  red: Red;
  sessionHosts: SessionHosts;
  standby: Standby;
}

const UNUSABLE_TLS = error(
  'TLS_CONFIG_INVALID',
  'names a tls-config that is missing, disabled or cannot read its files',
  'Correct it, or pick another.',
);

/** Keeps the birth and will's connection while an enabled node uses the broker. An exact client id carries them itself. */
function statusOf(node: RedNode, target: BrokerTarget, standby: Standby): Pick<Server, 'apply' | 'close'> {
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
    async apply({ readers, writers, rules }) {
      const ends = [...readers.values(), ...writers.values()].filter(({ server }) => server === node.id);
      const fed = [...rules.values()].filter((rule) => rule.readers.some(({ server }) => server === node.id));
      const user = ends.find((end) => !end.node.disabled);
      const ids = [...ends, ...fed].map((one) => one.node.id);
      // A standby's will would report the active one as gone.
      if (!user || ids.some((id) => standby.healthOf(id))) return close();
      // Instances that take turns share the id, so the will of one that vanished cannot follow the next birth.
      const [lock] = ids.flatMap((owner) => standby.lockOf({ owner }) ?? []).sort();
      const instance = lock === undefined ? user.instance : fingerprint(lock).slice(-8);
      connection ??= new StatusConnection(target, `${user.prefix}-status=${instance}=node`, (fault) =>
        node.warn(`The birth and will messages have no connection: ${describe(fault)} (${fault.code})`),
      );
    },
  };
}

function createBroker({ red, sessionHosts, standby }: BrokerParts, node: RedNode, saved: Saved): Server {
  const { settings, problems } = readBroker(saved);
  const { user, password, proxyUser, proxyPassword, adminUser, adminPassword } = node.credentials ?? {};
  const tlsOf = (field: 'tls' | 'adminTls'): ConnectionOptions | undefined => {
    if (!settings[field]) return undefined;
    const options = runningTlsOptions(red, settings[field]);
    if (!options) problems.push(problemAt(field, UNUSABLE_TLS));
    return options;
  };
  const target: BrokerTarget = {
    settings,
    user,
    password,
    proxyUser,
    proxyPassword,
    sessionHosts,
    tls: tlsOf('tls'),
  };
  const { adminUrl: url, adminEndpoint: endpoint } = settings;
  const admin = url
    ? {
        url,
        endpoint,
        user: adminUser,
        password: adminPassword,
        proxy: proxyServerOf(target),
        tls: tlsOf('adminTls'),
      }
    : undefined;
  return {
    ...(problems.some(isError) ? {} : statusOf(node, target, standby)),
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

export function register(deployer: Deployer, parts: BrokerParts): void {
  deployer.defineServer(SERVER_NODES.amlen, (node, saved) => createBroker(parts, node, saved), {
    user: { type: 'text' },
    password: { type: 'password' },
    proxyUser: { type: 'text' },
    proxyPassword: { type: 'password' },
    adminUser: { type: 'text' },
    adminPassword: { type: 'password' },
  });
}
