// Many messages as one Buffer, which crosses between processes at a fraction of the cost of their objects.
import { MQC } from '../constants';
import type { RawMessage } from '../session';
import { decodeDescriptor, encodeDescriptor } from './drivers/descriptor';

export interface Packed {
  /** For each message, its MQMD and then its data. */
  bytes: Buffer;
  dataLengths: number[];
}

export function pack(messages: readonly RawMessage[]): Packed {
  return {
    bytes: Buffer.concat(messages.flatMap(({ md, data }) => [encodeDescriptor(md), data])),
    dataLengths: messages.map(({ data }) => data.length),
  };
}

export function unpack({ bytes, dataLengths }: Packed): RawMessage[] {
  let at = 0;
  return dataLengths.map((length) => ({
    md: decodeDescriptor(bytes.subarray(at, (at += MQC.MQMD_LENGTH_1))),
    data: bytes.subarray(at, (at += length)),
  }));
}
