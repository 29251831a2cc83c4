import type { Duplex } from 'node:stream';
import { generate } from 'mqtt-packet';
import type { Qos } from '../../lib/message/message';
import { Fifo } from '../fifo';

export interface Publication {
  topic: string;
  payload: Buffer | string;
  qos: Qos;
  retain: boolean;
}

/** How many messages a client can have been sent without acknowledging them. */
export const WINDOW = 1000;
const MAX_PACKET_ID = 65535;

/** What one durable session has yet to acknowledge, in order. */
export class Outbox {
  private readonly backlog = new Fifo<Publication>();
  /** By packet id, in the order sent. A QoS 2 message is `released` between its PUBREC and PUBCOMP. */
  private readonly inFlight = new Map<number, Publication | 'released'>();
  private lastId = 0;
  private socket: Duplex | undefined;

  add(publication: Publication): void {
    this.backlog.push(publication);
    this.send();
  }

  /** Repeats what the last connection left unacknowledged, then goes on with the backlog. */
  attach(socket: Duplex): void {
    this.socket = socket.on('drain', () => this.send());
    for (const [messageId, sent] of this.inFlight) {
      socket.write(
        generate(
          sent === 'released'
            ? { cmd: 'pubrel', messageId }
            : { cmd: 'publish', ...sent, messageId, dup: true },
        ),
      );
    }
    this.send();
  }

  release(messageId: number): void {
    if (this.inFlight.has(messageId)) this.inFlight.set(messageId, 'released');
  }

  acknowledge(messageId: number): void {
    this.inFlight.delete(messageId);
    this.send();
  }

  private send(): void {
    const { socket } = this;
    while (socket?.writable && !socket.writableNeedDrain && this.inFlight.size < WINDOW) {
      const publication = this.backlog.remove(0);
      if (!publication) return;
      const messageId = publication.qos === 0 ? undefined : this.freeId();
      if (messageId !== undefined) this.inFlight.set(messageId, publication);
      // Everything sent in this turn of the event loop goes in one system call.
      socket.cork();
      setImmediate(() => socket.uncork());
      socket.write(generate({ cmd: 'publish', ...publication, messageId, dup: false }));
    }
  }

  private freeId(): number {
    do this.lastId = (this.lastId % MAX_PACKET_ID) + 1;
    while (this.inFlight.has(this.lastId));
    return this.lastId;
  }
}
