import type { Duplex } from 'node:stream';

/** Everything written in this turn of the event loop goes in one system call. */
export function writeSoon(socket: Duplex, bytes: Buffer): void {
  if (socket.writableCorked === 0) {
    socket.cork();
    setImmediate(() => socket.uncork());
  }
  socket.write(bytes);
}
