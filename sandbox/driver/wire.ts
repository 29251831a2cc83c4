/**
 * How verbs travel to the sandbox: one reply for each request, in order. Integers are 32 bits, little-endian.
 *
 *   request: length of the rest, length of the call, the call as JSON, payload
 *   reply:   length of the rest, mqcc, mqrc, two results, payload
 *
 * A message is a payload of an MQMD and its data. MQOPEN and MQPUT are answered with names of 48 bytes:
 * the resolved queue, the resolved queue manager, and the opened queue. A put's MsgId follows them. MQSUB is
 * answered with the subscription's level in one byte, its selector's length in two, its selector and its filter.
 * A reply has no JSON, so that C can read it.
 */
import { MAX_MESSAGE_BYTES, MIB } from '../../lib/common/sizes';
import { withoutPadding } from '../../lib/connectors/mq/codec/text';
import { MQC } from '../../lib/connectors/mq/constants';
import type {
  Completion,
  ConnectOptions,
  Handle,
  OpenOptions,
  SubscribeOptions,
  Subscription,
} from '../../lib/connectors/mq/process/drivers/verbs';
import type { ResolvedNames } from '../../lib/message/message';

export type Call =
  | ({ verb: 'MQCONNX'; pid: number } & ConnectOptions)
  | ({ verb: 'MQOPEN' } & OpenOptions)
  /** `queue` is the handle that the application passed in. */
  | ({ verb: 'MQSUB'; queue: number } & SubscribeOptions)
  | { verb: 'MQPUT1'; name: string; options: number }
  | { verb: 'MQCLOSE' | 'MQPUT'; handle: Handle; options: number }
  /** An id is in hex, or blank. */
  | {
      verb: 'MQGET';
      handle: Handle;
      options: number;
      waitMs: number;
      msgId: string;
      correlId: string;
      groupId: string;
      /** Zero matches any. */
      sequence: number;
      capacity: number;
    }
  | { verb: 'MQINQ'; handle: Handle; selector: number }
  | { verb: 'MQSTAT' | 'MQCMIT' | 'MQBACK' | 'MQDISC' };

export interface Reply extends Completion {
  /** MQOPEN: the handle. MQSUB: the queue's and the subscription's. MQGET: the data's length. MQSTAT: taken and failed. */
  results: [number, number];
  payload: Buffer;
}

const LENGTH_BYTES = 4;
const REPLY_HEAD_BYTES = 16;
const NAME_BYTES = MQC.MQ_OBJECT_NAME_LENGTH;
/** Room for the call and the descriptor beside the largest message. */
const MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + MIB;

export function encodeRequest(call: Call, ...payload: Buffer[]): Buffer {
  const json = Buffer.from(JSON.stringify(call));
  return frame([json.length], [json, ...payload]);
}

export function decodeRequest(body: Buffer): { call: Call; payload: Buffer } {
  const end = LENGTH_BYTES + body.readUInt32LE(0);
  return { call: JSON.parse(body.toString('utf8', LENGTH_BYTES, end)) as Call, payload: body.subarray(end) };
}

export function encodeReply({ mqcc, mqrc, results, payload }: Reply): Buffer {
  return frame([mqcc, mqrc, ...results], [payload]);
}

export function decodeReply(body: Buffer): Reply {
  return {
    mqcc: body.readInt32LE(0),
    mqrc: body.readInt32LE(4),
    results: [body.readInt32LE(8), body.readInt32LE(12)],
    payload: body.subarray(REPLY_HEAD_BYTES),
  };
}

type Subscribed = Pick<Subscription, 'level' | 'selector' | 'filter'>;

export function encodeSubscription({ level, selector, filter }: Subscribed): Buffer {
  const head = Buffer.of(level, 0, 0);
  head.writeUInt16LE(Buffer.byteLength(selector), 1);
  return Buffer.concat([head, Buffer.from(selector + filter)]);
}

/** All are blank if the payload is empty. */
export function decodeSubscription(payload: Buffer): Subscribed {
  if (payload.length === 0) return { level: 0, selector: '', filter: '' };
  const end = 3 + payload.readUInt16LE(1);
  return {
    level: payload.readUInt8(0),
    selector: payload.toString('utf8', 3, end),
    filter: payload.toString('utf8', end),
  };
}

export function emptyReply(mqcc: number, mqrc: number): Reply {
  return { mqcc, mqrc, results: [0, 0], payload: Buffer.alloc(0) };
}

export function encodeNames({ queue, queueManager }: ResolvedNames, opened = ''): Buffer {
  return Buffer.from([queue, queueManager, opened].map((name) => name.padEnd(NAME_BYTES)).join(''), 'latin1');
}

/** All are blank if the payload is empty. */
export function decodeNames(payload: Buffer): { resolved: ResolvedNames; name: string } {
  const at = (index: number): string =>
    withoutPadding(payload.toString('latin1', index * NAME_BYTES, (index + 1) * NAME_BYTES));
  return { resolved: { queue: at(0), queueManager: at(1) }, name: at(2) };
}

function frame(integers: number[], parts: Buffer[]): Buffer {
  const head = Buffer.allocUnsafe(LENGTH_BYTES * (1 + integers.length));
  integers.forEach((value, index) => head.writeInt32LE(value, LENGTH_BYTES * (1 + index)));
  const whole = Buffer.concat([head, ...parts]);
  whole.writeUInt32LE(whole.length - LENGTH_BYTES);
  return whole;
}

/** Collects a socket's chunks into frames. */
export class FrameReader {
  #chunks: Buffer[] = [];
  #received = 0;
  #expected = LENGTH_BYTES;

  /** The bodies of the frames that it completes. Throws if the peer speaks something else. */
  push(chunk: Buffer): Buffer[] {
    this.#chunks.push(chunk);
    this.#received += chunk.length;
    if (this.#received < this.#expected) return [];
    let rest = this.#chunks.length === 1 ? chunk : Buffer.concat(this.#chunks);
    const bodies: Buffer[] = [];
    for (;;) {
      this.#expected = LENGTH_BYTES + (rest.length < LENGTH_BYTES ? 0 : rest.readUInt32LE(0));
      if (this.#expected > MAX_FRAME_BYTES)
        throw new Error("The peer does not speak the sandbox's protocol.");
      if (rest.length < this.#expected) break;
      bodies.push(rest.subarray(LENGTH_BYTES, this.#expected));
      rest = rest.subarray(this.#expected);
    }
    this.#chunks = rest.length > 0 ? [rest] : [];
    this.#received = rest.length;
    return bodies;
  }
}
