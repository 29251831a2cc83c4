import { isDeepStrictEqual } from 'node:util';
import { quote } from '../../lib/common/diagnostics';
import { ContentError, SetAside, type Fault } from '../../lib/common/errors';
import { capabilitiesOf, sideSupports, usesMqtt } from '../../lib/config/capabilities';
import type { FlowGraph } from '../../lib/config/graph';
import type { PlannedEnd, PlannedRule } from '../../lib/config/plan';
import type { OutSettings } from '../../lib/config/schemas/out-node';
import { routingOf } from '../../lib/config/schemas/queue-routing';
import { MQC } from '../../lib/connectors/mq/constants';
import {
  asReply,
  formatReturnAddress,
  parseReturnAddress,
  replyQueueOf,
  requesterOf,
  type Requester,
  type Requesters,
} from '../../lib/connectors/mq/replies';
import type { Outgoing } from '../../lib/engine/sink';
import { isRelabelledAsBytes, unconvertedError } from '../../lib/message/body';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import { fromFlowMessage, persistenceSetIn } from '../../lib/message/from-flow';
import {
  newAddress,
  parseAddress,
  young,
  type Address,
  type Headers,
  type Message,
  type NamedValue,
} from '../../lib/message/message';
import { isWithin } from '../../lib/rules/routing';
import type { MappingMark } from '../mapping-rule/mapping';

const reachesMq = ({ type }: NamedValue): boolean => type !== 'char';
const reachesAmlen = ({ type, name }: NamedValue): boolean => type !== 'null' && !/^JMS(?!X)/.test(name);

/** The message as Amlen's own bridge would send it to that side. Without an origin, no sink adds `OriginalTopic`. */
export function asAmlenCarries(message: Message, towards: 'amlen' | 'mq'): Message {
  const headers = young(message.headers);
  headers.messageId = undefined;
  if (towards === 'mq') headers.timestamp = undefined;
  const properties = message.properties.filter(towards === 'mq' ? reachesMq : reachesAmlen);
  return { ...message, origin: undefined, headers, properties };
}

/** Not a literal: see `young`. */
function addressed(message: Message, destination: Address, chosenByMessage: boolean): Outgoing {
  const outgoing = {} as Outgoing;
  outgoing.message = message;
  outgoing.destination = destination;
  outgoing.chosenByMessage = chosenByMessage;
  return outgoing;
}

/** A message at an out-node, in each of its forms. */
interface MessageForms {
  /** As the node's conversion leaves it. */
  message: Message;
  /** As the flow left it. */
  whole: Message;
  /** As its source gave it. */
  read: Message | undefined;
  msg: FlowMessage;
  mark: MappingMark | undefined;
  original: Original | undefined;
}

function withCorrelationId(message: Message, correlationId: Headers['correlationId']): Message {
  return { ...message, headers: { ...message.headers, correlationId } };
}

/** A reply has the form of its request, and its persistence unless the flow has set one. */
function likeRequest(
  reply: Message,
  { persistent, isPlain }: Requester,
  { msg, original }: MessageForms,
): Message {
  return {
    ...reply,
    persistent: persistenceSetIn(msg, original) ?? persistent ?? reply.persistent,
    reply: isPlain ? 'plain' : 'full',
  };
}

function unknownRequester(cure: string): Fault {
  return new SetAside('UNKNOWN_REQUESTER', 'it is a reply, and its requester is not known', cure);
}

/**
 * The destinations that the settings name and that can be opened without a message, by the id of their rule.
 * The node's own is under a blank id.
 */
export function fixedDestinationsOf(
  graph: FlowGraph,
  writer: PlannedEnd<OutSettings>,
  rules: readonly PlannedRule[],
): Map<string, Address> {
  const { settings } = writer;
  const fixed = (
    key: string,
    kind: string | undefined,
    name: string,
    ofRule: Parameters<typeof routingOf>[0],
  ): [string, Address][] => {
    // The root of a subtree can have other rights than the topics below it.
    if ((kind !== 'queue' && kind !== 'topic') || name === '') return [];
    if (writer.side === 'amlen') return usesMqtt(kind, writer) ? [] : [[key, { kind, name }]];
    const queueManager = kind === 'queue' && routingOf(ofRule, settings).targetQueueManager;
    return [[key, { kind, name, ...(queueManager && { queueManager }) }]];
  };
  const before = new Set(graph.upstream(writer.node.id));
  // Such a rule's own destination may be a placeholder.
  const mayBeRedirected = ({ node }: PlannedRule): boolean =>
    graph
      .downstream(node.wires.flat())
      .some((other) => before.has(other) && /\bmapping\b(?!-)/.test(JSON.stringify(other.saved)));
  // A reply goes to its requester's queue, so the named one may never be used.
  if (settings.answerRequests) return new Map();
  if (settings.kind !== 'rule') return new Map(fixed('', settings.kind, settings.destination, {}));
  return new Map(
    rules
      .filter((rule) => rule.writers.includes(writer) && !mayBeRedirected(rule))
      .flatMap(({ node, mapping, settings: own }) =>
        fixed(node.id, mapping?.type.to.kind, own.destination, own),
      ),
  );
}

