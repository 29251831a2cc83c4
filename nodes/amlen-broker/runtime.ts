import { randomBytes } from 'node:crypto';
import type { ConnectionOptions } from 'node:tls';
import { mqttSink } from '../../lib/amlen/mqtt/sink';
import { mqttSource, removeMqttSession } from '../../lib/amlen/mqtt/source';
import type { BrokerTarget } from '../../lib/amlen/target';
import { error } from '../../lib/rules/problem';
import { brokerAddresses, readBroker } from '../../lib/settings/broker';
import { problemAt, type Saved } from '../../lib/settings/fields';
import { SERVER_NODES } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import type { RedNode } from '../runtime/red';
import type { Server } from '../runtime/server';

interface TlsConfigNode extends RedNode {
  valid?: boolean;
  addTLSOptions?(options: ConnectionOptions): ConnectionOptions;
}

const UNUSABLE_TLS = error(
  'names a tls-config that is missing, disabled or cannot read its files. Correct it, or pick another.',
);

function createBroker(bridge: Bridge, node: RedNode, saved: Saved): Server {
  const { settings, problems } = readBroker(saved);
  const target: BrokerTarget = {
    settings,
    user: node.credentials?.user,
    password: node.credentials?.password,
  };
  if (settings.tls) {
    const config: TlsConfigNode | null | undefined = bridge.red.nodes.getNode(settings.tls);
    target.tls = config?.valid ? config.addTLSOptions?.({}) : undefined;
    if (!target.tls) problems.push(problemAt('tls', UNUSABLE_TLS));
  }
  return {
    side: 'amlen',
    addresses: brokerAddresses(settings),
    problems,
    sandbox: false,
    source(input) {
      if (input.kind === 'queue') throw new Error('MQTT cannot reach an Amlen queue');
      return mqttSource(target, { ...input, clientId: input.session });
    },
    sink({ prefix, settings: { responseTopic } }) {
      // A sink keeps no session, so its id need only differ from every other, on any machine.
      return mqttSink(target, { clientId: `${prefix}-out-${randomBytes(6).toString('hex')}`, responseTopic });
    },
    removeSubscription: (name, signal) => removeMqttSession(target, name, signal),
  };
}

export function register(bridge: Bridge): void {
  bridge.defineServer(SERVER_NODES.amlen, (node, saved) => createBroker(bridge, node, saved), {
    user: { type: 'text' },
    password: { type: 'password' },
  });
}
