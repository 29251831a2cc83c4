import { messageFaultOf } from '../../../lib/common/errors';
import { copyOf } from '../../../lib/duplicate/outlinks/template';
import { deliveryOf, DerivedDelivery } from '../../../lib/engine/derived-delivery';
import { rearrangedFrom } from '../../../lib/message/byte-origin';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { ByteOrigin } from '../../../lib/message/message';
import type { Attempt } from '../../../lib/tracking/attempt';
import type { Registration, TokenRegistry } from '../../../lib/tracking/token-registry';
import { HAND_BACK, markOf, type MappingMark } from '../../mapping-rule/mapping';
import { callersOf } from '../node-red-internals';
import type { RedNode, SendEvent } from '../red';
import { sendFrom } from '../send-from';
import type { FollowingParts } from './follower';

/** One message that leaves by one port, with an event for each wire. */
export interface Output {
  msg: FlowMessage;
  port: number;
  events: SendEvent[];
}

export function outputsOf(events: readonly SendEvent[]): Output[] {
  const outputs: Output[] = [];
  // Node-RED lists a port's messages for its first wire, and then the same for each other wire.
  let [firstOfWire, firstOfPort, position] = [events[0], 0, 0];
  for (const event of events) {
    const { msg, source, destination } = event;
    if (source.port !== firstOfWire?.source.port)
      [firstOfWire, firstOfPort, position] = [event, outputs.length, 0];
    else if (destination.id !== firstOfWire.destination.id) [firstOfWire, position] = [event, 0];
    (outputs[firstOfPort + position++] ??= { msg, port: source.port, events: [] }).events.push(event);
  }
  return outputs;
}

export interface Making {
  /** What it is made from. The `msg` has the fields of the last. */
  inputs: readonly Registration[];
  /** Properties to set on it. */
  changes?: FlowMessage;
  /** True if an earlier output stands for the input, so that this one's commit does not. */
  isExtra?: boolean;
  hasOnlyCopy?: boolean;
  /** From a node that only splits or joins: where the bytes of its inputs were from. */
  byteOrigins?: readonly (ByteOrigin | undefined)[];
}

/** The messages that are being sent again, which must not be derived once more. */
const resent = new WeakSet<FlowMessage>();

export const isResent = (msg: FlowMessage): boolean => resent.has(msg);

/** Puts in the place of an output an empty message, which no out-node sends. */
export function withdraw(tokens: TokenRegistry, events: readonly SendEvent[]): void {
  const token = tokens.withdrawnToken();
  for (const event of events) event.msg = { _msgid: token, _delivery: token };
}

/** Gives an output a delivery of its own. Undefined if none of its inputs has a source, or it cannot be copied. */
export function derive(
  { red, flow, tokens }: FollowingParts,
  node: RedNode,
  { msg, port, events }: Output,
  { inputs, changes, isExtra = false, hasOnlyCopy, byteOrigins }: Making,
): DerivedDelivery | undefined {
  const last = inputs.at(-1);
  const origin = last && deliveryOf(last);
  if (!origin) return undefined;
  const { graph } = flow.plan;
  const { identity, original: read } = last.entry;
  const original = byteOrigins ? rearrangedFrom(read, msg, byteOrigins) : read;
  // The node may still use the object that it sent, which is often its input.
  let first: FlowMessage | undefined = { ...msg, ...changes };
  const mark = markOf(first);
  if (mark?.[HAND_BACK]) {
    const canHandBack = inputs.length === 1 && !(origin.owner instanceof DerivedDelivery);
    first.mapping = withHandBack(mark, canHandBack ? () => derived.supersede() : undefined);
  }
  let kept: FlowMessage;
  try {
    kept = copyOf(first, red.util.cloneMessage).msg;
  } catch (error) {
    // Node-RED would only drop it, and the inputs could be acknowledged on their other outputs.
    const refusal = { kind: 'refused', fault: messageFaultOf(error), reported: false } as const;
    for (const { ackHandle } of inputs) ackHandle.each((attempt) => attempt.request(refusal));
    withdraw(tokens, events);
    return undefined;
  }
  const mapping = red.util.cloneMessage({ mapping: first.mapping });

  const send = (attempt: Attempt): void => {
    const sent: FlowMessage = first ?? {
      ...copyOf(kept, red.util.cloneMessage).msg,
      redelivered: true,
      attempt: attempt.number,
    };
    sent._msgid = sent._delivery = tokens.open(attempt, identity, original).token;
    if (first) {
      for (const event of events) event.msg = sent;
      first = undefined;
      return;
    }
    if (mapping.mapping !== undefined) Object.assign(sent, red.util.cloneMessage(mapping));
    resent.add(sent);
    sendFrom(node, port, sent);
    resent.delete(sent);
  };
  const wires = node.wires[port] ?? [];
  // Only this sees past the return from a dynamic link call.
  const expectsCommit = graph.commitsAfter(wires, callersOf(msg));
  const derived: DerivedDelivery = new DerivedDelivery(origin, {
    node: node.id,
    inputs,
    parts: msg.parts,
    expectsCommit,
    replacesInputs:
      !isExtra &&
      (expectsCommit || wires.some((id) => graph.leadsToAnyCommit(id) || graph.leadsToRequest(id))),
    hasOnlyCopy,
    send,
  });
  return derived;
}

/** A rule can send just its own input out of another output. Without `onTaken`, the message waits instead. */
function withHandBack(mark: MappingMark, onTaken: (() => void) | undefined): MappingMark {
  const handBack: MappingMark[typeof HAND_BACK] = (output) => {
    const isTaken = onTaken !== undefined && mark[HAND_BACK]?.(output) === true;
    if (isTaken) onTaken();
    return isTaken;
  };
  return { ...mark, [HAND_BACK]: handBack };
}
