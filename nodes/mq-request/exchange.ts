import { Fault, messageFaultOf, SetAside } from '../../lib/common/errors';
import type { RequestSettings } from '../../lib/config/schemas/request';
import type { MqEnd } from '../../lib/connectors/mq/adapters';
import type { RequestClient } from '../../lib/connectors/mq/request/client';
import { BadReply, NoReply, NotSent, STOPPED, unreadableReply } from '../../lib/connectors/mq/request/faults';
import type { Result } from '../../lib/connectors/mq/request/request';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import { AckHandle } from '../../lib/tracking/ack-handle';
import type { OutputQueue } from '../../lib/tracking/attempt';
import type { Answers } from '../out-node/answers';
import { Caller } from '../runtime/caller';
import type { TrackingParts } from '../runtime/dispatcher';
import { callersOf } from '../runtime/node-red-internals';
import type { Done, RedNode } from '../runtime/red';
import { giveReply, requestOf } from './messages';

export interface ExchangeParts extends TrackingParts {
  answers: Answers;
}

interface Input {
  msg: FlowMessage;
  done: Done;
  /** When its timeout began, by `performance.now()`. */
  since: number;
}

/** The node that has the id of a message's node now. It is the same one, unless a deploy has replaced that. */
type Successor = RedNode | null | undefined;

const UNAVAILABLE = 503;

const CALLER_GONE = new SetAside(
  'CALLER_GONE',
  'the request was given up, as its HTTP caller has disconnected or was answered with an error',
  'To send such a request anyway, delete msg.res before this node.',
);

const NODE_REMOVED = new NoReply(
  'REPLY_NOT_DELIVERED',
  'the reply came after the node was stopped or removed',
  'The service has had the request, so check before you send it again.',
);

/** A request that a deploy hands from one node to the next keeps its timeout running. */
const arrivals = new WeakMap<FlowMessage, number>();

export function takeArrival(msg: FlowMessage): number | undefined {
  const since = arrivals.get(msg);
  arrivals.delete(msg);
  return since;
}

function httpStatusOf(fault: Fault): number | undefined {
  if (fault.code === 'REQUEST_TIMEOUT') return 504;
  return fault instanceof NoReply || fault instanceof BadReply ? 502 : undefined;
}

/** One message at an `mq-request`, from its arrival until it is sent on or fails. */
export class Exchange {
  readonly #parts: ExchangeParts;
  readonly #node: RedNode;
  readonly #settings: RequestSettings;
  readonly #input: Input;
  readonly #ackHandle: AckHandle;
  readonly #original: Original | undefined;
  readonly #caller: Caller | undefined;
  /** Set where no out-node or settle node follows. The reply then counts as a commit, and a deploy waits for it. */
  #service: OutputQueue | undefined;

  constructor(parts: ExchangeParts, node: RedNode, settings: RequestSettings, input: Input) {
    this.#parts = parts;
    this.#node = node;
    this.#settings = settings;
    this.#input = input;
    const registration = parts.tracker.registrationOf(input.msg);
    this.#ackHandle = registration?.ackHandle ?? AckHandle.NONE;
    this.#original = registration?.entry.original;
    this.#caller = this.#ackHandle.hasSource ? undefined : Caller.of(input.msg);
  }

  /** Throws if the message cannot be a request. */
  begin(client: RequestClient, end: MqEnd): void {
    const { flow, tracker } = this.#parts;
    const { msg, since } = this.#input;
    const request = requestOf(msg, this.#original, this.#settings);
    if (this.#ackHandle.hasSource && !flow.plan.graph.commitsAfter(this.#node.wires.flat(), callersOf(msg))) {
      this.#service = {
        isService: true,
        get stalled() {
          return client.health.state === 'waiting';
        },
      };
      this.#ackHandle.queuedIn(this.#service);
    }
    client.send({
      ...request,
      deadline: since + this.#settings.timeout * 1000,
      isWanted: () => !tracker.isWithdrawn(msg) && this.#caller?.state !== 'gone',
      onResult: (result) => this.#finish(result, end),
    });
  }

  /** For a request that MQ does not have when its node closes. */
  handOver(): void {
    const { msg, since } = this.#input;
    if (this.#ackHandle.hasSource) return this.#ackHandle.interrupt();
    this.#afterDeploy((successor) => {
      if (!successor) return this.#report(STOPPED, undefined);
      arrivals.set(msg, since);
      // A duplicate node can follow a message that has no source.
      this.#ackHandle.sentTo(successor.id);
      this.#ackHandle.left(successor.id, msg);
      successor.receive(msg);
    });
  }

  fail(fault: Fault): void {
    if (this.#ackHandle.hasSource) {
      this.#input.done(fault);
      if (fault instanceof NotSent) this.#postpone(fault);
      return;
    }
    this.#afterDeploy((successor) => this.#report(fault, successor));
  }

  /** For a message that has no source. */
  #report(fault: Fault, successor: Successor): void {
    const { msg, done } = this.#input;
    const [caller, status] = [this.#caller, httpStatusOf(fault)];
    if (successor !== this.#node) this.#ackHandle.failedAt(this.#node.id, msg, fault, false);
    if (!successor) {
      this.#node.error(fault);
      return caller?.answer(status ?? UNAVAILABLE, fault.code);
    }
    const report: Done = successor === this.#node ? done : (error) => successor.error(error, msg);
    if (!caller) return report(fault);
    this.#parts.answers.fail({ node: successor, msg, done: report, caller }, fault, () => undefined, status);
  }

  #finish(result: Result, end: MqEnd): void {
    const { msg } = this.#input;
    if (this.#service) this.#ackHandle.dequeuedFrom(this.#service);
    if (this.#parts.tracker.isWithdrawn(msg)) return;
    if (result === STOPPED) return this.handOver();
    if (result === 'unwanted') return this.fail(CALLER_GONE);
    if (result instanceof Fault) return this.fail(result);
    try {
      giveReply(msg, this.#original, result, { ...this.#settings, requests: end.requests });
    } catch (error) {
      return this.fail(unreadableReply(messageFaultOf(error)));
    }
    this.#sendOn();
  }

  #sendOn(): void {
    const { msg, done } = this.#input;
    if (this.#service) this.#ackHandle.commit();
    if (this.#ackHandle.hasSource) {
      this.#node.send(msg);
      return done();
    }
    this.#afterDeploy((successor) => {
      if (!successor) return this.#report(NODE_REMOVED, undefined);
      successor.send(msg);
      done();
    });
  }

  /** An outage says nothing of the message, so it uses no attempt. */
  #postpone(fault: Fault): void {
    const { id } = this.#node;
    const ackHandle = this.#ackHandle;
    const resend = (): void => {
      const node = this.#parts.red.nodes.getNode(id);
      if (!node) return ackHandle.interrupt();
      ackHandle.sentTo(id);
      node.receive(this.#input.msg);
    };
    ackHandle.postponeAt(id, fault, { afterMs: 0, resend });
  }

  /** During a deploy the nodes after this one may be closed, and Node-RED would drop what is sent to them. */
  #afterDeploy(action: (successor: Successor) => void): void {
    const { flow, answers, red } = this.#parts;
    const { id } = this.#node;
    if (flow.isDeploying) answers.whenStarted(id, action);
    else action(red.nodes.getNode(id));
  }
}
