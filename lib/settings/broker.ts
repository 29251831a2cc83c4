import { error } from '../rules/problem';
import { choice, integer, readFields, text, type Reading, type Saved, type ValuesOf } from './fields';
import { canonicalHost } from './hosts';

export const BROKER_FIELDS = {
  name: text(),
  host: text('localhost'),
  port: integer(1883, 1, 65535),
  protocol: choice('mqtt', 'native'),
  /** `auto` tries MQTT 5, then 3.1.1. */
  mqttVersion: choice('auto', '5', '3.1.1'),
  /** The prefix of every client id. Blank: made from the node's id. */
  clientId: text(),
  /** The id of a `tls-config` node. */
  tls: text(),
  /** Seconds. It also bounds the wait for any answer from the broker. */
  keepAlive: integer(30, 1, 65535),
};

export type BrokerSettings = ValuesOf<typeof BROKER_FIELDS>;

export function readBroker(saved: Saved): Reading<BrokerSettings> {
  return readFields(BROKER_FIELDS, saved, ({ host, protocol, clientId }, report) => {
    if (!/^([\p{L}\p{N}._-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)$/iu.test(host)) {
      report('host', error('is not a host name or address. Give it alone, with no scheme or port.'));
    }
    if (protocol === 'native')
      report('protocol', error('is "native", which this version does not speak. Use "mqtt".'));
    if (/^__|\p{Cc}/u.test(clientId) || clientId.length > 256) {
      report(
        'clientId',
        error('would be refused. Use up to 256 printable characters, not starting with "__".'),
      );
    }
  });
}

/** Names that are equal for two configurations of one broker. */
export function brokerAddresses({ host, port }: BrokerSettings): string[] {
  return [`${canonicalHost(host)}:${port}`];
}
