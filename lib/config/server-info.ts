import { error, warning, type FieldProblem } from '../common/diagnostics';
import { usesMaxMessages, type EndKind, type RuleType, type Side } from '../rules/rule-types';
import { capabilitiesOf, protocolOfDriver, sideSupports, USE_CLIENT, type Protocol } from './capabilities';
import { brokerAddresses, readBroker } from './schemas/broker';
import { connectionAddresses, readConnection } from './schemas/connection';
import { problemAt, type Saved } from './schemas/fields';
import type { InSettings } from './schemas/in-node';
import type { RuleSettings } from './schemas/mapping-rule';

/** What a plan needs to know of a broker or a queue manager connection. */
export interface ServerInfo {
  /** See `brokerAddresses` and `connectionAddresses`. Empty if the configuration node is missing. */
  addresses: string[];
  /** The prefix of its client ids and subscription names. */
  prefix: string;
  /** For topics. */
  protocol: Protocol;
  mqttVersion?: string;
  /** `prefix` is the broker's whole client id. */
  exactClientId?: boolean;
  /** The broker is said to have no QoS 2. */
  lacksQos2?: boolean;
  hasAdmin: boolean;
  /** Blank for a broker. */
  queueManager: string;
  /** Blank for a broker, and for a connection that has none. */
  stateQueue: string;
  lockQueue: string;
}

const READERS: Record<Side, (saved: Saved) => ServerInfo> = {
  amlen(saved) {
    const { settings } = readBroker(saved);
    const { clientId: prefix, protocol, mqttVersion, adminUrl } = settings;
    const addresses = brokerAddresses(settings);
    return {
      addresses,
      prefix,
      protocol,
      mqttVersion,
      exactClientId: settings.exactClientId,
      lacksQos2: settings.maxQos === '1',
      hasAdmin: adminUrl !== '',
      queueManager: '',
      stateQueue: '',
      lockQueue: '',
    };
  },
  mq(saved) {
    const { settings } = readConnection(saved);
    const { subscriptionPrefix: prefix, queueManager, stateQueue, lockQueue } = settings;
    return {
      addresses: connectionAddresses(settings),
      prefix,
      protocol: protocolOfDriver(settings.driver),
      hasAdmin: false,
      queueManager,
      stateQueue,
      lockQueue,
    };
  },
};

/** `saved` is undefined if the configuration node is missing. */
export function serverInfoOf(side: Side, id: string, saved: Saved | undefined): ServerInfo {
  const info = READERS[side](saved ?? {});
  return { ...info, addresses: saved ? info.addresses : [], prefix: info.prefix || `nr-${id}` };
}

type Reader = ServerInfo & { side: Side; settings: Pick<InSettings, 'shareGroup'> };

export function checkSelection(selector: string, kind: EndKind, readers: readonly Reader[]): FieldProblem[] {
  const needsOtherProtocol = (reader: Reader): boolean =>
    sideSupports(reader.side, 'selectors') && !capabilitiesOf(reader, kind).selectors;
  if (!selector || !readers.some(needsOtherProtocol)) return [];
  if (readers.some((reader) => reader.side === 'mq' && needsOtherProtocol(reader))) {
    const reason = 'cannot be used over AMQP, for which MQ has no selectors';
    return [problemAt('selector', error('SELECTOR_UNSUPPORTED', reason, `Clear it, or ${USE_CLIENT}.`))];
  }
  const cure = "Set the broker's protocol to native, or clear it.";
  const finding = error('SELECTOR_UNSUPPORTED', 'needs the native protocol, as MQTT has none', cure);
  return [problemAt('selector', finding)];
}

/** The cure, if no policy can limit the rule's backlog. */
export function obstacleToLimit(rule: RuleSettings, readers: readonly Reader[]): string | undefined {
  if (rule.shareGroup || readers.some(({ settings }) => settings.shareGroup))
    return 'Ask an administrator to limit the shared subscription, or clear the share group.';
  return readers.every(({ hasAdmin }) => hasAdmin) ? undefined : 'Give the broker an admin URL and endpoint.';
}

export function checkEnforcement(
  rule: RuleSettings,
  type: RuleType,
  readers: readonly Reader[],
): FieldProblem[] {
  const cure = rule.enforceMaxMessages && usesMaxMessages(type) && obstacleToLimit(rule, readers);
  if (!cure) return [];
  const finding = warning(
    'LIMIT_NOT_ENFORCED',
    "has no effect, so the broker's own policy is the limit",
    cure,
  );
  return [problemAt('enforceMaxMessages', finding)];
}
