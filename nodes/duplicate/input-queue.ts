import Denque from 'denque';
import type { Fault } from '../../lib/common/errors';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import { CopyGroup, Reservations, type CopyRequest } from '../../lib/duplicate/outlinks/copy-group';
import type { CopyQueue } from '../../lib/duplicate/outlinks/copy-queue';
import { Primary, type PrimaryHost } from '../../lib/duplicate/outlinks/primary';
import { BufferLimit } from '../../lib/engine/buffer-limit';
import type { FlowMessage } from '../../lib/message/flow-message';
import { sendFrom } from '../runtime/send-from';
import type { Done, RedNode } from '../runtime/red';
import type { SavedInputs } from '../runtime/saved-inputs';
import type { Tracker } from '../runtime/tracker';

export interface Input {
  msg: FlowMessage;
  done: Done;
  request: CopyRequest;
  /** The message before it was formatted, for saving. */
  asReceived: FlowMessage;
}

/** An input that has no source, and that the node must save. */
export interface UntrackedInput {
  asReceived: FlowMessage;
  hasSentCopies: boolean;
}

export interface InputQueueHost extends PrimaryHost {
  node: RedNode;
  tracker: Tracker;
  saved: SavedInputs;
  capacity: number;
  /** About how many bytes a message takes. Undefined if it came from an in-node, whose window limits it. */
  untrackedSizeOf(msg: FlowMessage): number | undefined;
  /** Room on an outlink, or what blocks an input queue, may have changed. */
  onChange(): void;
  /** An untracked primary was withdrawn. Call `takeUntracked` once the flow has started or closed. */
  onWithdrawn(): void;
}

class PendingPrimary {
  isDequeued = false;

  constructor(
    readonly primary: Primary,
    readonly copyGroup: CopyGroup,
    readonly asReceived: FlowMessage,
    readonly serial: number,
  ) {}
}

/** How long an untracked primary that vanished may take to reappear. */
const REAPPEAR_MS = 2000;

/** One rule's inputs to a duplicate node, in order: those waiting for room, then those whose primary is in flight. */
export class InputQueue {
  readonly #host: () => InputQueueHost;
  readonly #waiting = new Denque<Input & { untrackedSize?: number }>();
  readonly #pending = new Denque<PendingPrimary>();
  readonly #untracked = new BufferLimit();
  readonly #reservations = new Reservations();
  readonly #withdrawn: PendingPrimary[] = [];
  #sent = 0;

  constructor(host: () => InputQueueHost) {
    this.#host = host;
  }

  /** The inputs that wait for room. */
  get waiting(): number {
    return this.#waiting.length;
  }

  /** The full outlink that its next input waits for. */
  get blockedBy(): CopyQueue | undefined {
    return this.#waiting.peekFront()?.request.queues.find((queue) => this.#reservations.isFull(queue));
  }

  /** Why its oldest primary can go no further, if it is untracked. Otherwise its in-node reports that. */
  get parked(): Fault | undefined {
    const primary = this.#pending.peekFront()?.primary;
    return primary?.isUntracked ? primary.attempt.parked : undefined;
  }

  get hasWithdrawn(): boolean {
    return this.#withdrawn.length > 0;
  }

  /** True while its oldest primary is being committed, or has a verdict that is not yet acted on. */
  get isDraining(): boolean {
    const attempt = this.#pending.peekFront()?.primary.attempt;
    return attempt !== undefined && (attempt.isDraining || attempt.verdict() !== undefined);
  }

