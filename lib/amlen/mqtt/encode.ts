// Writes the packets that go with every message, for the reasons that decode.ts gives.
import type { Publication, Version } from './publication';
import { FLAG, PACKET, PROPERTY, sizeOfLength, writeLength } from './wire-format';

const ANSWER_BYTES = 4;
const PUBREL_FLAGS = 0b0010;

const sizeOfField = (value: string | Buffer): number => 2 + Buffer.byteLength(value);

function sizeOfProperties(publication: Publication): number {
  const { userProperties, isUtf8, expirySeconds, contentType, responseTopic, correlationData } = publication;
  let size = (isUtf8 === undefined ? 0 : 2) + (expirySeconds === undefined ? 0 : 5);
  if (contentType !== undefined) size += 1 + sizeOfField(contentType);
  if (responseTopic !== undefined) size += 1 + sizeOfField(responseTopic);
  if (correlationData !== undefined) size += 1 + sizeOfField(correlationData);
  for (const [name, value] of userProperties) size += 1 + sizeOfField(name) + sizeOfField(value);
  return size;
}

/** What follows the fixed header. `properties` is their size, and undefined in MQTT 3.1.1. */
function remainingLength({ topic, qos, payload }: Publication, properties: number | undefined): number {
  const withLength = properties === undefined ? 0 : sizeOfLength(properties) + properties;
  return sizeOfField(topic) + (qos > 0 ? 2 : 0) + withLength + payload.length;
}

export function packetSize(publication: Publication, version: Version): number {
  const length = remainingLength(publication, version === 5 ? sizeOfProperties(publication) : undefined);
  return 1 + sizeOfLength(length) + length;
}

/** Returns the offset after it, as a Buffer's own methods do. */
function writeField(bytes: Buffer, value: string | Buffer, at: number): number {
  const size = typeof value === 'string' ? bytes.write(value, at + 2) : value.copy(bytes, at + 2);
  return bytes.writeUInt16BE(size, at) + size;
}

function writeProperties(bytes: Buffer, publication: Publication, start: number): void {
  const { userProperties, isUtf8, expirySeconds, contentType, responseTopic, correlationData } = publication;
  let at = start;
  const after = (id: number): number => bytes.writeUInt8(id, at);
  if (isUtf8 !== undefined) at = bytes.writeUInt8(Number(isUtf8), after(PROPERTY.isUtf8));
  if (expirySeconds !== undefined) at = bytes.writeUInt32BE(expirySeconds, after(PROPERTY.expirySeconds));
  if (contentType !== undefined) at = writeField(bytes, contentType, after(PROPERTY.contentType));
  if (responseTopic !== undefined) at = writeField(bytes, responseTopic, after(PROPERTY.responseTopic));
  if (correlationData !== undefined) at = writeField(bytes, correlationData, after(PROPERTY.correlationData));
  for (const [name, value] of userProperties)
    at = writeField(bytes, value, writeField(bytes, name, after(PROPERTY.user)));
}

/** A PUBLISH up to its payload. The publication must have passed `fitTo`. */
export function encodePublishHead(publication: Publication, version: Version, packetId: number): Buffer {
  const { topic, qos, retain, payload } = publication;
  const properties = version === 5 ? sizeOfProperties(publication) : undefined;
  const length = remainingLength(publication, properties);
  const head = Buffer.allocUnsafe(1 + sizeOfLength(length) + length - payload.length);
  let at = head.writeUInt8((PACKET.publish << 4) | (qos << 1) | (retain ? FLAG.retain : 0), 0);
  at = writeField(head, topic, writeLength(head, length, at));
  if (qos > 0) at = head.writeUInt16BE(packetId, at);
  if (properties !== undefined) writeProperties(head, publication, writeLength(head, properties, at));
  return head;
}

/** One packet for each id, in both versions. */
export function encodeAnswers(kind: 'puback' | 'pubrel', packetIds: readonly number[]): Buffer {
  const firstByte = (PACKET[kind] << 4) | (kind === 'pubrel' ? PUBREL_FLAGS : 0);
  const bytes = Buffer.allocUnsafe(packetIds.length * ANSWER_BYTES);
  let at = 0;
  for (const id of packetIds)
    at = bytes.writeUInt16BE(id, bytes.writeUInt8(2, bytes.writeUInt8(firstByte, at)));
  return bytes;
}
