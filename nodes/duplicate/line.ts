import { Allowance } from '../../lib/delivery/allowance';
import { Fifo } from '../../lib/delivery/fifo';
import type { Link } from '../../lib/duplicate/outlinks/link';
import { Passage, type CopyOrder } from '../../lib/duplicate/outlinks/passage';
import { Primary, type PrimaryHost } from '../../lib/duplicate/outlinks/primary';
import { Reservations } from '../../lib/duplicate/outlinks/reservations';
import type { Upheaval } from '../../lib/flow/upheaval';
import type { FlowMessage } from '../../lib/message/flow-message';
import { sendFrom } from '../runtime/member';
import type { Done, RedNode } from '../runtime/red';
import type { Tracker } from '../runtime/tracker';

export interface Input {
  msg: FlowMessage;
  done: Done;
  order: CopyOrder;
}

export interface LineHost extends PrimaryHost {
  node: RedNode;
  tracker: Tracker;
  capacity: number;
  canFinishAtStop: (link: Link) => boolean;
  /** About how many bytes a message holds, unless an in-node's window bounds it and makes its broker wait. */
  looseSizeOf(msg: FlowMessage): number | undefined;
  /** Room on a link, or what holds up a line, may have changed. */
  onChange(): void;
}

class Crossing {
  hasLeft = false;

  constructor(
    readonly primary: Primary,
    readonly passage: Passage,
  ) {}
}

/** How long the primary of a message that no in-node follows may take to reappear. */
const REAPPEAR_MS = 2000;
const CLOSED = new Error('Not sent: the node closed while the message waited for room. Send it again.');

/** One rule's inputs to a duplicate node, in order: those waiting for room, then those whose primary is on its way. */
export class Line {
  readonly #host: () => LineHost;
  readonly #waiting = new Fifo<Input & { looseSize?: number }>();
  readonly #crossing = new Fifo<Crossing>();
  readonly #loose = new Allowance();
  readonly #reservations = new Reservations();

  constructor(host: () => LineHost) {
    this.#host = host;
  }

  /** The inputs that wait for room. */
  get waiting(): number {
    return this.#waiting.length;
  }

  /** The full link that its next input waits for. */
  get blockedBy(): Link | undefined {
    return this.#waiting.at(0)?.order.links.find((link) => this.#reservations.isFull(link));
  }

  /** True while a primary's commit, and so its copies, may be only moments away. */
  get isLanding(): boolean {
    const attempt = this.#crossing.at(0)?.primary.attempt;
    return attempt !== undefined && (attempt.isLanding || attempt.verdict() !== undefined);
  }

  add(input: Input): void {
    if (this.#waiting.length === 0 && this.#hasRoomFor(input)) return this.#send(input);
    const looseSize = this.#host().looseSizeOf(input.msg);
    const overflow = looseSize === undefined ? undefined : this.#loose.take(looseSize);
    if (overflow) input.done(overflow);
    else this.#waiting.push({ ...input, looseSize });
  }

  /** Lets waiting inputs go on, as far as there is room. */
  advance(): void {
    const { tracker } = this.#host();
    for (let next = this.#waiting.at(0); next; next = this.#waiting.at(0)) {
      const isWithdrawn = tracker.isWithdrawn(next.msg);
      if (!isWithdrawn && !this.#hasRoomFor(next)) return;
      this.#waiting.shift();
      if (next.looseSize !== undefined) this.#loose.giveBack(next.looseSize);
      if (!isWithdrawn) this.#send(next);
    }
  }

  /** An in-node recalls its own messages. The others' primaries may be about to be thrown away unannounced. */
  prepare(upheaval: Upheaval): void {
    for (const { primary } of this.#crossing.toArray()) {
      const { attempt, isAlone } = primary;
      if (isAlone && !attempt.isLanding && attempt.holders.some((node) => upheaval.touches(node)))
        primary.end();
    }
  }

  close(): void {
    for (let input = this.#waiting.shift(); input; input = this.#waiting.shift()) {
      if (input.looseSize === undefined) this.#host().tracker.trailOf(input.msg).interrupt();
      else input.done(CLOSED);
    }
  }

  #hasRoomFor({ order }: Input): boolean {
    return (
      this.#crossing.length < this.#host().capacity &&
      !order.links.some((link) => this.#reservations.isFull(link))
    );
  }

  #send({ msg, done, order }: Input): void {
    const host = this.#host();
    const { tracker, node } = host;
    const ticket = tracker.ticketOf(msg);
    const trail = tracker.trailOf(msg);
    const passage: Passage = new Passage(order, this.#reservations, host.canFinishAtStop, (fault) => {
      if (!passage.isGuaranteed) return;
      trail.dequeuedFrom(passage);
      if (!tracker.isWithdrawn(msg)) done(fault);
    });
    const isAlone = !trail.isFollowed;
    const primary = new Primary(host, isAlone, () => this.#onPrimary(crossing, msg));
    const crossing: Crossing = new Crossing(primary, passage);
    this.#crossing.push(crossing);

    if (ticket && !isAlone) {
      tracker.alsoFollow(msg, ticket, primary.attempt);
      (ticket.entry.closers ??= []).push(() => primary.end());
    } else {
      tracker.begin(msg, primary.attempt, crossing, ticket?.entry.original);
    }
    const { isGuaranteed } = passage;
    if (isGuaranteed) trail.queuedIn(passage);
    sendFrom(node, 0, msg);
    // It may have had nowhere to go.
    if (primary.attempt.verdict()) primary.onQuiet();
    if (!order.waits) passage.sendCopies();
    if (!isGuaranteed) done();
  }

  #onPrimary(crossing: Crossing, msg: FlowMessage): void {
    const host = this.#host();
    const { primary, passage } = crossing;
    if (primary.isAlone && primary.unreported) host.node.error(primary.unreported, msg);
    if (primary.isAlone && !primary.hasEnded) setTimeout(() => primary.end(), REAPPEAR_MS).unref();
    // One that reappeared has lost its place in the order.
    if (crossing.hasLeft && primary.state === 'committed') passage.sendCopies();

    for (
      let first = this.#crossing.at(0);
      first && first.primary.state !== 'travelling';
      first = this.#crossing.at(0)
    ) {
      this.#crossing.shift();
      first.hasLeft = true;
      if (first.primary.state === 'committed') first.passage.sendCopies();
      else first.passage.sendNone();
    }
    host.onChange();
  }
}
