import { Fault } from '../../lib/common/errors';
import { isConduit, type FlowNode } from '../../lib/config/graph';
import type { InputSpec } from '../../lib/config/inputs';
import { IN_NODES, OUT_NODES, sideOf } from '../../lib/config/schemas/node-types';
import { isRule, neighboursOf } from '../../lib/config/wiring';
import { deliveryIdOf } from '../../lib/engine/delivery-id';
import type { Received } from '../../lib/engine/source';
import { unconvertedError } from '../../lib/message/body';
import { Original, toFlowMessage, type FlowMessage } from '../../lib/message/flow-message';
import type { PayloadForm } from '../../lib/message/message';
import type { Attempt } from '../../lib/tracking/attempt';
import { WiredDispatcher, type TrackingParts } from '../runtime/dispatcher';
import type { RedNode } from '../runtime/red';

const DEAD_END = new Fault(
  'config',
  'NOT_WIRED',
  'no enabled node is wired to it',
  'Wire one, or disable this node.',
);

const isPlain = (node: FlowNode): boolean =>
  isRule(node) ||
  isConduit(node) ||
  (sideOf(node.type, IN_NODES) ?? sideOf(node.type, OUT_NODES)) !== undefined;

const ROUTING_NODES = new Set(['function', 'change', 'switch', 'delay', 'link call', 'duplicate', 'settle']);

/** True if the node neither sends a payload anywhere unchecked, nor mixes it into another message. */
const keepsPayloadInFlow = (node: FlowNode): boolean => isPlain(node) || ROUTING_NODES.has(node.type);

/** Puts the messages of one input spec into the flow. */
export class FlowDispatcher extends WiredDispatcher {
  readonly #node: RedNode;
  #form: PayloadForm = 'auto';
  /**
   * For a rule: the other nodes on the in-node's wires, such as debug, and then the rule. They are called
   * directly, since `node.send` would also deliver to every other rule.
   */
  #receivers: { id: string; node: RedNode | null | undefined }[] | undefined;
  #isDeadEnd = false;
  #canPassUnconverted = false;
  /** The id costs a hash of the message, so it is left out where no node could read it. */
  #needsDeliveryId = true;

  constructor(parts: TrackingParts, node: RedNode) {
    super(parts);
    this.#node = node;
  }

  /** Reads the wiring of the flow that has just started. */
  follow({ reader, rule }: InputSpec): void {
    const { graph } = this.parts.flow.plan;
    const taps = neighboursOf(graph, reader.node).filter((neighbour) => !isRule(neighbour));
    const first = (rule ? [...taps, rule.node] : [reader.node]).map(({ id }) => id);
    this.#form = reader.settings.payloadAs;
    this.#receivers = rule && first.map((id) => ({ id, node: this.parts.red.nodes.getNode(id) }));
    this.trace(first);
    const reached = graph.downstream(first);
    this.#needsDeliveryId =
      reached.some((node) => !isPlain(node)) ||
      [...graph.nodes.values()].some(({ type }) => type === 'catch' || type === 'complete');
    const effective = reached.filter(({ id }) => graph.leadsToEffect(id));
    this.#canPassUnconverted =
      effective.some(({ type }) => type === OUT_NODES.mq) && effective.every(keepsPayloadInFlow);
    const [wires = []] = reader.node.wires;
    this.#isDeadEnd =
      !rule &&
      neighboursOf(graph, { ...reader.node, wires: [wires] }, { enabledOnly: true }).length === 0 &&
      !wires.some((id) => graph.leadsToAnyCommit(id));
  }

  send(attempt: Attempt, received: Received, redelivered: boolean): void {
    const { tracker, red } = this.parts;
    const original = new Original(received.message, this.#form, Date.now());
    const { mqBody } = received.message;
    // Text that is not converted is of use only to a flow that asks for bytes, or that takes it back to MQ.
    if (
      mqBody?.unconverted &&
      original.form !== 'buffer' &&
      !(original.form === 'auto' && this.#canPassUnconverted)
    )
      throw unconvertedError(mqBody);
    const msg = this.messageOf(original, received);
    tracker.begin(msg, attempt, received, original);
    msg.redelivered = redelivered;
    msg.attempt = attempt.number;
    if (this.#needsDeliveryId) msg.deliveryId ??= deliveryIdOf(received.message);
    if (!this.#receivers) {
      attempt.passed(this.#node.id);
      if (this.#isDeadEnd) for (const id of this.path) attempt.parkAt(id, DEAD_END);
      else this.#node.send(msg);
      return;
    }
    const last = this.#receivers.at(-1);
    for (const receiver of this.#receivers) {
      if (receiver.node) receiver.node.receive(receiver === last ? msg : red.util.cloneMessage(msg));
      else tracker.checkDestination(msg, receiver.id);
    }
  }

  protected messageOf(original: Original, { extras }: Received): FlowMessage {
    const msg = toFlowMessage(original);
    return extras ? Object.assign(msg, this.parts.red.util.cloneMessage(extras)) : msg;
  }
}
