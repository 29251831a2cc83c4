import type { Original } from '../message/flow-message';
import type { Attempt } from './attempt';
import { Trail } from './trail';

/** What a token on a message stands for. */
export interface Ticket {
  token: string;
  entry: Entry;
  trail: Trail;
  /** For a copy that came through catch nodes, the nodes whose failures it carries. */
  failedAt: readonly string[];
}

export interface Entry {
  /** The same for every attempt at one message. */
  subject: object;
  /** Absent for a message that no in-node read. */
  original: Original | undefined;
  /** Every token and message id by which its copies are known. */
  names: string[];
  /** What each node was last given, to restore on a message that the node made anew. */
  given: Map<string, { ticket: Ticket; mapping: unknown }>;
  /** Called when the entry closes. */
  closers: (() => void)[];
}

/** Enough for every window of 64 rules. A copy that outlasts its name here is delivered: a repeat, never a loss. */
const MAX_WITHDRAWN_NAMES = 100_000;

/** Finds the attempts that a message in a flow belongs to. */
export class Ledger {
  readonly #tickets = new Map<string, Ticket>();
  readonly #entries = new Map<Attempt, Entry>();
  /** In two generations, so that forgetting the older is one step. */
  #withdrawn = { newer: new Set<string>(), older: new Set<string>() };

  open(token: string, attempt: Attempt, { subject, original }: Pick<Entry, 'subject' | 'original'>): Ticket {
    const entry: Entry = { subject, original, names: [], given: new Map(), closers: [] };
    this.#entries.set(attempt, entry);
    return this.#name(token, { token, entry, trail: Trail.NONE.with(attempt), failedAt: [] });
  }

  find(name: unknown): Ticket | undefined {
    return typeof name === 'string' ? this.#tickets.get(name) : undefined;
  }

  /** Knows the entry by one more message id, such as that of a part made by a split node. */
  alias(messageId: string, ticket: Ticket): void {
    if (!this.#tickets.has(messageId)) this.#name(messageId, ticket);
  }

  /** A ticket for a copy that goes on under another trail. */
  branch({ entry, failedAt }: Ticket, trail: Trail, alsoFailedAt: readonly string[] = []): Ticket {
    const token = `${entry.names[0] ?? ''}/${entry.names.length}`;
    return this.#name(token, { token, entry, trail, failedAt: [...failedAt, ...alsoFailedAt] });
  }

  /**
   * Copies of a `withdrawn` attempt must not be delivered, since the message will be sent again.
   * Copies of any other become ordinary messages.
   */
  close(attempt: Attempt, withdrawn: boolean): void {
    const entry = this.#entries.get(attempt);
    if (!entry) return;
    this.#entries.delete(attempt);
    for (const name of entry.names) {
      if (withdrawn && this.#tickets.get(name)?.trail.isCredited) this.#withdraw(name);
      this.#tickets.delete(name);
    }
    for (const closer of entry.closers) closer();
  }

  isWithdrawn(name: unknown): boolean {
    return typeof name === 'string' && (this.#withdrawn.newer.has(name) || this.#withdrawn.older.has(name));
  }

  #name(name: string, ticket: Ticket): Ticket {
    this.#tickets.set(name, ticket);
    ticket.entry.names.push(name);
    return ticket;
  }

  #withdraw(name: string): void {
    const { newer } = this.#withdrawn;
    if (newer.add(name).size >= MAX_WITHDRAWN_NAMES) this.#withdrawn = { newer: new Set(), older: newer };
  }
}
