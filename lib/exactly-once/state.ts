// A rule's state, and its form as MQ messages. docs/transactions.md describes both.
import { randomBytes } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { parseRecord } from '../common/records';
import { MIB } from '../common/sizes';
import { stateDamaged, stateTooNew } from './faults';

const FORMAT = 1;
const ID_BYTES = 8;
const MSG_ID_BYTES = 24;
const TAG_BYTES = 11;
/** Well under the default limit of a queue and a channel. */
const PART_BYTES = MIB;
const FIRST_LINE = /^amlen-mq state (\d+) ([\da-f]+)\n/;

export interface Version {
  /** Rises when a connection takes the state over. */
  epoch: number;
  /** Rises with each commit. */
  count: number;
}

/** The publications in the attachment `outbox` are known by their places in it. */
export interface OutboxRecord {
  mqttVersion: 4 | 5;
  /** The first that has no packet id yet. */
  next: number;
  /** These may have been published. */
  sending: [place: number, packetId: number][];
  /** These have had their PUBREC, and may have been released. */
  releasing: number[];
}

export interface StateRecord {
  /** For those who browse the queue. */
  rule?: string;
  /** The Node-RED and the connection that last took it over. */
  instance?: string;
  holder?: string;
  /** The last commit that had messages. It names the XA branch that must be committed. */
  transaction?: Version;
  /** The QoS 2 messages that are committed, and whose PUBREL has not come. */
  received?: [packetId: number, checksum: number][];
  /** The Subscription Identifier that those may have come with. Any other shows a later session. */
  subscriptionId?: number;
  outbox?: OutboxRecord;
  /** At a source: the id of the state at the destination's queue manager. */
  destinationId?: string;
  /** At that destination: the source's last transaction that was committed there. */
  taken?: string;
}

export interface State extends Version {
  /** Random, so that a state that is made again is another. */
  id: string;
  record: StateRecord;
  /** One whose Buffer stays the same is not written again. */
  attachments: Map<string, Buffer>;
}

/** Where an attachment's parts are. */
export interface Reference {
  tag: string;
  parts: number;
  checksum: number;
}

export type References = Record<string, Reference>;

export const newState = (): State => ({
  id: randomBytes(ID_BYTES).toString('hex'),
  epoch: 0,
  count: 0,
  record: {},
  attachments: new Map(),
});

/** A copy to change and commit. */
export function nextState({ id, epoch, count, record, attachments }: State): State {
  return { id, epoch, count: count + 1, record: { ...record }, attachments: new Map(attachments) };
}

export const isSameVersion = (one: Version | undefined, other: Version | undefined): boolean =>
  one !== undefined && one.epoch === other?.epoch && one.count === other.count;

/** The state's id and version, in 18 bytes. */
export function stampOf(id: string, { epoch, count }: Version): Buffer {
  const stamp = Buffer.alloc(ID_BYTES + 10);
  stamp.writeUIntBE(count, stamp.writeUInt32BE(epoch, stamp.write(id, 'hex')), 6);
  return stamp;
}

export function readStamp(stamp: Buffer): Version & { id: string } {
  return {
    id: stamp.toString('hex', 0, ID_BYTES),
    epoch: stamp.readUInt32BE(ID_BYTES),
    count: stamp.readUIntBE(ID_BYTES + 4, 6),
  };
}

const msgIdOf = (kind: string, ...rest: Buffer[]): Buffer =>
  Buffer.concat([Buffer.from(kind), ...rest], MSG_ID_BYTES);

export const markerIdOf = (id: string): Buffer => msgIdOf('M', Buffer.from(id, 'hex'));
export const stateIdOf = (state: Version & { id: string }): Buffer => msgIdOf('S', stampOf(state.id, state));

export function partIdsOf(id: string, { tag, parts }: Reference): Buffer[] {
  return Array.from({ length: parts }, (_, part) =>
    msgIdOf('A', Buffer.from(id + tag + part.toString(16).padStart(8, '0'), 'hex')),
  );
}

/** What a MsgId on the state queue says. The version counts only for a state. */
export function readMsgId(msgId: Buffer): Version & { id: string; isMarker: boolean; isState: boolean } {
  const kind = msgId.toString('latin1', 0, 1);
  return { ...readStamp(msgId.subarray(1)), isMarker: kind === 'M', isState: kind === 'S' };
}

export function splitAttachment(data: Buffer): { reference: Reference; parts: Buffer[] } {
  const parts = Array.from({ length: Math.ceil(data.length / PART_BYTES) }, (_, part) =>
    data.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
  );
  const tag = randomBytes(TAG_BYTES).toString('hex');
  return { reference: { tag, parts: parts.length, checksum: crc32(data) }, parts };
}

export function joinAttachment(queue: string, name: string, reference: Reference, parts: Buffer[]): Buffer {
  const data = Buffer.concat(parts);
  if (parts.length === reference.parts && crc32(data) === reference.checksum) return data;
  throw stateDamaged(queue, `its ${name} is missing or changed`);
}

export function encodeRecord(record: StateRecord, attachments: References): Buffer {
  const json = JSON.stringify({ ...record, attachments });
  return Buffer.from(`amlen-mq state ${FORMAT} ${crc32(json).toString(16)}\n${json}`);
}

/** Throws a Fault. */
export function decodeRecord(queue: string, data: Buffer): { record: StateRecord; references: References } {
  const text = data.toString();
  const format = Number(/^amlen-mq state (\d+)/.exec(text)?.[1]);
  if (format > FORMAT) throw stateTooNew(queue, format);
  const [firstLine = '', , checksum] = FIRST_LINE.exec(text) ?? [];
  const json = text.slice(firstLine.length);
  const content = crc32(json).toString(16) === checksum ? parseRecord(json) : undefined;
  if (!content) throw stateDamaged(queue, 'its checksum is wrong');
  const { attachments, ...record } = content;
  return { record, references: attachments as References };
}
