import type { Outgoing } from '../../lib/delivery/sink';
import type { ResolvedNames } from '../../lib/message/message';
import type { Note } from './status-board';

/** A status line has room for no more. */
const MAX_SHOWN = 4;
const MAX_KNOWN = 64;

/** The places other than its own queues to which MQ has sent the puts of one lane, or one out-node. */
export class Resolutions {
  readonly #places = new Map<string, ResolvedNames>();

  constructor(private readonly queueManager: string) {}

  /** Gives a note for the status when a put has gone somewhere new. */
  add({ destination, resolved }: Outgoing): Note | undefined {
    if (!resolved || this.#places.size >= MAX_KNOWN) return undefined;
    const { queue, queueManager } = resolved;
    const isAsNamed = queue === destination.name && queueManager === this.queueManager;
    if (isAsNamed && !destination.queueManager && this.#places.size === 0) return undefined;
    const place = `${queue} at ${queueManager}`;
    if (this.#places.has(place)) return undefined;
    this.#places.set(place, resolved);

    const places = [...this.#places.keys()].sort();
    const more = places.length > MAX_SHOWN ? ' and more' : '';
    const text = `to ${places.slice(0, MAX_SHOWN).join(', ')}${more}`;
    return { text, details: { resolved: [...this.#places.values()] } };
  }
}
