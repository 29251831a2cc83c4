import type { Put } from '../session';

export function lengthOf({ data }: Pick<Put, 'data'>): number {
  return Buffer.isBuffer(data) ? data.length : data.header.length + data.body.length;
}

/** A header and a body are not copied if they lie side by side, as they do in the MQ process. */
export function wholeDataOf({ data }: Pick<Put, 'data'>): Buffer {
  if (Buffer.isBuffer(data)) return data;
  const { header, body } = data;
  return header.buffer === body.buffer && header.byteOffset + header.length === body.byteOffset
    ? Buffer.from(header.buffer, header.byteOffset, header.length + body.length)
    : Buffer.concat([header, body]);
}
