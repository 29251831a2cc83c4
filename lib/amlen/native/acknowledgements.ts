import { takeDone } from '../take';
import type { Ack } from './codec';

/** An acknowledgement that is owed. It holds no payload. */
export interface Ticket extends Ack {
  done: boolean;
}

/** One acknowledgement covers every delivery before it, so only an unbroken run of settled ones can be sent. */
export class Acknowledgements {
  private readonly tickets: Ticket[] = [];

  issue(consumer: number, sequence: number): Ticket {
    const ticket = { consumer, sequence, done: false };
    this.tickets.push(ticket);
    return ticket;
  }

  /** The latest that is done and has none undone before it, unless it has been taken already. */
  takeReady(): Ack | undefined {
    return takeDone(this.tickets).at(-1);
  }
}
