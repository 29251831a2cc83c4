import Denque from 'denque';
import { isRecord } from '../../../lib/common/records';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { Setback } from '../../../lib/tracking/setbacks';
import type { Registration } from '../../../lib/tracking/token-registry';
import { internalsOf, isOverflow, runCloseHandlers, watchSwitch } from '../node-red-internals';
import type { RedNode, SendEvent } from '../red';
import { Changes } from './changes';
import { derive, outputsOf, type Output } from './derive';
import { Follower, type FollowingParts } from './follower';
import { brokenSequenceAt, overflowsOf } from './dropped';

interface Input {
  msg: FlowMessage;
  registration: Registration | undefined;
  /** Its place in the order of arrival. */
  number: number;
  sequence?: Sequence;
}

interface Sequence {
  inputs: Input[];
  count?: unknown;
  /** Why the node will send none of it. */
  setback?: Setback;
}

const indexOf = ({ parts }: FlowMessage): number => (isRecord(parts) ? Number(parts.index) : 0);

/**
 * `switch` takes no `done`, and works through a queue, one message in each turn of the event loop. For each
 * in order it applies its rules, warns, or reports an error.
 */
export class SwitchFollower extends Follower {
  override readonly refusesWithdrawn = this.leadsToCommit;
  /** The inputs that it will apply its rules to, in that order. */
  readonly #queue = new Denque<Input>();
  /** The sequences that it waits to have whole, by id. */
  readonly #sequences = new Map<string, Sequence>();
  /** If it collects: the inputs of both, in the order of arrival. */
  readonly #unfinished = new Set<Input>();
  /** Only if a rule compares with the previous value. */
  readonly #changes: Changes | undefined;
  #arrivals = 0;
  /** If it collects: the input that it has last applied its rules to. */
  #latest: Input | undefined;
  /** The outputs of a sequence that has a retried part, while the node sends them. */
  #reordering: { outputs: Output[]; finished: Promise<void> } | undefined;

  constructor(parts: FollowingParts, node: RedNode) {
    super(parts, node);
    const { rules } = internalsOf(node, 'switch');
    if (rules.some(({ vt, v2t }) => vt === 'prev' || v2t === 'prev'))
      this.#changes = new Changes(parts.tokens);
    watchSwitch(
      node,
      (undo) => this.#onApplied(undo),
      () => this.#finishOldest(true),
    );
  }

