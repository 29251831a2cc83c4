// The id of a request: a mark, its sender, its timeout and a serial number.
import { randomBytes } from 'node:crypto';
import type { Descriptor } from '../../../message/message';
import { MQC } from '../constants';

/** The name of a reply queue that is made from a model. MQ completes it. */
export const DYNAMIC_NAME = 'AMLEN.MQ.REPLY.*';

const MARK = Buffer.from('amlen-rq');
const SENDER_LENGTH = 8;
const TIMEOUT_AT = MARK.length + SENDER_LENGTH;
const TIMEOUT_LENGTH = 3;
const SERIAL_AT = TIMEOUT_AT + TIMEOUT_LENGTH;
const SERIAL_LENGTH = MQC.MQ_MSG_ID_LENGTH - SERIAL_AT;

export const startsWith = (id: Buffer, prefix: Buffer): boolean => prefix.compare(id, 0, prefix.length) === 0;

/** The id of the request that a message answers, if an `mq-request` sent that. Few services pass on the MsgId. */
export function requestIdOf({ CorrelId, MsgId }: Descriptor): Buffer | undefined {
  return [CorrelId, MsgId].find((id) => startsWith(id, MARK));
}

/** Rounded up to a second. */
export const timeoutMsOf = (id: Buffer): number => id.readUIntBE(TIMEOUT_AT, TIMEOUT_LENGTH) * 1000;

/** Makes the ids of one sender. */
export class RequestIds {
  /** What they all start with, and no other sender's do. */
  readonly prefix: Buffer;
  #serial = 0;

  constructor(timeoutMs: number) {
    this.prefix = Buffer.concat([MARK, randomBytes(SENDER_LENGTH)], SERIAL_AT);
    this.prefix.writeUIntBE(Math.ceil(timeoutMs / 1000), TIMEOUT_AT, TIMEOUT_LENGTH);
  }

  next(): Buffer {
    const id = Buffer.concat([this.prefix], MQC.MQ_MSG_ID_LENGTH);
    id.writeUIntBE(++this.#serial, SERIAL_AT, SERIAL_LENGTH);
    return id;
  }
}
