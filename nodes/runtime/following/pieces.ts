import { deliveryOf } from '../../../lib/engine/derived-delivery';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { Registration, TokenRegistry } from '../../../lib/tracking/token-registry';

export interface Piece {
  registration: Registration;
  deliveryId: unknown;
  release(): void;
}

/**
 * The inputs that a node keeps for its next output, such as the lines of a table. One that came again
 * without the others would make a table of its own. So they are sent again or refused together.
 */
export class Pieces {
  #all: Piece[] = [];
  readonly #tokens: TokenRegistry;
  readonly #node: string;
  readonly #forgetKept: () => void;

  /** `forgetKept` makes the node forget what it keeps of them. */
  constructor(tokens: TokenRegistry, node: string, forgetKept: () => void) {
    this.#tokens = tokens;
    this.#node = node;
    this.#forgetKept = forgetKept;
  }

  get all(): readonly Piece[] {
    return this.#all;
  }

  add(registration: Registration, { deliveryId }: FlowMessage): void {
    const { ackHandle, entry, token } = registration;
    const all = this.#all;
    all.push({ registration, deliveryId, release: ackHandle.holdAt(this.#node) });
    ackHandle.collectedAt(this.#node, 'untimed');
    (entry.closers ??= []).push(() => {
      if (this.#tokens.isWithdrawn(token)) this.#withdraw(all, registration);
    });
  }

  /** The node has sent all that it kept. */
  end(): void {
    for (const piece of this.#all) piece.release();
    this.#all = [];
  }

  #withdraw(all: Piece[], withdrawn: Registration): void {
    if (all === this.#all) {
      this.#forgetKept();
      this.#all = [];
    }
    const fault = withdrawn.ackHandle.source?.willFail ? deliveryOf(withdrawn)?.fault : undefined;
    for (const piece of all.splice(0)) {
      const { ackHandle } = piece.registration;
      if (fault) ackHandle.each((attempt) => attempt.request({ kind: 'refused', fault, reported: false }));
      else ackHandle.interrupt();
      piece.release();
    }
  }
}
