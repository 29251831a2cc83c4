// Checks a PUBLISH against what the broker accepts.
import { Fault } from '../../common/errors';
import type { Qos } from '../../message/message';
import { flawOfLength, flawOfTopic, MAX_STRING_BYTES, printable } from '../broker/topic';
import { escaped } from './escaping';
import { altered, packetSize, Publication, type Version } from './packets';

/** The limits that a broker stated, or else the protocol's. */
export interface BrokerLimits {
  version: Version;
  receiveMaximum?: number;
  maximumQos: Qos;
  maximumPacketSize: number;
  retainAvailable: boolean;
  hasSubscriptionIds: boolean;
}

/** For a broker that states no limit. Brokers keep QoS 2 messages until PUBREL, and keep only a few. */
const ASSUMED_WINDOW = { 0: 128, 1: 128, 2: 10 };
/** On 3.1.1 Mosquitto completes the QoS 2 messages beyond its limit and drops them, and its limit can be 1. */
const QOS_2_WINDOW_OF_3_1_1 = 1;

/** How many publications may await their last acknowledgement. */
export function windowOf({ version, receiveMaximum }: BrokerLimits, qos: Qos): number {
  return qos === 2 && version === 4 ? QOS_2_WINDOW_OF_3_1_1 : (receiveMaximum ?? ASSUMED_WINDOW[qos]);
}

function flawOfProperties(publication: Publication): string | undefined {
  const { userProperties, contentType, responseTopic, correlationData } = publication;
  for (const [name, value] of userProperties) {
    const flaw = flawOfLength(name) ?? flawOfLength(value);
    if (flaw) return `the property "${printable(name)}" ${flaw}`;
  }
  const ofType = contentType === undefined ? undefined : flawOfLength(contentType);
  if (ofType) return `the content type ${ofType}`;
  const ofResponse = responseTopic === undefined ? undefined : flawOfTopic(responseTopic);
  if (ofResponse) return `the response topic ${ofResponse}`;
  if (correlationData && correlationData.length > MAX_STRING_BYTES)
    return `the correlation id is longer than ${MAX_STRING_BYTES} bytes`;
  return undefined;
}

/** The publication adapted to the broker's limits, or a Fault if sending it would only end the connection. */
export function fitTo(limits: BrokerLimits, original: Publication): Publication | Fault {
  const publication = limits.version === 5 ? escaped(original) : original;
  const { topic, qos, retain } = publication;
  const ofTopic = flawOfTopic(topic);
  if (ofTopic) {
    const reason = `the topic "${printable(topic)}" ${ofTopic}`;
    return new Fault('message', 'DESTINATION_INVALID', reason, 'Publish to a topic that MQTT allows.');
  }
  const ofProperties = limits.version === 5 ? flawOfProperties(publication) : undefined;
  if (ofProperties)
    return new Fault('message', 'PROPERTY_INVALID', ofProperties, 'Change or remove it in the flow.');
  if (retain && !limits.retainAvailable) {
    const cure = 'Enable them in the broker, or publish without retain.';
    return new Fault('message', 'MQTT_RETAIN_NOT_SUPPORTED', 'the broker keeps no retained messages', cure);
  }
  if (qos > 0 && limits.maximumQos === 0) {
    const cure = 'Allow QoS 1 in the broker, or publish at QoS 0 and accept losses.';
    const reason = 'the broker takes only QoS 0, so it cannot confirm a message';
    return new Fault('config', 'MQTT_QOS_NOT_SUPPORTED', reason, cure);
  }
  const size = packetSize(publication, limits.version);
  if (size > limits.maximumPacketSize) {
    const reason = `a packet of ${size} bytes is over the broker's limit of ${limits.maximumPacketSize}`;
    const cure = 'Raise the maximum message size of the broker, or send less.';
    return new Fault('message', 'MQTT_PACKET_TOO_LARGE', reason, cure);
  }
  return qos > limits.maximumQos ? altered(publication, { qos: limits.maximumQos }) : publication;
}
