// What both protocols need of a TCP or TLS connection.
import net from 'node:net';
import tls from 'node:tls';
import type { BrokerTarget } from './target';

/** A socket reports only whole writes, so a large one goes in pieces to show that it is moving. */
const PIECE_BYTES = 64 * 1024;
/** The system takes less than this whether or not anyone is listening. */
export const PROGRESS_BYTES = 16 * 1024;

export function addressOf({ settings: { host, port } }: BrokerTarget): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;
}

/** Throws if the TLS options cannot be used. */
export function connect({ settings: { host, port }, tls: options }: BrokerTarget): net.Socket {
  if (!options) return net.connect({ host, port });
  const servername = options.servername || (net.isIP(host) ? undefined : host);
  return tls.connect({ ...options, servername, host, port });
}

/** Joins small chunks and cuts large ones, which are not copied. */
export function* piecesOf(chunks: Buffer[]): Generator<Buffer> {
  let small: Buffer[] = [];
  let size = 0;
  for (const chunk of chunks) {
    if (size > 0 && size + chunk.length > PIECE_BYTES) {
      yield Buffer.concat(small, size);
      small = [];
      size = 0;
    }
    if (chunk.length < PIECE_BYTES) {
      small.push(chunk);
      size += chunk.length;
    } else {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield chunk.subarray(at, at + PIECE_BYTES);
    }
  }
  if (size > 0) yield Buffer.concat(small, size);
}
