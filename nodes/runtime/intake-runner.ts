import { LimitWatch } from '../../lib/amlen/admin/limit-watch';
import { RUNNING, STARTING, type Condition } from '../../lib/delivery/condition';
import type { Policy } from '../../lib/delivery/consignment';
import { Fault } from '../../lib/delivery/fault';
import { Feed } from '../../lib/delivery/feed';
import type { OpenSource, Received } from '../../lib/delivery/source';
import { subscriptionOf, type Intake } from '../../lib/flow/intakes';
import { totalUpheaval, type Upheaval } from '../../lib/flow/upheaval';
import { toFlowMessage } from '../../lib/message/flow-message';
import { quote } from '../../lib/rules/problem';
import { usesMaxMessages } from '../../lib/rules/rule-types';
import type { Bridge } from './bridge';
import { FlowCourse } from './flow-course';
import { limitNote } from './limit-note';
import type { RedNode } from './red';
import type { Server } from './server';
import { oneLine, type StatusBoard } from './status-board';

function policyOf({ reader, rule, input }: Intake): Policy {
  const { deadLetter, maxAttempts } = (rule ?? reader).settings;
  return {
    deadLetter: deadLetter || reader.settings.deadLetter,
    maxAttempts,
    whenDropped: reader.settings.whenDropped,
    dropTimeoutMs: reader.settings.dropTimeout * 1000,
    whenUnmatched: input.kind === 'queue' ? 'undeliverable' : 'acknowledge',
  };
}

function maxMessagesOf({ rule }: Intake): number {
  return rule?.mapping && usesMaxMessages(rule.mapping.type) ? rule.settings.maxMessages : Infinity;
}

/** Equal for two intakes that one feed can serve, one after the other, without reconnecting. */
export function signatureOf(intake: Intake): string {
  return JSON.stringify([intake.rule?.node.id, intake.input, policyOf(intake), maxMessagesOf(intake)]);
}

function describeMessage({ message: { origin, headers } }: Received): string {
  return `message${headers.messageId ? ` ${quote(headers.messageId)}` : ''} from ${quote(origin?.name ?? '')}`;
}

export interface IntakeHost {
  bridge: Bridge;
  node: RedNode;
  board: StatusBoard;
}

/** Runs the feed of one intake, and tells its in-node and its rule how it fares. */
export class IntakeRunner {
  readonly #host: IntakeHost;
  readonly #course: FlowCourse;
  readonly #part: string;
  #intake: Intake;
  #feed: Feed | undefined;
  #limitWatch: LimitWatch | undefined;
  #condition: Condition = STARTING;

  constructor(host: IntakeHost, intake: Intake) {
    this.#host = host;
    this.#intake = intake;
    this.#course = new FlowCourse(host.bridge, host.node);
    this.#part = `${host.node.id} ${signatureOf(intake)}`;
  }

  prepare(upheaval: Upheaval): void {
    this.#feed?.recall(upheaval, this.#course.isChangedBy(upheaval));
  }

  /** Goes on under a new plan, in which the intake has the same signature. */
  follow(intake: Intake): void {
    this.#intake = intake;
    this.#course.follow(intake);
    this.#show(this.#condition);
    void this.#feed?.resume();
  }

  start(server: Server): void {
    if (this.#feed) return;
    const open = this.#withLimit(server.source(this.#intake.input), server);
    const subscription = subscriptionOf(this.#intake);
    let established = false;
    this.#feed = new Feed({
      policy: policyOf(this.#intake),
      maxMessages: maxMessagesOf(this.#intake),
      course: this.#course,
      open: async (context) => {
        if (subscription) return this.#host.bridge.subscriptions.open(subscription, open, context);
        const source = await open({ ...context, established });
        established = true;
        return source;
      },
      onCondition: (condition) => this.#show(condition),
      onTally: (tally, count) => (this.#ruleBoard ?? this.#host.board).count(tally, count),
      onDiscarded: (received, why, reported) => {
        if (!reported) this.#reportDiscard(received, why);
      },
      onDeadLettered: (received, why) => {
        this.#owner.warn(oneLine(`Dead-lettered a ${describeMessage(received)}: ${why.message}`));
      },
    });
  }

  async stop(): Promise<void> {
    const stopped = this.#feed?.stop(totalUpheaval(this.#host.bridge.plan.graph));
    this.#host.board.forget(this.#part);
    this.#ruleBoard?.forget(this.#part);
    await Promise.all([stopped, this.#limitWatch?.stop()]);
  }

  #withLimit(open: OpenSource, { admin }: Server): OpenSource {
    const { input, rule } = this.#intake;
    if (!admin || !rule || input.kind !== 'topic' || input.limit === undefined) return open;
    const limit = { clientId: input.session, filter: input.filter, maxMessages: input.limit };
    this.#limitWatch = new LimitWatch(admin, limit, (state) =>
      this.#ruleBoard?.note(this.#part, limitNote(rule.settings.name, state)),
    );
    return this.#limitWatch.guard(open);
  }

  get #ruleBoard(): StatusBoard | undefined {
    const { rule } = this.#intake;
    return rule && this.#host.bridge.ruleBoards.get(rule.node.id);
  }

  get #owner(): RedNode {
    const { rule } = this.#intake;
    return (rule && this.#host.bridge.red.nodes.getNode(rule.node.id)) ?? this.#host.node;
  }

  #show(condition: Condition): void {
    this.#condition = condition;
    const { rule } = this.#intake;
    if (!rule) {
      this.#host.board.report(this.#part, condition);
      return;
    }
    this.#ruleBoard?.report(this.#part, condition);
    // What is wrong with one rule's messages is that rule's news, not the in-node's.
    const concernsReader = condition.fault?.kind !== 'message';
    const shown = concernsReader ? condition : RUNNING;
    this.#host.board.report(this.#part, shown.fault ? { ...shown, rule: rule.settings.name } : shown, {
      quiet: true,
    });
  }

  #reportDiscard(received: Received, { reason, cure }: Fault): void {
    const msg = toFlowMessage({ message: received.message, form: 'auto', shownAt: Date.now() });
    const what = oneLine(`Discarded a non-persistent ${describeMessage(received)}: ${reason}`);
    this.#owner.error(new Fault('message', what, cure), msg);
  }
}
