import type { Duplex } from 'node:stream';

/** Everything written in this turn of the event loop goes in one system call. */
export function writeSoon(socket: Duplex, bytes: Buffer): void {
  socket.cork();
  setImmediate(() => socket.uncork());
  socket.write(bytes);
}
