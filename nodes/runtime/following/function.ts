import { AsyncLocalStorage } from 'node:async_hooks';
import { derivedIdOf } from '../../../lib/engine/delivery-id';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { Registration } from '../../../lib/tracking/token-registry';
import { internalsOf, watchTimers, wrapRuns } from '../node-red-internals';
import type { RedNode, SendEvent } from '../red';
import { derive, outputsOf } from './derive';
import { Follower, type FollowingParts } from './follower';

/** The input for which the running code was started. It slows all promises, so only a function that needs it sets it. */
const running = new AsyncLocalStorage<{ node: RedNode; registration: Registration | undefined }>();

/** A function's timers keep the message that they were begun for, and each further message that it sends needs a commit. */
export class FunctionFollower extends Follower {
  /** The timers that keep a message in the flow. */
  readonly #timers = new Map<unknown, { input: Registration; isInterval: boolean; release(): void }>();

  constructor(parts: FollowingParts, node: RedNode) {
    super(parts, node);
    const { func, outstandingTimers, outstandingIntervals } = internalsOf(node, 'function');
    if (!/\bsend\b/.test(func) || !/\bset(Timeout|Interval)\b/.test(func)) return;
    wrapRuns(node, (msg, run) => running.run({ node, registration: this.registrationOf(msg) }, run));
    // An interval may never end, so a function that says when it is done is taken at its word.
    const lists = /node\.done\s*\(\s*\)/.test(func)
      ? [outstandingTimers]
      : [outstandingTimers, outstandingIntervals];
    for (const list of lists)
      watchTimers(
        list,
        (timer) => this.#onTimerStart(timer, list === outstandingIntervals),
        (timer) => this.#onTimerEnd(timer),
      );
  }

  override onSend(events: SendEvent[]): undefined {
    const { id } = this.node;
    for (const output of outputsOf(events)) {
      const input = this.registrationOf(output.msg);
      const lastInput = input?.ackHandle.isCredited ? input.entry.lastInputTo(id) : undefined;
      if (!input || !lastInput) continue;
      const sent = (lastInput.sent ??= []);
      const count = (sent[output.port] = (sent[output.port] ?? 0) + 1);
      if (count <= lastInput.count) continue;
      const { deliveryId } = output.msg;
      const changes = deliveryId ? { deliveryId: derivedIdOf([deliveryId, String(output.port)], count) } : {};
      derive(this.parts, this.node, output, { inputs: [input], changes, isExtra: true });
    }
  }

  /** Node-RED reports an error in a timer with an empty message. */
  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    const input = Object.keys(msg).length === 0 ? this.#runningInput : undefined;
    if (!input) return super.onError(msg, error);
    // The failure takes the place of a copy.
    input.ackHandle.holdAt(this.node.id, msg);
    // An interval that throws may never reach its `clearInterval`.
    for (const [timer, held] of this.#timers)
      if (held.input === input && held.isInterval) this.#onTimerEnd(timer);
    return input;
  }

  get #runningInput(): Registration | undefined {
    const context = running.getStore();
    return context?.node === this.node ? context.registration : undefined;
  }

  #onTimerStart(timer: unknown, isInterval: boolean): void {
    const input = this.#runningInput;
    if (input) this.#timers.set(timer, { input, isInterval, release: input.ackHandle.holdAt(this.node.id) });
  }

  /** It is called just before the timer's callback, and a verdict is taken only in a later turn. */
  #onTimerEnd(timer: unknown): void {
    this.#timers.get(timer)?.release();
    this.#timers.delete(timer);
  }
}
