import type { Original } from '../message/flow-message';
import type { Attempt } from './attempt';

/** What a token on a message stands for. */
export interface Ticket {
  token: string;
  entry: Entry;
  /** `caught` copies came through a catch node and `aside` ones through a complete node. Their commits do not count. */
  role: 'main' | 'caught' | 'aside';
  /** For a caught copy, the nodes whose failures it carries. */
  failedAt: readonly string[];
}

export interface Entry {
  attempt: Attempt;
  original: Original;
  /** Every token and message id by which its copies are known. */
  names: string[];
  /** What each node was last given, to restore on a message that the node made anew. */
  given: Map<string, { ticket: Ticket; mapping: unknown }>;
}

/** Enough for every window of 64 rules. A copy that outlasts its name here is delivered: a repeat, never a loss. */
const MAX_WITHDRAWN_NAMES = 100_000;

/** Finds the attempt that a message in a flow belongs to. */
export class Ledger {
  readonly #tickets = new Map<string, Ticket>();
  readonly #entries = new Map<Attempt, Entry>();
  /** In two generations, so that forgetting the older is one step. */
  #withdrawn = { newer: new Set<string>(), older: new Set<string>() };

  /** `token` is also the message's first id. */
  open(token: string, attempt: Attempt, original: Original): Ticket {
    const entry: Entry = { attempt, original, names: [], given: new Map() };
    this.#entries.set(attempt, entry);
    return this.#name(token, { token, entry, role: 'main', failedAt: [] });
  }

  find(name: unknown): Ticket | undefined {
    return typeof name === 'string' ? this.#tickets.get(name) : undefined;
  }

  /** Knows the attempt by one more message id, such as that of a part made by a split node. */
  alias(messageId: string, ticket: Ticket): void {
    if (!this.#tickets.has(messageId)) this.#name(messageId, ticket);
  }

  /** The ticket for a copy that leaves the main path. */
  branch({ entry }: Ticket, role: Ticket['role'], failedAt: readonly string[] = []): Ticket {
    const token = [entry.names[0], role, ...failedAt].join('/');
    return this.find(token) ?? this.#name(token, { token, entry, role, failedAt });
  }

  /**
   * Copies of a `withdrawn` attempt must not be delivered, since the message will be sent again.
   * Copies of any other become ordinary messages.
   */
  close(attempt: Attempt, withdrawn: boolean): void {
    for (const name of this.#entries.get(attempt)?.names ?? []) {
      if (withdrawn && this.#tickets.get(name)?.role === 'main') this.#withdraw(name);
      this.#tickets.delete(name);
    }
    this.#entries.delete(attempt);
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
