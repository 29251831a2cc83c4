import type { OutSettings } from '../../lib/config/schemas/out-node';
import type { WriteResult } from '../../lib/engine/producer';
import type { Outgoing } from '../../lib/engine/sink';
import type { StagedWrite } from '../../lib/engine/uncommitted';
import type { AckHandle } from '../../lib/tracking/ack-handle';
import type { OutputQueue } from '../../lib/tracking/attempt';
import type { HAND_BACK, MappingMark, Output } from '../mapping-rule/mapping';
import type { Deadline } from './deadline';
import type { Input } from './input';
import type { Producers, Route } from './producers';

/** What a write needs from its out-node. */
export interface WriteOwner {
  readonly settings: OutSettings;
  isWanted(write: Write): boolean;
  onResult(write: Write, result: WriteResult): void;
}

/** An addressed message that waits for its commit, in a producer or in a transaction. */
export class Write implements StagedWrite {
  readonly queuedAt = performance.now();
  deadline: Deadline | undefined;
  /** Gives up its place in a group. */
  freePlace: (() => void) | undefined;
  toOtherOutput: MappingMark[typeof HAND_BACK];

  constructor(
    private readonly owner: WriteOwner,
    readonly input: Input,
    readonly ackHandle: AckHandle,
    readonly outgoing: Outgoing,
    readonly size: number,
    readonly queue: OutputQueue,
    readonly route: Route,
    readonly producers: Producers,
  ) {}

  get settings(): OutSettings {
    return this.owner.settings;
  }

  isWanted(): boolean {
    return this.owner.isWanted(this);
  }

  handBack(from: Output): boolean {
    const { deadline, toOtherOutput } = this;
    // Another out-node would not know that this one may have committed it.
    if (!toOtherOutput || deadline?.commitsBegun || deadline?.isCancelled()) return false;
    return toOtherOutput(from, this.input.since);
  }

  onUnsent(): void {
    this.deadline?.onUnsent();
  }

  onResult(result: WriteResult): void {
    this.owner.onResult(this, result);
  }

  sendAlone(): void {
    if (this.deadline) this.deadline.awaitsOutcome = false;
    this.route.producer.add(this);
  }
}