/** Decides what one out-node makes of each message, and where it sends it. */
export class Addressing {
  readonly #writer: PlannedEnd<OutSettings>;
  readonly #requesters: Requesters;

  constructor(writer: PlannedEnd<OutSettings>, requesters: Requesters) {
    this.#writer = writer;
    this.#requesters = requesters;
  }

  /** Throws a ContentError if the message cannot be sent or has nowhere to go, and Fault for such a reply. */
  outgoingOf(msg: FlowMessage, mark: MappingMark | undefined, original: Original | undefined): Outgoing {
    const { settings, side } = this.#writer;
    const whole = fromFlowMessage(msg, original);
    const message = settings.conversion === 'amlen' ? asAmlenCarries(whole, side) : whole;
    if (mark && msg.retain === undefined) message.retain = mark.retain;

    const forms = { message, whole, read: original?.message, msg, mark, original };
    return side === 'amlen' ? this.#toAmlen(forms) : this.#toMq(forms);
  }

  #toAmlen({ message, whole, read, msg, mark }: MessageForms): Outgoing {
    // No label would tell a subscriber that these bytes are not UTF-8.
    if (whole.mqBody?.unconverted && !isRelabelledAsBytes(whole)) throw unconvertedError(whole.mqBody);
    const { answerRequests, qos } = this.#writer.settings;
    let outgoing: Outgoing;
    if (answerRequests && message.replyTopic) {
      message.reply = 'full';
      outgoing = addressed(message, newAddress('topic', message.replyTopic), true);
    } else if (answerRequests && read?.isRequesterUnknown && !this.#isSentByFlow(whole, msg)) {
      throw unknownRequester('Check that the responder returns the MsgId of the request as the CorrelId.');
    } else {
      outgoing = this.#toNamedDestination(message, msg, mark);
    }
    const isMqtt = usesMqtt(outgoing.destination.kind, this.#writer);
    if (qos !== '' && capabilitiesOf(this.#writer, outgoing.destination.kind).qos) message.qos = qos;

    const requester = requesterOf(whole, read?.mqmd ? read : whole);
    if (requester && this.#requesters.note(whole, requester, this.#writer)) {
      const headers = { ...message.headers };
      headers.correlationId = formatReturnAddress(requester, headers.correlationId);
      // A JMS responder may answer with the message id instead.
      if (!isMqtt && headers.messageId) headers.messageId = formatReturnAddress(requester, headers.messageId);
      message.headers = headers;
    }
    return outgoing;
  }

  #toMq(forms: MessageForms): Outgoing {
    const { settings } = this.#writer;
    const { whole, read, msg, mark } = forms;
    const echoed = parseReturnAddress(whole.headers.correlationId);
    const message = echoed ? withCorrelationId(forms.message, echoed.correlationId) : forms.message;

    if (settings.answerRequests) {
      const requester = this.#requesterOf(forms, echoed);
      if (requester)
        return addressed(likeRequest(asReply(message, read), requester, forms), young(requester.queue), true);
      if (this.#isReplyFromAmlen(forms) && !this.#isSentByFlow(whole, msg))
        throw unknownRequester('Check that the responder returns the correlation data of the request.');
    }

    const outgoing = this.#toNamedDestination(message, msg, mark);
    const { destination } = outgoing;
    const requester =
      destination.kind === 'queue' ? this.#impliedRequester(outgoing, forms, echoed) : undefined;
    if (requester) outgoing.message = likeRequest(message, requester, forms);
    // A request that travels on keeps its return address, for the way back.
    else if (settings.replyToQueue && this.#isMqttRequest(whole)) outgoing.message = forms.message;
    else if (outgoing.chosenByMessage && message.mqmd?.MsgType === MQC.MQMT_REPLY) message.reply = 'full';
    if (destination.kind === 'topic') return outgoing;

    const { targetQueueManager, bind } = routingOf((settings.kind === 'rule' && mark) || {}, settings);
    outgoing.bind = bind;
    if (destination.queueManager) return outgoing;
    if (targetQueueManager) destination.queueManager = targetQueueManager;
    else if (requester?.queue.queueManager)
      return {
        ...outgoing,
        destination: requester.queue,
        chosenByMessage: true,
        isNamedInSettings: !outgoing.chosenByMessage,
      };
    return outgoing;
  }

  /** Where the rule, the node or `msg.topic` sends it. */
  #toNamedDestination(message: Message, { topic }: FlowMessage, mark: MappingMark | undefined): Outgoing {
    const { kind, destination } = this.#writer.settings;
    if (kind === 'rule') {
      if (mark) return addressed(message, newAddress(mark.kind, mark.destination), false);
      const cure =
        "Pass it through a mapping-rule and keep msg.mapping, or set this node's kind to topic or queue. A join keeps it only if all its inputs have one destination.";
      throw new ContentError('NO_DESTINATION', 'no rule has given the message a destination', cure);
    }
    if (destination) return addressed(message, newAddress(kind, destination), false);
    if (typeof topic !== 'string' || topic === '') {
      const cure = "Set msg.topic to text, or fill in this node's destination.";
      throw new ContentError('NO_DESTINATION', 'the message has no destination', cure);
    }
    return addressed(message, this.#addressFromTopic(kind, topic), true);
  }

  #addressFromTopic(kind: Address['kind'], name: string): Address {
    const { side, picked } = this.#writer;
    if (kind === 'topic' && picked && !isWithin(name, picked.topicString)) {
      const reason = `msg.topic ${quote(name)} is outside the cluster topic ${quote(picked.topicName)}`;
      throw new ContentError(
        'OUTSIDE_CLUSTER_TOPIC',
        reason,
        `Start it with ${quote(picked.topicString)}, or pick no cluster topic.`,
      );
    }
    // No MQ name holds a colon, so this form cannot be mistaken for one.
    const address = kind === 'queue' && sideSupports(side, 'remoteQueues') ? parseAddress(name) : undefined;
    return address?.kind === 'queue' ? young(address) : newAddress(kind, name);
  }

  /** True if the flow has given it a destination of its own. */
  #isSentByFlow({ origin }: Message, { topic }: FlowMessage): boolean {
    const { kind, destination } = this.#writer.settings;
    return kind !== 'rule' && !destination && Boolean(topic) && topic !== origin?.name;
  }

  #isMqttRequest(message: Message): boolean {
    return message.headers.replyTo?.kind === 'topic' && !this.#requesters.isOnResponseTopic(message);
  }

