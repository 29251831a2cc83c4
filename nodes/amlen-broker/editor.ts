import { BROKER_FIELDS, readBroker, type BrokerSettings } from '../../lib/config/schemas/broker';
import { endpointsOf, hostAndPort } from '../../lib/config/schemas/broker-address';
import { isVariable } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { offerConnectionTest } from '../editor/connection-test';
import type { NodeSpec } from '../editor/node-spec';

const NOTICE_QOS = { 1: '1', 0: '0' };
const MQTT_FIELDS = [
  ...['mqttVersion', 'exactClientId', 'maxQos', 'maxRate', 'readStatistics'],
  ...['birth', 'will'].flatMap((kind) => ['Topic', 'Payload', 'Qos', 'Retain'].map((part) => kind + part)),
];

export const amlenBroker: NodeSpec<BrokerSettings> = {
  type: SERVER_NODES.amlen,
  fields: BROKER_FIELDS,
  read: readBroker,
  references: { tls: 'tls-config', adminTls: 'tls-config' },
  credentials: {
    user: { type: 'text' },
    password: { type: 'password' },
    proxyUser: { type: 'text' },
    proxyPassword: { type: 'password' },
    adminUser: { type: 'text' },
    adminPassword: { type: 'password' },
  },
  options: {
    protocol: { mqtt: 'MQTT', native: "Amlen's native protocol" },
    mqttVersion: { auto: 'MQTT 5, or else 3.1.1', 5: 'MQTT 5', '3.1.1': 'MQTT 3.1.1' },
    maxQos: { 2: '2', 1: '1' },
    birthQos: NOTICE_QOS,
    willQos: NOTICE_QOS,
  },
  applies: ({ protocol, mqttVersion }) => ({
    ...Object.fromEntries(MQTT_FIELDS.map((field) => [field, protocol === 'mqtt'])),
    sessionExpiry: protocol === 'mqtt' && mqttVersion !== '3.1.1',
  }),
  describe(settings, saved) {
    if (isVariable(saved.host) || isVariable(saved.port))
      return `${settings.host}:${isVariable(saved.port) ? saved.port : settings.port}`;
    return endpointsOf(settings).map(hostAndPort).join(', ') || 'invalid host';
  },
  prepare: offerConnectionTest,
};
