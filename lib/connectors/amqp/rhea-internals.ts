// Every private member of rhea that we touch. Its version is pinned for this reason.
import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import type { Connection, Session } from 'rhea';

interface ConnectionInternals {
  socket_ready: boolean;
  idle(): void;
  eof(): void;
  _register(): void;
  _process(): void;
}

interface Transfer {
  performative: { message_format?: number; aborted?: boolean };
  payload?: Buffer;
}

interface SessionInternals {
  links: object;
  on_transfer(frame: Transfer): void;
}

/** rhea decodes only format 0. */
const OPAQUE_FORMAT = 1;
const NO_BYTES = Buffer.alloc(0);

const internalsOf = (connection: Connection): ConnectionInternals =>
  connection as unknown as ConnectionInternals;

/** Ties a connection to its socket's life, and keeps what rhea throws on a later tick from ending the process. */
export function supervise(connection: Connection, socket: Socket, onError: (error: unknown) => void): void {
  const internals = internalsOf(connection);
  const write = internals._process.bind(internals);
  internals._process = () => {
    if (socket.destroyed) return;
    socket.cork();
    try {
      write();
    } catch (error) {
      onError(error);
    }
    socket.uncork();
  };
  // Its own idle timer cannot be suspended while the socket is paused.
  internals.idle = () => undefined;
  // It renews the session's window only when it has something else to write.
  socket.on('data', () => internals._register());
  socket.once('close', () => {
    internals.socket_ready = false;
    internals.eof();
  });
}

/** Writes what is pending now. rhea gives two neighbouring deliveries the outcome of the first. */
export function flush(connection: Connection): void {
  internalsOf(connection)._process();
}

/** Has messages delivered as bytes. rhea's decoding drops the types, and ends the connection at a bad message. */
export function deliverBytes(session: Session): void {
  const internals = session as unknown as SessionInternals;
  const receive = internals.on_transfer.bind(internals);
  // Links are named after topics, and a topic can be called "__proto__".
  internals.links = Object.create(null) as object;
  internals.on_transfer = (frame) => {
    // rhea would deliver the part that has come as a whole message.
    if (frame.performative.aborted) throw new Error('a transfer was aborted');
    frame.performative.message_format = OPAQUE_FORMAT;
    // rhea throws if a message's first frame has no bytes.
    frame.payload ??= NO_BYTES;
    receive(frame);
  };
}

/** They see a link's events first. A listener on the link itself would keep an event from the connection. */
export const observersOf = (link: object): EventEmitter => (link as { observers: EventEmitter }).observers;

interface Flow {
  /** What the receiver has granted and the sender has not used. */
  credit: number;
}

export const creditOf = (link: object): number => (link as Flow).credit;
