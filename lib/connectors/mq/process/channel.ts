// One end of the pipes between an MQ process and its parent. Node.js's own IPC would copy each message twice at
// each end, and would keep part of it back while the child is in a verb.
import { ChildProcess, type Serializable } from 'node:child_process';
import { writeSync } from 'node:fs';
import { Socket, type OnReadOpts, type SocketConstructorOpts } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { MIB } from '../../../common/sizes';
import { encode, MessageReader } from './framing';

/**
 * What follows stdin, stdout and stderr in the child's `stdio`. `ipc` only tells it that its parent has ended.
 * Each direction has a pipe, since on Windows a read that waits would block a write.
 */
export const CHANNEL_STDIO = ['ipc', 'pipe', 'pipe'] as const;
const [TO_CHILD, TO_PARENT] = [4, 5];

const READ_BYTES = 64 * 1024;
/** A child that falls idle would keep the memory of its last message. After one of this size it frees it. */
const COLLECT_AFTER_BYTES = 16 * MIB;

type Write = (pieces: Buffer[]) => void;

/** Messages arrive in the order in which they were sent. The Buffers of one share memory, in their order. */
export class Channel<Sent extends Serializable, Received> {
  readonly #write: Write;

  constructor(endpoint: ChildProcess | NodeJS.Process, receive: (message: Received) => void) {
    const onMessage = receive as (message: unknown) => void;
    this.#write =
      endpoint instanceof ChildProcess ? openInParent(endpoint, onMessage) : openInChild(onMessage);
  }

  /**
   * Throws, having sent nothing, if the message cannot be serialised. The child blocks until the system has it
   * all. The parent does not, and does not copy a large Buffer, which must stay unchanged until it is answered.
   */
  send(message: Sent): void {
    this.#write(encode(message));
  }
}

function openInParent(child: ChildProcess, receive: (message: unknown) => void): Write {
  // A process that could not be started may have no pipes.
  const pipes = (child.stdio as readonly unknown[] | undefined) ?? [];
  const output = pipes[TO_CHILD] as Writable | undefined;
  const input = pipes[TO_PARENT] as Readable | undefined;
  const reader = new MessageReader(receive);
  // A pipe fails only if the child has died, which its exit event reports.
  output?.on('error', () => undefined);
  input?.on('error', () => undefined).on('data', (chunk: Buffer) => reader.read(chunk));
  return (pieces) => {
    for (const piece of pieces) output?.write(piece);
  };
}

function openInChild(receive: (message: unknown) => void): Write {
  const reader = new MessageReader((message, size) => {
    receive(message);
    collectAfter(size);
  });
  const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
  const callback = (length: number): boolean => {
    reader.read(buffer.subarray(0, length));
    return true;
  };
  const options: SocketConstructorOpts & { onread: OnReadOpts } = {
    fd: TO_CHILD,
    readable: true,
    writable: false,
    onread: { buffer, callback },
  };
  new Socket(options).on('error', endChild).resume();
  return (pieces) => {
    try {
      for (const piece of pieces) {
        for (let at = 0; at < piece.length;) at += writeSync(TO_PARENT, piece, at);
        collectAfter(piece.length);
      }
    } catch {
      endChild();
    }
  };
}

/** Its parent has ended. In any case nothing may follow half a message. */
function endChild(): void {
  process.kill(process.pid, 'SIGKILL');
}

function collectAfter(bytes: number): void {
  if (bytes < COLLECT_AFTER_BYTES) return;
  setImmediate(() => {
    // The first frees V8's deserializer, and only the second what that has made.
    globalThis.gc?.();
    globalThis.gc?.();
  });
}
