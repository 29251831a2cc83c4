// The core nodes that call a service: http request and tcp request.
import { Fault } from '../../../lib/common/errors';
import { copyOf } from '../../../lib/duplicate/outlinks/template';
import { deliveryOf } from '../../../lib/engine/derived-delivery';
import type { FlowMessage } from '../../../lib/message/flow-message';
import { retryAfterOf, statusOf, withReasonOf } from '../../../lib/message/flow-outcome';
import type { OutputQueue } from '../../../lib/tracking/attempt';
import type { Registration } from '../../../lib/tracking/token-registry';
import { callersOf } from '../node-red-internals';
import type { SendEvent } from '../red';
import { Follower } from './follower';

/** A request under way counts as a commit under way, so a deploy or a stop waits for its answer. */
const SERVICE: OutputQueue = { stalled: false, isService: true };

const isPassing = (status: number): boolean => status === 408 || status === 429 || status >= 500;

/** Codes that start with `ERR_` are faults of the request itself, such as its URL, but for these. */
const isConnectionError = (code: unknown): code is string =>
  typeof code === 'string' &&
  /^(?!ERR_)[A-Z\d_]+$|^ERR_(TLS|SSL|SOCKET|READING_RESPONSE|GOT_REQUEST)\w*$/.test(code);

interface Request {
  registration: Registration;
  /** As it came, since the node overwrites it with the answer. */
  sent: FlowMessage;
  /** An answer replaces them. */
  headers: unknown;
  /** False if an out-node or a settle node follows, so that the flow judges the answer. */
  decides: boolean;
  state: 'open' | 'failed';
}

/**
 * Where no out-node or settle node follows an `http request`, its answer decides what becomes of the
 * message. With no answer the message always waits, and the error that the node sends on is not delivered.
 */
export class HttpRequestFollower extends Follower {
  override readonly refusesWithdrawn = true;
  readonly #requests = new WeakMap<FlowMessage, Request>();

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    const { flow, red } = this.parts;
    if (!registration?.ackHandle.hasSource) return;
    const decides = !flow.plan.graph.commitsAfter(this.node.wires.flat(), callersOf(msg));
    const { _msgid, _delivery, mapping, headers } = msg;
    const sent = { ...copyOf(msg, red.util.cloneMessage).msg, _msgid, _delivery, mapping };
    this.#requests.set(msg, { registration, sent, headers, decides, state: 'open' });
    if (decides) registration.ackHandle.queuedIn(SERVICE);
  }

  override onSend(events: SendEvent[]): undefined {
    const msg = events[0]?.msg;
    if (!msg || this.#conclude(msg)) return;
    // Later nodes may show a bad answer, but it must not decide anything, or be sent to another service.
    const token = this.parts.tokens.withdrawnToken();
    const answer = { ...msg, _msgid: token, _delivery: token };
    for (const event of events) event.msg = answer;
  }

  override onDone(msg: FlowMessage): void {
    this.#conclude(msg);
    super.onDone(msg);
  }

  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    const request = this.#requests.get(msg);
    if (request?.state === 'open') {
      request.state = 'failed';
      if (request.decides) request.registration.ackHandle.dequeuedFrom(SERVICE);
    }
    return super.onError(msg, error);
  }

  /** False if the message was not delivered. */
  #conclude(msg: FlowMessage): boolean {
    const request = this.#requests.get(msg);
    if (!request) return true;
    this.#requests.delete(msg);
    const { ackHandle } = request.registration;
    const { id } = this.node;
    const who = this.name;
    if (request.state === 'failed') {
      const code = msg.statusCode;
      if (isConnectionError(code))
        this.#postpone(request, 'SERVICE_UNREACHABLE', `${who} got no answer (${code})`, 0);
      return false;
    }
    if (!request.decides) return true;
    ackHandle.dequeuedFrom(SERVICE);
    const status = msg.headers === request.headers ? undefined : statusOf(msg);
    if (status !== undefined && status >= 200 && status < 300) {
      ackHandle.commit();
      return true;
    }
    const reason = status === undefined ? `${who} made no request` : `${who} got the status ${status}`;
    const cure = 'See what the service wants, or wire a settle node after that node, to decide in the flow.';
    const fault = new Fault('message', 'REFUSED_BY_SERVICE', reason, cure).disclosing(
      withReasonOf(msg, reason),
    );
    ackHandle.failedAt(id, msg, fault, false);
    if (status !== undefined && isPassing(status))
      this.#postpone(request, 'SERVICE_UNAVAILABLE', reason, retryAfterOf(msg));
    return false;
  }

  #postpone(
    { registration: { ackHandle }, sent }: Request,
    code: string,
    reason: string,
    afterMs: number,
  ): void {
    const { id } = this.node;
    const resend = (): void => {
      const node = this.parts.red.nodes.getNode(id);
      if (!node) return ackHandle.interrupt();
      ackHandle.sentTo(id);
      node.receive({ ...sent, redelivered: true });
    };
    const fault = new Fault('busy', code, reason, 'The message is sent again until the service takes it.');
    ackHandle.postponeAt(id, fault, { afterMs, resend });
  }
}

/** `tcp request` calls `done` once it has written, and sends the reply later, as the last message that it got. */
export class TcpRequestFollower extends Follower {
  override readonly refusesWithdrawn = true;
  /** The last request, until its reply has come or is overdue. */
  #unanswered: { token: string; ended: Promise<void>; end(): void } | undefined;

  /** The reply to a withdrawn request would be taken for the next one's, and each later reply would be one behind. */
  override whenFree(): Promise<void> | undefined {
    const request = this.#unanswered;
    return request && this.parts.tokens.isWithdrawn(request.token) ? request.ended : undefined;
  }

  override onReceive(_msg: FlowMessage, registration: Registration | undefined): void {
    const listensMs = this.#listensMs;
    const limitMs = registration && deliveryOf(registration)?.owner.policy.dropTimeoutMs;
    this.#unanswered?.end();
    if (!registration || limitMs === undefined || listensMs === undefined) return;
    let resolve: () => void;
    const ended = new Promise<void>((given) => (resolve = given));
    const end = (): void => {
      clearTimeout(timer);
      this.#unanswered = undefined;
      resolve();
    };
    const timer = setTimeout(end, limitMs + listensMs).unref();
    this.#unanswered = { token: registration.token, ended, end };
  }

  override onSend(events: SendEvent[]): Promise<void> | undefined {
    this.#unanswered?.end();
    return super.onSend(events);
  }

  override onDone(msg: FlowMessage): void {
    const registration = this.registrationOf(msg);
    const listensMs = this.#listensMs;
    if (registration && listensMs !== undefined) this.awaitSend(registration, listensMs);
    super.onDone(msg);
  }

  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    this.#unanswered?.end();
    return super.onError(msg, error);
  }

  /** How long it goes on reading once a reply has begun. Undefined if it reads none. */
  get #listensMs(): number | undefined {
    const { out, splitc } = this.parts.flow.plan.propertiesOf(this.node.id);
    const ms = out === 'time' ? Number(splitc) || 0 : 0;
    return out === 'immed' || ms < 0 ? undefined : ms;
  }
}
