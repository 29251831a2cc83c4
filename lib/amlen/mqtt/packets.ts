// Between our own types and those of MQTT.js.
import type { IClientPublishOptions } from 'mqtt';
import type { IConnackPacket, IPublishPacket, UserProperties } from 'mqtt-packet';
import { userPropertiesOf } from './frames';
import { MAX_PACKET_BYTES, type BrokerLimits, type Publication, type Version } from './publication';

/** A PUBLISH from the broker. */
export interface Arrival {
  publication: Publication;
  /** What its PUBACK must carry. Absent at QoS 0. */
  packetId?: number;
  duplicate: boolean;
  size: number;
}

export function limitsOf(
  version: Version,
  { properties = {} }: Pick<IConnackPacket, 'properties'>,
): BrokerLimits {
  const { receiveMaximum, maximumQoS, maximumPacketSize, retainAvailable = true } = properties;
  return {
    version,
    // Zero is not allowed for either of these, and would stop everything.
    receiveMaximum: receiveMaximum || undefined,
    maximumPacketSize: maximumPacketSize || MAX_PACKET_BYTES,
    maximumQos: maximumQoS === 0 || maximumQoS === 1 ? maximumQoS : 2,
    retainAvailable,
  };
}

/** `frame` is the packet as it came. Throws if its properties are malformed. */
export function arrivalOf(packet: IPublishPacket, frame: Buffer): Arrival {
  const { topic, payload, qos, retain, properties = {} } = packet;
  if (
    Object.entries(properties).some(([name, value]) => name !== 'subscriptionIdentifier' && isBroken(value))
  )
    throw new RangeError('a property that is repeated or cut short');
  return {
    publication: {
      topic,
      payload: typeof payload === 'string' ? Buffer.from(payload) : payload,
      qos,
      retain,
      userProperties: properties.userProperties ? userPropertiesOf(frame) : [],
      isUtf8: properties.payloadFormatIndicator,
      expirySeconds: properties.messageExpiryInterval,
      contentType: properties.contentType,
      responseTopic: properties.responseTopic,
      correlationData: properties.correlationData,
    },
    packetId: qos > 0 ? packet.messageId : undefined,
    duplicate: packet.dup,
    size: frame.length,
  };
}

/** mqtt-packet lets these through, against its own types. */
function isBroken(value: unknown): boolean {
  return value === null || Array.isArray(value);
}

export function publishOptionsOf(publication: Publication): IClientPublishOptions {
  // mqtt-packet writes each object of a list in turn, which keeps order and repeats. A computed key
  // is an own property even when it is "__proto__".
  const pairs = publication.userProperties.map(([name, value]) => ({ [name]: value }));
  return {
    qos: publication.qos,
    retain: publication.retain,
    properties: {
      payloadFormatIndicator: publication.isUtf8,
      messageExpiryInterval: publication.expirySeconds,
      contentType: publication.contentType,
      responseTopic: publication.responseTopic,
      correlationData: publication.correlationData,
      // With an empty list or object, mqtt-packet would write no packet at all.
      userProperties: pairs.length > 0 ? (pairs as unknown as UserProperties) : undefined,
    },
  };
}