  add(input: Input): void {
    if (this.#waiting.length === 0 && this.#hasRoomFor(input)) return this.#send(input);
    const untrackedSize = this.#host().untrackedSizeOf(input.msg);
    const overflow = untrackedSize === undefined ? undefined : this.#untracked.take(untrackedSize);
    if (overflow) this.#host().saved.spill(input.asReceived, input.done, overflow);
    else this.#waiting.push({ ...input, untrackedSize });
  }

  /** Lets waiting inputs go on, as far as there is room. */
  advance(): void {
    const { tracker } = this.#host();
    for (let next = this.#waiting.peekFront(); next; next = this.#waiting.peekFront()) {
      const isWithdrawn = tracker.isWithdrawn(next.msg);
      if (!isWithdrawn && !this.#hasRoomFor(next)) return;
      this.#waiting.shift();
      if (next.untrackedSize !== undefined) this.#untracked.giveBack(next.untrackedSize);
      if (!isWithdrawn) this.#send(next);
    }
  }

  /** Withdraws the untracked primaries that the deploy could drop silently. An in-node withdraws the others. */
  prepare(deployDiff: DeployDiff): void {
    for (const { primary } of this.#pending.toArray()) {
      const { attempt, isUntracked } = primary;
      const isAffected =
        !attempt.isDraining && attempt.nodesWithCopies.some((node) => deployDiff.touches(node));
      if (isUntracked && (isAffected || attempt.parked)) primary.withdraw();
    }
  }

  /** Leaves waiting inputs to their sources, and withdraws the untracked primaries that await a commit. */
  close(): void {
    const { tracker, expectsCommit } = this.#host();
    for (const { msg } of this.#waiting.toArray()) tracker.ackHandleOf(msg).interrupt();
    for (const { primary } of this.#pending.toArray())
      if (primary.isUntracked && expectsCommit) primary.withdraw();
  }

  /** Removes the untracked inputs, in order: those that were withdrawn, then those that wait. */
  takeUntracked(): UntrackedInput[] {
    const { tracker } = this.#host();
    const inputs = this.#withdrawn
      .splice(0)
      .sort((one, other) => one.serial - other.serial)
      .map(({ asReceived, copyGroup }) => ({ asReceived, hasSentCopies: copyGroup.hasSentCopies }));
    for (let left = this.#waiting.length; left > 0; left--) {
      const input = this.#waiting.shift();
      if (!input) break;
      if (tracker.ackHandleOf(input.msg).isTracked || tracker.isWithdrawn(input.msg)) {
        this.#waiting.push(input);
      } else {
        if (input.untrackedSize !== undefined) this.#untracked.giveBack(input.untrackedSize);
        inputs.push({ asReceived: input.asReceived, hasSentCopies: false });
      }
    }
    return inputs;
  }

  #hasRoomFor({ request }: Input): boolean {
    const host = this.#host();
    return (
      !host.isDeploying() &&
      !this.hasWithdrawn &&
      this.#pending.length < host.capacity &&
      !request.queues.some((queue) => this.#reservations.isFull(queue))
    );
  }

  #send({ msg, done, request, asReceived }: Input): void {
    const host = this.#host();
    const { tracker, node } = host;
    const registration = tracker.registrationOf(msg);
    const ackHandle = tracker.ackHandleOf(msg);
    const isUntracked = !ackHandle.isTracked;
    const copyGroup: CopyGroup = new CopyGroup(request, this.#reservations, !isUntracked, (result) => {
      if (!copyGroup.isGuaranteed) return;
      if (result === 'returned') ackHandle.interrupt();
      ackHandle.dequeuedFrom(copyGroup);
      if (result !== 'returned' && !tracker.isWithdrawn(msg))
        done(result === 'finished' ? undefined : result);
    });
    const primary = new Primary(host, isUntracked, () => this.#onPrimary(pending, msg));
    const pending: PendingPrimary = new PendingPrimary(primary, copyGroup, asReceived, this.#sent++);
    this.#pending.push(pending);

    if (registration && !isUntracked) {
      tracker.alsoTrack(msg, registration, primary.attempt);
      (registration.entry.closers ??= []).push(() => primary.end());
    } else {
      tracker.begin(msg, primary.attempt, pending, registration?.entry.original);
    }
    const { isGuaranteed } = copyGroup;
    if (isGuaranteed) ackHandle.queuedIn(copyGroup);
    sendFrom(node, 0, msg);
    // With no wire to follow, the attempt is already over.
    if (primary.attempt.verdict()) primary.onIdle();
    if (!request.waitsForCommit) copyGroup.sendCopies();
    if (!isGuaranteed) done();
  }

  #onPrimary(pending: PendingPrimary, msg: FlowMessage): void {
    const host = this.#host();
    const { primary, copyGroup, asReceived } = pending;
    const { isUntracked, unreported } = primary;
    if (isUntracked && unreported)
      host.saved.fail(asReceived, () => host.node.error(unreported, msg), unreported);
    if (isUntracked && primary.state === 'uncommitted' && !primary.attempt.ended)
      setTimeout(() => primary.endIfVanished(), REAPPEAR_MS).unref();
    if (primary.state === 'withdrawn') {
      this.#withdrawn.push(pending);
      host.onWithdrawn();
    }
    // One that reappeared has lost its place in the order.
    if (pending.isDequeued && primary.state === 'committed') copyGroup.sendCopies();

    for (let first = this.#pending.peekFront(); first; first = this.#pending.peekFront()) {
      if (first.primary.state === 'in-flight') break;
      this.#pending.shift();
      first.isDequeued = true;
      if (first.primary.state === 'committed') first.copyGroup.sendCopies();
      else first.copyGroup.sendNone();
    }
    host.onChange();
  }
}
