import { error } from '../../common/diagnostics';
import { checkComputedTopic } from '../../rules/names';
import { checkHosts, checkProxy, endpointsOf, isWebSocket, MQTT_PORT, pathOf } from './broker-address';
import {
  choice,
  flag,
  integer,
  isVariable,
  readFields,
  text,
  type Field,
  type Reading,
  type Report,
  type Saved,
  type ValuesOf,
} from './fields';
import { canonicalHost } from './hosts';

const MAX_NOTICE_BYTES = 65_535;
const EXPIRY = integer(1, 1, 0xffffffff);

/** Seconds, or blank for never. */
const sessionExpiry: Field<number | ''> = {
  default: '',
  expected: `${EXPIRY.expected}, or blank for never`,
  parse: (saved) => (saved === '' ? '' : EXPIRY.parse(saved)),
};

export const BROKER_FIELDS = {
  name: text(),
  /** One or more hosts or URLs, with commas between. */
  host: text('localhost'),
  port: integer(MQTT_PORT, 1, 65535),
  /** For topics. Queues always use the native protocol. */
  protocol: choice('mqtt', 'native'),
  /** `auto` tries MQTT 5, then 3.1.1. */
  mqttVersion: choice('auto', '5', '3.1.1'),
  /** The prefix of every client id. Blank: made from the node's id. */
  clientId: text(),
  /** `clientId` is the whole id, so there is one connection. */
  exactClientId: flag(false),
  sessionExpiry,
  /** For a broker that lacks QoS 2, and does not say so. */
  maxQos: choice('2', '1'),
  /** The most messages that one connection publishes in a second. 0 for no limit. */
  maxRate: integer(0, 0, 10_000),
  /** Whether Mosquitto's count of drops is read from $SYS. */
  readStatistics: flag(true),
  /** The URL of an HTTP or SOCKS5 proxy. */
  proxy: text(),
  birthTopic: text(),
  birthPayload: text(),
  birthQos: choice('1', '0'),
  birthRetain: flag(false),
  willTopic: text(),
  willPayload: text(),
  willQos: choice('1', '0'),
  willRetain: flag(false),
  /** The id of a `tls-config` node. */
  tls: text(),
  /** Seconds. It also bounds the wait for any answer from the broker. */
  keepAlive: integer(30, 1, 65535),
  /** Amlen's REST API, through which rules can enforce Maximum Messages. */
  adminUrl: text(),
  /** The name of the messaging endpoint that `port` belongs to. */
  adminEndpoint: text(),
  /** The id of a `tls-config` node, for an https `adminUrl`. */
  adminTls: text(),
  /** Of several brokers, the one that rules made through the bridge's REST API run on. */
  isDefault: flag(false),
};

export type BrokerSettings = ValuesOf<typeof BROKER_FIELDS>;

function checkMqtt(settings: BrokerSettings, report: Report): void {
  const { protocol, exactClientId, clientId } = settings;
  if (protocol === 'native') {
    const cure = "Set the protocol to MQTT. Amlen's native protocol does not have it.";
    if (endpointsOf(settings).some(isWebSocket)) report('host', error('NEEDS_MQTT', 'is a WebSocket', cure));
    for (const field of ['exactClientId', 'birthTopic', 'willTopic'] as const)
      if (settings[field]) report(field, error('NEEDS_MQTT', 'is set', cure));
  }
  if (exactClientId && !clientId)
    report('clientId', error('VALUE_MISSING', 'is empty', 'Give the id that the broker demands.'));
  if (settings.sessionExpiry !== '' && settings.mqttVersion === '3.1.1') {
    const cure = 'Clear it, or use MQTT 5.';
    report('sessionExpiry', error('NEEDS_MQTT_5', 'cannot be stated over MQTT 3.1.1', cure));
  }
  for (const kind of ['birth', 'will'] as const) {
    const [topic, payload] = [settings[`${kind}Topic`], settings[`${kind}Payload`]];
    if (topic) report(`${kind}Topic`, checkComputedTopic(topic, 'amlen'));
    else if (payload)
      report(`${kind}Topic`, error('VALUE_MISSING', 'is empty', 'Give one, or clear the payload.'));
    if (new TextEncoder().encode(payload).length > MAX_NOTICE_BYTES)
      report(`${kind}Payload`, error('VALUE_INVALID', `is over ${MAX_NOTICE_BYTES} bytes`, 'Shorten it.'));
  }
}

export function readBroker(saved: Saved): Reading<BrokerSettings> {
  return readFields(BROKER_FIELDS, saved, (settings, report) => {
    const { clientId, adminUrl, adminEndpoint } = settings;
    report('host', checkHosts(settings));
    report('proxy', checkProxy(settings));
    checkMqtt(settings, report);
    if (adminUrl && !/^https?:\/\/[^\s/@?#]+(\/[^\s?#]*)?$/i.test(adminUrl)) {
      const cure = 'Give the scheme, host and port, and any login in its own fields.';
      report('adminUrl', error('ADDRESS_INVALID', 'is not like https://amlen:9089', cure));
    }
    if (adminUrl && !adminEndpoint) {
      const cure = 'Name the endpoint that the rules connect to.';
      report('adminEndpoint', error('VALUE_MISSING', 'is empty', cure));
    }
    if (/^__|\p{Cc}/u.test(clientId) || clientId.length > 256) {
      const cure = 'Use up to 256 printable characters, not starting with "__".';
      report('clientId', error('CLIENT_ID_INVALID', 'would be refused', cure));
    }
  });
}

/** Keys that are equal for two configurations of one broker. They are stored, so their form must not change. */
export function brokerAddresses(settings: BrokerSettings): string[] {
  const keys = endpointsOf(settings).map((each) => `${canonicalHost(each.host)}:${each.port}${pathOf(each)}`);
  // While the host is a variable, the editor must still see that the nodes of one broker share it.
  return keys.length > 0
    ? [...new Set(keys)]
    : [`${isVariable(settings.host) ? canonicalHost(settings.host) : 'invalid host'}:${settings.port}`];
}