  /** True if it numbers a sequence anew, and so sends nothing of it until it has applied its rules to all. */
  get #repairs(): boolean {
    return Boolean(this.parts.flow.plan.propertiesOf(this.node.id).repair);
  }

  get #collects(): boolean {
    return this.#repairs || internalsOf(this.node, 'switch').rules.some(({ t }) => t === 'tail');
  }

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    if (internalsOf(this.node, 'switch').rules.length === 0)
      return registration?.ackHandle.left(this.node.id, msg);
    const input = { msg, registration, number: this.#arrivals++ };
    if (this.#collects) this.#collect(input);
    else this.#queue.push(input);
  }

  override afterReceive(): void {
    // Its message is still in its queue, or is finished.
  }

  /** A part that failed later would otherwise come back alone, and wait for the rest of its sequence. */
  override onSend(events: SendEvent[]): Promise<void> | undefined {
    if (events[0]?.msg.parts === undefined || !this.#collects) return undefined;
    if (this.#reordering) this.#reordering.outputs.push(...outputsOf(events));
    else this.#derive(outputsOf(events));
    return this.#reordering?.finished;
  }

  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    if (isOverflow(this.parts.red, this.node, error)) {
      this.#onOverflow(msg);
      return undefined;
    }
    const oldest = this.#queue.peekFront();
    if (oldest?.msg === msg) {
      // The failure takes the place of a copy.
      oldest.registration?.ackHandle.holdAt(this.node.id, msg);
      this.#finishOldest(true);
    }
    return super.onError(msg, error);
  }

  #collect(input: Input): void {
    const { parts } = input.msg;
    this.#unfinished.add(input);
    if (!isRecord(parts) || !('id' in parts && 'index' in parts)) return void this.#queue.push(input);
    const id = String(parts.id);
    const sequence = (input.sequence = this.#sequences.get(id) ?? { inputs: [] });
    this.#sequences.set(id, sequence);
    sequence.inputs.push(input);
    sequence.count = parts.count ?? sequence.count;
    if (sequence.inputs.length !== sequence.count)
      return input.registration?.ackHandle.collectedAt(this.node.id, 'untimed', parts.id);
    this.#sequences.delete(id);
    for (const member of sequence.inputs) this.#queue.push(member);
  }

  #derive(outputs: readonly Output[]): void {
    for (const output of outputs) {
      const input = this.registrationOf(output.msg);
      if (input) derive(this.parts, this.node, output, { inputs: [input] });
    }
  }

  #onApplied(undo: () => void): void {
    this.#changes?.add(this.#queue.peekFront()?.registration, undo);
    this.#finishOldest(false);
  }

  /** It is called just before the node sends, and a verdict is taken only in a later turn. */
  #finishOldest(hasFailed: boolean): void {
    const input = this.#queue.shift();
    if (!input) return;
    if (this.#unfinished.delete(input)) this.#latest = input;
    const { sequence } = input;
    if (!sequence || !this.#repairs) this.#release(input);
    else if (hasFailed) sequence.setback ??= brokenSequenceAt(this.name);
    if (!sequence || input !== sequence.inputs.at(-1)) return;
    if (sequence.inputs.some(({ registration }) => registration))
      queueMicrotask(() => this.#clearAfter(input));
    if (!this.#repairs) return;
    for (const member of sequence.inputs) this.#release(member, sequence.setback);
    if (!sequence.setback) this.#keepOrder(sequence);
  }

  /** With a setback, the message that it is a part of is sent again whole, as a new sequence. */
  #release({ msg, registration }: Input, setback?: Setback): void {
    if (!registration) return;
    const { ackHandle } = registration;
    if (setback && !this.isTapFor(msg)) {
      ackHandle.each((attempt) => attempt.request(setback));
      ackHandle.source?.handOn();
    }
    ackHandle.left(this.node.id, msg);
  }

  /** The node numbers the parts as they arrived. A retried part is late, so a join would put it last. */
  #keepOrder({ inputs }: Sequence): void {
    if (!inputs.some(({ msg }) => msg.redelivered) || !inputs.every(({ registration }) => registration))
      return;
    const indexes = new Map(inputs.map(({ msg }) => [msg._delivery, indexOf(msg)]));
    const placeOf = ({ msg }: Output): number => indexes.get(msg._delivery) ?? 0;
    const outputs: Output[] = [];
    const finished = Promise.resolve().then(() => {
      this.#reordering = undefined;
      const counts: number[] = [];
      for (const { msg, port } of outputs.toSorted((one, other) => placeOf(one) - placeOf(other)))
        Object.assign(msg.parts as object, { index: (counts[port] = (counts[port] ?? -1) + 1) });
      this.#derive(outputs);
    });
    this.#reordering = { outputs, finished };
  }

  /**
   * The node miscounts what it keeps, and would overflow in time however short its sequences are. It also
   * keeps withdrawn parts for good. So it is cleared after a sequence, unless it has others that stand.
   */
  #clearAfter({ number }: Input): void {
    const kept = this.#takenUpTo(number);
    if (!kept.every(({ msg }) => this.parts.tokens.isWithdrawn(msg._delivery))) return;
    runCloseHandlers(this.node);
    if (kept.length > 0) this.#forget(kept, undefined);
  }

  /**
   * The node has forgotten all that it had taken from its queue, either as it took `msg`, or as it applied
   * its rules to it. It still goes through a sequence that it had whole.
   */
  #onOverflow(msg: FlowMessage): void {
    const taken = [...this.#unfinished].find((input) => input.msg === msg);
    const input = taken ?? this.#latest;
    if (input?.msg !== msg || !input.sequence) return;
    const { inputs, count } = input.sequence;
    const last = inputs.at(-1) ?? input;
    const whole = !taken || (input === last && inputs.length === count) ? input.sequence : undefined;
    const dropped = this.#takenUpTo((taken ?? last).number).filter(({ sequence }) => sequence !== whole);
    const isCut = !taken && input !== last;
    const setbackOf = overflowsOf(this.name, isCut ? [...dropped, input] : dropped, this.parts.tokens);
    if (isCut) input.sequence.setback ??= setbackOf(msg);
    this.#forget(dropped, whole);
    for (const one of dropped) this.#release(one, setbackOf(one.msg));
  }

  #takenUpTo(number: number): Input[] {
    const taken = [];
    for (const input of this.#unfinished) {
      if (input.number > number) break;
      taken.push(input);
    }
    return taken;
  }

  /** Without the `dropped`, the inputs still in the node's queue form other sequences. */
  #forget(dropped: readonly Input[], whole: Sequence | undefined): void {
    for (const input of dropped) this.#unfinished.delete(input);
    const inputs = [...this.#unfinished];
    this.#sequences.clear();
    this.#queue.clear();
    for (const input of inputs) {
      if (whole && input.sequence === whole) this.#queue.push(input);
      else this.#collect(input);
    }
  }
}
