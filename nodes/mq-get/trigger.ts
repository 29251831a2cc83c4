import type { Fault } from '../../lib/common/errors';
import type { Demand, Demands } from '../../lib/connectors/mq/demand/demands';
import type { IdMatch } from '../../lib/connectors/mq/session';
import { DerivedGroup, type Parent } from '../../lib/engine/derived-group';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Attempt } from '../../lib/tracking/attempt';
import type { Collector } from '../../lib/tracking/copy-counter';
import type { Derived } from '../../lib/tracking/derived-set';
import type { Registration } from '../../lib/tracking/token-registry';
import type { Answers } from '../out-node/answers';
import { Caller } from '../runtime/caller';
import type { Done, RedNode } from '../runtime/red';
import { sendFrom } from '../runtime/send-from';

const NONE_PORT = 1;

/** What a trigger needs from its node. */
export interface TriggerHost<Result> {
  node: RedNode;
  answers: Answers;
  demands: Demands<Result>;
  onFound(trigger: Trigger<Result>, result: Result): void;
  onEnded(trigger: Trigger<Result>): void;
}

export interface Asking {
  msg: FlowMessage;
  done: Done;
  ids: IdMatch;
  selector: string;
  waitMs: number;
  /** Of a message that is to wait for the outcome. */
  registration: Registration | undefined;
}

/**
 * A message at the node's input, until it has its outcome. If it is tracked, its attempts follow the message that
 * was got for it, as they would a part of a split.
 */
export class Trigger<Result> implements Demand<Result>, Derived {
  readonly msg: FlowMessage;
  readonly ids: IdMatch;
  readonly selector: string;
  readonly waitUntil: number;
  readonly caller: Caller | undefined;
  /** True if a source will send it again, so that it can wait for as long as it takes. */
  readonly hasSource: boolean;
  isOver = false;
  /** Why the last attempt at its message did not deliver it. */
  fault: Fault | undefined;
  /** Called if it ends with no outcome. */
  onCancelled: (() => void) | undefined;

  readonly #host: TriggerHost<Result>;
  readonly #done: Done;
  readonly #group: DerivedGroup;
  #attempt: Attempt | undefined;
  #isInFlight = false;

  constructor(host: TriggerHost<Result>, { msg, done, ids, selector, waitMs, registration }: Asking) {
    this.#host = host;
    this.#done = done;
    this.msg = msg;
    this.ids = ids;
    this.selector = selector;
    this.waitUntil = performance.now() + waitMs;
    this.caller = Caller.of(msg);
    this.hasSource = registration?.ackHandle.hasSource === true;
    const parents = new Map<Attempt, Parent>();
    registration?.ackHandle.each((attempt, isCredited) => {
      if (attempt.follows(host.node.id))
        parents.set(attempt, { isCredited, failedAt: registration.failedAt });
    });
    this.#group = new DerivedGroup(parents, (action) => setImmediate(action));
    this.#group.add(this);
    registration?.ackHandle.left(host.node.id, msg);
  }

  get isStalled(): boolean {
    return this.#attempt?.isStalled === true;
  }

  get hasCopiesInFlow(): boolean {
    return this.#running?.hasCopiesInFlow ?? true;
  }

  get waitsForFlow(): boolean {
    return this.#running?.waitsForFlow ?? true;
  }

  get collector(): Collector | undefined {
    return this.#running?.collector;
  }

  get isAtRest(): boolean {
    return this.#running?.isAtRest === true;
  }

  get visited(): string[] {
    return this.#attempt?.visited ?? [];
  }

  get nodesWithCopies(): string[] {
    return this.#running?.nodesWithCopies ?? [this.#host.node.id];
  }

  forgetCopiesAt(node: string): void {
    this.#running?.forgetCopiesAt(node);
  }

  /** Asks for a message, also after the source has taken one back. */
  ask(): void {
    this.follow(undefined, false);
    if (!this.isOver) this.#host.demands.add(this);
  }

  /** Call at each change of its message's latest attempt. */
  follow(attempt: Attempt | undefined, isInFlight: boolean): void {
    [this.#attempt, this.#isInFlight] = [attempt, isInFlight];
    if (!this.isOver) this.#group.review(this, false);
  }

  onFound(result: Result): void {
    this.#host.onFound(this, result);
  }

  onNone(): void {
    this.passOn(NONE_PORT);
  }

  onRefused(fault: Fault): void {
    this.fail(fault);
  }

  /** It goes on itself. */
  passOn(port: number): void {
    this.#end(() => {
      sendFrom(this.#host.node, port, this.msg);
      this.#done();
    });
  }

  /** Its message is delivered. With `isCommit`, that counts as its own commit. */
  succeed(isCommit: boolean): void {
    this.#end(() => {
      for (const [attempt, { isCredited }] of this.#group.parents)
        if (isCommit && isCredited) attempt.commit();
      this.#done();
    });
  }

  /** Its message is undeliverable. Another attempt would only take the next one. */
  giveUp(fault: Fault): void {
    if (!this.hasSource) return this.fail(fault);
    this.#end(() => this.#group.setBack(undefined, { kind: 'refused', fault, reported: false }, false));
  }

  fail(fault: Fault): void {
    const { msg, caller } = this;
    const { node, answers } = this.#host;
    this.#end(() => {
      if (caller?.state !== 'waiting') this.#done(fault);
      else answers.fail({ node, msg, done: this.#done, caller }, fault, () => undefined);
    });
  }

  /** The node is closing. */
  stop(fault: Fault): void {
    if (this.hasSource) this.#end(() => this.#group.interrupt());
    else this.fail(fault);
  }

  cancel(): void {
    this.#end(() => this.onCancelled?.());
  }

  get #running(): Attempt | undefined {
    const isRunning = this.#isInFlight && (this.#attempt?.verdict()?.kind ?? 'succeeded') === 'succeeded';
    return isRunning ? this.#attempt : undefined;
  }

  #end(conclude: () => void): void {
    if (this.isOver) return;
    this.isOver = true;
    this.#host.demands.delete(this);
    this.#host.onEnded(this);
    conclude();
    this.#group.review(this, true);
  }
}
