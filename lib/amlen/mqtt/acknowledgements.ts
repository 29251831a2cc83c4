import { takeDone } from '../take';

/** A PUBACK that is owed. It holds no payload. */
export class Ticket {
  done = false;

  constructor(readonly packetId: number) {}
}

/** Holds the PUBACKs of one connection, and gives them out in the order in which their messages came. */
export class Acknowledgements {
  private tickets: Ticket[] = [];

  get count(): number {
    return this.tickets.length;
  }

  /** Asked only of a message that is sent again, so a search costs less than an index. */
  owes(packetId: number): boolean {
    return this.tickets.some((ticket) => ticket.packetId === packetId);
  }

  issue(packetId: number): Ticket {
    const ticket = new Ticket(packetId);
    this.tickets.push(ticket);
    return ticket;
  }

  /** The packet ids that are done and have none undone before them. */
  takeReady(): number[] {
    return takeDone(this.tickets).map(({ packetId }) => packetId);
  }

  /** For the end of the connection: every packet id that is done, passing over the others. */
  takeLast(): number[] {
    // An overshooting broker can reuse an id, and would take its PUBACK for the older message.
    const undone = new Set<number>();
    const last: number[] = [];
    for (const { packetId, done } of this.tickets) {
      if (!done) undone.add(packetId);
      else if (!undone.has(packetId)) last.push(packetId);
    }
    this.tickets = [];
    return last;
  }
}