  #isReplyFromAmlen({ whole, read }: MessageForms): boolean {
    if (read?.mqmd || this.#isMqttRequest(whole)) return false;
    return whole.headers.correlationId !== undefined || this.#requesters.isOnResponseTopic(whole);
  }

  /** The sender of the request that the flow made this message from, or that it answers from Amlen. */
  #requesterOf({ whole, read }: MessageForms, echoed: Requester | undefined): Requester | undefined {
    const readQueue = read && replyQueueOf(read);
    const stated = replyQueueOf(whole) ?? readQueue;
    // A reply can name a queue of its responder's own, so only the flow outranks a return address.
    if (echoed && isDeepStrictEqual(stated, readQueue)) return echoed;
    const known = echoed ?? (read && requesterOf(read)) ?? this.#requesters.find(whole);
    if (!stated) return known;
    return known?.queue.name === stated.name ? { ...known, queue: stated } : { queue: stated };
  }

  /** A message that goes to a known requester's reply queue counts as the reply. */
  #impliedRequester(
    outgoing: Outgoing,
    forms: MessageForms,
    echoed: Requester | undefined,
  ): Requester | undefined {
    const { whole } = forms;
    const { name, queueManager } = outgoing.destination;
    // One that still asks for a reply may be the request itself, passed on to a queue of the same name.
    const isSentThere = outgoing.chosenByMessage && whole.origin?.name !== name;
    if (replyQueueOf(whole) && !isSentThere && !this.#requesters.isOnResponseTopic(whole)) return undefined;
    const requester = this.#requesterOf(forms, echoed);
    const isElsewhere = queueManager && queueManager !== requester?.queue.queueManager;
    return requester?.queue.name === name && !isElsewhere ? requester : undefined;
  }
}
