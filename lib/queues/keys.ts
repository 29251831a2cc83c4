// How a message is named, and found again. A MsgId alone will not do, since senders can repeat one.
import { createHash } from 'node:crypto';
import { quote } from '../common/diagnostics';
import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import { encodeDescriptor, isBlankId } from '../connectors/mq/codec/mqmd';
import type { BrowsedMessage, InputHandle, MqSession } from '../connectors/mq/session';
import { MAX_KEYS } from './views';

const DIGEST_BYTES = 16;
const KEY = /^([\da-f]{48})-([\da-f]{32})-(\d{1,10})$/;

/** A browse of whole messages as they are stored, in batches that keep neither process busy for long. */
export const BATCH = { count: 200, bytes: 4 * MIB, segments: true } as const;

export interface Key {
  msgId: Buffer;
  digest: Buffer;
  /** It only orders a selection, and tells apart the rows of messages that are the same in every byte. */
  position: number;
}

/** Of all that stays the same while a message is on its queue. */
export function digestOf({ md, length, data }: BrowsedMessage): Buffer {
  return createHash('sha256')
    .update(encodeDescriptor({ ...md, Expiry: 0, BackoutCount: 0 }))
    .update(`${length} `)
    .update(data)
    .digest()
    .subarray(0, DIGEST_BYTES);
}

export function keyOf(message: BrowsedMessage, position: number): Key {
  return { msgId: message.md.MsgId, digest: digestOf(message), position };
}

export function formatKey({ msgId, digest, position }: Key): string {
  return `${msgId.toString('hex')}-${digest.toString('hex')}-${position}`;
}

export function parseKey(text: string): Key {
  const [, msgId, digest = '', position] = KEY.exec(text) ?? [];
  if (!msgId)
    throw new Fault('config', 'KEY_INVALID', `${quote(text)} names no message`, 'Give a key from a listing.');
  return { msgId: Buffer.from(msgId, 'hex'), digest: Buffer.from(digest, 'hex'), position: Number(position) };
}

/** Each once, in the order of the queue. */
export function parseKeys(texts: readonly string[]): Key[] {
  if (texts.length > MAX_KEYS) {
    const reason = `a selection has at most ${MAX_KEYS} messages`;
    throw new Fault('config', 'SELECTION_TOO_LARGE', reason, 'Select fewer, or the whole queue.');
  }
  return [...new Set(texts)].map(parseKey).sort((one, other) => one.position - other.position);
}

interface FindOptions {
  signal: AbortSignal;
  /** Looks behind the cursor first, so that a selection whose MsgIds are all the same takes one pass. */
  onward: boolean;
  /** Messages in a browse. With the default of 1, the cursor ends on the message. */
  count?: number;
}

/** Undefined if the message has gone. */
export async function findMessage(
  session: MqSession,
  input: InputHandle,
  { msgId, digest }: Key,
  { signal, onward, count = 1 }: FindOptions,
): Promise<BrowsedMessage | undefined> {
  const request = { ...BATCH, count, msgId: isBlankId(msgId) ? undefined : msgId };
  for (let fromFront of onward ? [false, true] : [true]) {
    for (; ; fromFront = false) {
      signal.throwIfAborted();
      const batch = await session.browseMessages(input, { ...request, fromFront });
      if (batch.length === 0) break;
      const found = batch.find((message) => digestOf(message).equals(digest));
      if (found) return found;
    }
  }
  return undefined;
}
