// The one message on a lock queue, which each holder leaves for the next.
import { isRecord } from '../../../common/records';
import { MIB } from '../../../common/sizes';
import { FORMAT } from '../codec/headers';
import { MQC } from '../constants';
import { MqError, type InputHandle, type MqSession } from '../session';
import { recordUnreadable } from './faults';

const FORMAT_VERSION = 1;
const idOf = (text: string): Buffer => Buffer.from(text.padEnd(24));
/** Gets name it, so that a queue that was named by mistake loses no message. */
const RECORD_ID = idOf('amlen-mq lock');
const UNUSED_ID = idOf('amlen-mq lock check');
const GET = { count: 10, bytes: 4 * MIB, waitMs: 0 };

export interface LockRecord {
  /** Tells one process from any other. */
  holder: string;
  /** Its holder had stopped all its work when it let go. */
  isReleased: boolean;
  /** What the next holder must know of that work. */
  content: unknown;
}

/** Takes the record in the unit of work. */
export async function takeRecord(session: MqSession, handle: InputHandle): Promise<Buffer | undefined> {
  return (await session.get(handle, { ...GET, correlId: RECORD_ID })).at(-1)?.data;
}

export function decodeRecord(data: Buffer, queue: string): LockRecord {
  let value: unknown;
  try {
    value = JSON.parse(data.toString());
  } catch {
    throw recordUnreadable(queue);
  }
  if (!isRecord(value) || value.format !== FORMAT_VERSION) throw recordUnreadable(queue);
  return { holder: String(value.holder), isReleased: value.isReleased === true, content: value.content };
}

/** Commits the unit of work. */
export async function putRecord(session: MqSession, queue: string, record: LockRecord): Promise<void> {
  const md = { CorrelId: RECORD_ID, Format: FORMAT.text, Persistence: MQC.MQPER_PERSISTENT };
  const data = Buffer.from(JSON.stringify({ format: FORMAT_VERSION, ...record }));
  const { failure } = await session.put([{ destination: { kind: 'queue', name: queue }, md, data }], {
    commit: true,
  });
  if (failure) throw new MqError(failure.verb, failure.mqcc, failure.mqrc);
}

/** A get that finds nothing shows that MQ still has the handle open. */
export async function confirmHandle(session: MqSession, handle: InputHandle): Promise<void> {
  await session.get(handle, { ...GET, correlId: UNUSED_ID });
}
