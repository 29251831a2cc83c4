import type { Attempt } from '../../lib/delivery/attempt';
import { Fault, textOf } from '../../lib/delivery/fault';
import { Ledger, type Ticket } from '../../lib/delivery/ledger';
import { planFlow, type Plan } from '../../lib/flow/plan';
import { describeNode } from '../../lib/flow/wiring';
import { toFlowMessage, type FlowMessage, type Original } from '../../lib/message/flow-message';
import { isRecord } from '../../lib/message/plain-values';
import { decline } from './decline';
import { callsDone, watchErrors } from './node-internals';
import type { CompleteEvent, ReceiveEvent, Red, RedNode, SendEvent } from './red';

const HOOK_LABEL = 'amlenMq';
const SHOWN_ERROR_CHARACTERS = 200;

/** Follows the copies of each message through the flow, with hooks that leave at once for any other message. */
export class Tracker {
  /** The flow that is running. */
  plan: Plan = planFlow([]);

  readonly #red: Red;
  readonly #ledger = new Ledger();

  constructor(red: Red) {
    this.#red = red;
    // Hooks outlive the package when it is loaded again, and a repeated label throws.
    red.hooks.remove(`*.${HOOK_LABEL}`);
    red.hooks.add(`preRoute.${HOOK_LABEL}`, (event) => this.#preRoute(event));
    red.hooks.add(`preDeliver.${HOOK_LABEL}`, ({ msg, destination }) =>
      this.attemptOf(msg)?.sentTo(destination.id),
    );
    red.hooks.add(`onReceive.${HOOK_LABEL}`, (event) => this.#onReceive(event));
    red.hooks.add(`postReceive.${HOOK_LABEL}`, (event) => this.#postReceive(event));
    red.hooks.add(`onComplete.${HOOK_LABEL}`, (event) => this.#onComplete(event));
  }

  /** The first copy of an attempt. */
  begin(attempt: Attempt, original: Original): FlowMessage {
    const msg = toFlowMessage(original);
    const token = this.#red.util.generateId();
    msg._msgid = msg._delivery = token;
    this.#ledger.open(token, attempt, original);
    return msg;
  }

  end(attempt: Attempt, withdrawn: boolean): void {
    this.#ledger.close(attempt, withdrawn);
  }

  ticketOf(msg: FlowMessage): Ticket | undefined {
    return this.#ledger.find(msg._delivery) ?? this.#ledger.find(msg._msgid);
  }

  /** The attempt that waits for this copy, if any does. */
  attemptOf(msg: FlowMessage): Attempt | undefined {
    const ticket = this.ticketOf(msg);
    return ticket && ticket.role !== 'aside' ? ticket.entry.attempt : undefined;
  }

  /** True for a copy of a message that has been, or will be, sent again. */
  isWithdrawn(msg: FlowMessage): boolean {
    return !this.ticketOf(msg) && this.#ledger.isWithdrawn(msg._delivery ?? msg._msgid);
  }

  describeNode(id: string): string {
    const node = this.plan.graph.nodes.get(id);
    return node ? describeNode(node) : 'its in-node';
  }

  /** Accounts for a copy that is bound for a disabled node, which Node-RED would drop without a word. */
  checkDestination(msg: FlowMessage, id: string): void {
    const { graph, rules } = this.plan;
    if (!graph.nodes.get(id)?.disabled) return;
    const rule = rules.get(id);
    if (rule) {
      decline(rule, msg, this.ticketOf(msg));
    } else if (graph.leadsToCommit(id)) {
      this.attemptOf(msg)?.parkAt(
        id,
        new Fault('busy', `${this.describeNode(id)} is disabled`, 'Enable it, and deploy.'),
      );
    }
  }

  #preRoute({ msg, source, destination }: SendEvent): void {
    const ticket = this.ticketOf(msg);
    if (!ticket) return;
    if (!this.#ledger.find(msg._delivery)) {
      // The node made a new object, and Node-RED carried over only its id.
      const given = ticket.entry.given.get(source.id);
      msg._delivery = (given?.ticket ?? ticket).token;
      if (given?.mapping !== undefined) msg.mapping ??= given.mapping;
    }
    this.checkDestination(msg, destination.id);
  }

  #onReceive({ msg, destination: { node } }: ReceiveEvent): void {
    let ticket = this.ticketOf(msg);
    if (!ticket) return;
    if (node.type === 'complete') {
      ticket = this.#ledger.branch(ticket, 'aside');
    } else if (node.type === 'catch' && ticket.role !== 'aside') {
      const { source } = msg.error as { source: { id: string } };
      ticket = this.#ledger.branch(ticket, 'caught', [...ticket.failedAt, source.id]);
    }
    msg._delivery = ticket.token;
    if (typeof msg._msgid === 'string') this.#ledger.alias(msg._msgid, ticket);
    ticket.entry.given.set(node.id, { ticket, mapping: msg.mapping });
    if (ticket.role === 'aside') return;
    watchErrors(node, this.#onError);
    ticket.entry.attempt.arrivedAt(node.id, msg);
  }

  #postReceive({ msg, destination: { node } }: ReceiveEvent): void {
    if (!callsDone(node)) this.attemptOf(msg)?.left(node.id, msg);
  }

  #onComplete({ msg, node, error }: CompleteEvent): void {
    // An error goes on to `node.error`, and is counted there.
    if (!error) this.attemptOf(msg)?.left(node.id, msg);
  }

  readonly #onError = (node: RedNode, error: unknown, msg: unknown): void => {
    if (!isRecord(msg)) return;
    const attempt = this.attemptOf(msg);
    if (!attempt) return;
    if (error instanceof Fault) {
      attempt.failedAt(node.id, msg, error, true);
      return;
    }
    const reason = `${this.describeNode(node.id)} failed a message: ${textOf(error).slice(0, SHOWN_ERROR_CHARACTERS)}`;
    const cure = 'Correct that node, or handle the error in a catch flow that ends in a settle node.';
    attempt.failedAt(node.id, msg, new Fault('message', reason, cure), false);
  };
}
