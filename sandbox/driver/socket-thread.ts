/** The thread behind BlockingSockets. It answers each question exactly once. */
import { connect, type Socket } from 'node:net';
import { parentPort, workerData } from 'node:worker_threads';
import type { HostAndPort } from '../../lib/config/schemas/connection';
import type { SocketAnswer, SocketQuestion, SocketThreadData } from './driver';
import { FrameReader } from './wire';

const { port, answered } = workerData as SocketThreadData;
const sockets = new Map<number, Socket>();
/** The socket whose answer is awaited. */
let asked: number | undefined;

function answer(id: number, value: SocketAnswer): void {
  if (asked !== id) return;
  asked = undefined;
  port.postMessage(value);
  Atomics.store(answered, 0, 1);
  Atomics.notify(answered, 0);
}

function open(id: number, address: HostAndPort): Socket {
  const frames = new FrameReader();
  const opened = connect({ ...address, noDelay: true }, () => answer(id, true));
  opened.on('data', (chunk) => {
    try {
      for (const body of frames.push(chunk)) answer(id, body);
    } catch {
      opened.destroy();
    }
  });
  // Every error is followed by "close".
  opened.on('error', () => undefined);
  opened.on('close', () => {
    sockets.delete(id);
    answer(id, false);
  });
  return opened;
}

port.on('message', ([id, what]: SocketQuestion) => {
  asked = id;
  const socket = sockets.get(id);
  if (what !== 'close' && !(what instanceof Uint8Array)) sockets.set(id, open(id, what));
  else if (!socket) answer(id, false);
  else if (what === 'close') socket.destroy();
  else socket.write(what);
});
parentPort?.postMessage('listening');
