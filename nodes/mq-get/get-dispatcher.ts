import { DemandSource } from '../../lib/connectors/mq/demand/demand-source';
import type { InputSpec } from '../../lib/config/inputs';
import { Delivery } from '../../lib/engine/delivery';
import type { Received } from '../../lib/engine/source';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import type { Attempt } from '../../lib/tracking/attempt';
import { FlowDispatcher } from '../in-node/dispatcher';
import { forgetOtherOutputs } from '../mapping-rule/mapping';
import type { TrackingParts } from '../runtime/dispatcher';
import { callersOf, responseOf } from '../runtime/node-red-internals';
import type { RedNode } from '../runtime/red';
import { replaceMessage } from './output';
import { ResponseWatch } from './response';
import type { Trigger } from './trigger';

const RESPONSE_NODE = 'http response';
/** Failures are remembered for so many messages that went back to the queue. */
const MAX_REMEMBERED = 1000;

/** A message, and the trigger that it was got for. */
export interface Got {
  trigger: Trigger<Received>;
  /** Set once a consumer has taken the message. */
  isTaken?: boolean;
  isSettled?: boolean;
  response?: ResponseWatch;
}

function giveBack(delivery: Delivery): void {
  const { source, received, stage } = delivery;
  // One that is undeliverable is being moved.
  if (stage === 'settled' || stage === 'undeliverable' || stage === 'held') return;
  delivery.finish();
  if (source instanceof DemandSource) source.giveBack(received);
}

/** Sends each message on in its trigger's `msg`, and gives the trigger the message's outcome. */
export class GetDispatcher extends FlowDispatcher {
  readonly #node: RedNode;
  readonly #got: WeakMap<Received, Got>;
  /** A delivery's `received` changes if a new connection gets its message again. */
  readonly #byDelivery = new WeakMap<Delivery, Got>();
  /** By message id. */
  readonly #failures = new Map<string, number>();
  #wires: string[] = [];

  constructor(parts: TrackingParts, node: RedNode, got: WeakMap<Received, Got>) {
    super(parts, node);
    this.#node = node;
    this.#got = got;
  }

  override follow(inputSpec: InputSpec): void {
    super.follow(inputSpec);
    this.#wires = inputSpec.reader.node.wires[0] ?? [];
  }

  override expectsCommit(received: Received): boolean {
    const msg = this.#got.get(received)?.trigger.msg ?? {};
    return this.#reachesCommit(msg) || this.#answersCaller(msg);
  }

  override leadsToCommit(id: string): boolean {
    return super.leadsToCommit(id) || this.#reachesResponse([id]);
  }

  override send(attempt: Attempt, received: Received, redelivered: boolean): void {
    const delivery = attempt.watcher;
    const got = this.#got.get(received);
    if (delivery instanceof Delivery && delivery.source instanceof DemandSource) {
      // A held message that is read again has no trigger.
      if (!got || got.trigger.isOver || got.response?.state === 'lost') return giveBack(delivery);
      if (got.response?.isAnswered && !this.#reachesCommit(got.trigger.msg))
        return this.#leaveToNextCaller(delivery, got);
    }
    super.send(attempt, received, redelivered);
    got?.trigger.follow(attempt, true);
  }

  onProgress(delivery: Delivery): void {
    const got = this.#byDelivery.get(delivery) ?? this.#adopt(delivery);
    if (!got || got.isSettled) return;
    const { trigger } = got;
    const { stage, latest, fault, received } = delivery;
    this.#got.set(received, got);
    trigger.fault = fault;
    if (stage === 'undeliverable' && fault) return trigger.giveUp(fault);
    if (stage !== 'settled') return trigger.follow(latest, stage === 'in-flight');
    // Unless it has its outcome, the source has taken the message back.
    got.isSettled = true;
    trigger.onCancelled = undefined;
    if (got.response?.state === 'lost') trigger.cancel();
    else trigger.ask();
  }

  onDelivered(delivery: Delivery, attempt: Attempt): void {
    const isCommit = attempt.isCommitted || this.parts.flow.plan.graph.leadsToAnyCommit(this.#node.id);
    this.#byDelivery.get(delivery)?.trigger.succeed(isCommit);
  }

  protected override messageOf(original: Original, received: Received): FlowMessage {
    const fields = super.messageOf(original, received);
    const trigger = this.#got.get(received)?.trigger;
    if (!trigger) return fields;
    const msg = this.parts.red.util.cloneMessage(trigger.msg);
    // From here on it is another message, which must not be taken for its trigger.
    delete msg._msgid;
    forgetOtherOutputs(msg);
    return replaceMessage(msg, fields, original);
  }

  #adopt(delivery: Delivery): Got | undefined {
    const got = this.#got.get(delivery.received);
    if (!got) return undefined;
    const { trigger } = got;
    got.isTaken = true;
    this.#byDelivery.set(delivery, got);
    trigger.onCancelled = () => giveBack(delivery);
    const response = trigger.caller && this.#answersCaller(trigger.msg) && responseOf(trigger.msg);
    if (!response) return got;
    const isResponse = (id: string): boolean =>
      this.parts.flow.plan.graph.nodes.get(id)?.type === RESPONSE_NODE;
    got.response = ResponseWatch.of(response);
    got.response.carried.add({
      node: this.#node.id,
      answering: () => (delivery.latest?.visited.some(isResponse) ? delivery.latest : undefined),
      onLost: () => {
        // An out-node may be about to commit it.
        if (!this.#reachesCommit(trigger.msg)) giveBack(delivery);
      },
    });
    return got;
  }

  /** Its caller has had an answer without it, so the next caller makes its next attempt. */
  #leaveToNextCaller(delivery: Delivery, { trigger }: Got): void {
    const { fault, received, retryPolicy } = delivery;
    const { id = '' } = received;
    const failures = (this.#failures.get(id) ?? 0) + (fault?.kind === 'message' ? 1 : 0);
    if (this.#failures.size >= MAX_REMEMBERED) this.#failures.clear();
    this.#failures.delete(id);
    if (fault && failures >= retryPolicy.maxAttempts) delivery.markUndeliverable(fault);
    else this.#failures.set(id, failures);
    trigger.cancel();
  }

  #reachesCommit(msg: FlowMessage): boolean {
    return this.parts.flow.plan.graph.commitsAfter(this.#wires, callersOf(msg));
  }

  #answersCaller(msg: FlowMessage): boolean {
    const returns = callersOf(msg).flatMap((id) => this.parts.flow.plan.graph.nodes.get(id)?.wires[0] ?? []);
    return this.#reachesResponse([...this.#wires, ...returns]);
  }

  #reachesResponse(wires: readonly string[]): boolean {
    return this.parts.flow.plan.graph
      .downstream(wires, ({ id }) => id !== this.#node.id)
      .some(({ type }) => type === RESPONSE_NODE);
  }
}
