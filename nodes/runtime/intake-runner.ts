import { LimitWatch } from '../../lib/amlen/admin/limit-watch';
import { oneLine } from '../../lib/basics/words';
import { RUNNING, STARTING, type Condition } from '../../lib/delivery/condition';
import type { Policy } from '../../lib/delivery/consignment';
import { Fault } from '../../lib/delivery/fault';
import { Feed } from '../../lib/delivery/feed';
import type { OpenSource, Received } from '../../lib/delivery/source';
import { subscriptionOf, type Intake } from '../../lib/flow/intakes';
import { totalUpheaval, type Upheaval } from '../../lib/flow/upheaval';
import { Original, toFlowMessage } from '../../lib/message/flow-message';
import { quote } from '../../lib/rules/problem';
import { usesMaxMessages } from '../../lib/rules/rule-types';
import type { Bridge } from './bridge';
import { nonDurableNote } from './durability-note';
import { FlowCourse } from './flow-course';
import { limitNote } from './limit-note';
import type { RedNode } from './red';
import type { Server } from './server';
import type { StatusBoard } from './status-board';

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

export function describeMessage({ message: { origin, headers } }: Received): string {
  return `message${headers.messageId ? ` ${quote(headers.messageId)}` : ''} from ${quote(origin?.name ?? '')}`;
}

const PAUSED: Condition = { state: 'paused' };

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
  #backlog: number | undefined;
  #condition: Condition = STARTING;
  #fellBack = false;

  constructor(host: IntakeHost, intake: Intake) {
    this.#host = host;
    this.#intake = intake;
    this.#course = new FlowCourse(host.bridge, host.node);
    this.#part = `${host.node.id} ${signatureOf(intake)}`;
    host.bridge.monitor.runners.add(this);
  }

  /** The id of its rule, or of its in-node if that reads for itself. */
  get ownerId(): string {
    const { rule, reader } = this.#intake;
    return (rule ?? reader).node.id;
  }

  get intake(): Intake {
    return this.#intake;
  }

  get feed(): Feed | undefined {
    return this.#feed;
  }

  /** The messages that wait at its source, where that is known. */
  get backlog(): number | undefined {
    return this.#backlog;
  }

  /** Pauses or resumes, as the operator last said. */
  heedPause(): void {
    const isPaused = this.#host.bridge.monitor.pauses.has(this.ownerId);
    this.#feed?.setPaused(isPaused);
    if (isPaused) this.#ownerBoard.report(`${this.#part} pause`, PAUSED);
    else this.#ownerBoard.forget(`${this.#part} pause`);
  }

  prepare(upheaval: Upheaval): void {
    this.#feed?.recall(upheaval, this.#course.isChangedBy(upheaval));
  }

  /** Goes on under a new plan, in which the intake has the same signature. */
  follow(intake: Intake): void {
    this.#intake = intake;
    this.#course.follow(intake);
    this.#show(this.#condition);
    this.#showDurability();
    this.heedPause();
    void this.#feed?.resume();
  }

  start(server: Server): void {
    if (this.#feed) return;
    const open = this.#remembering(this.#withLimit(server.source(this.#intake.input), server));
    const subscription = subscriptionOf(this.#intake);
    const meter = this.#host.bridge.monitor.meter(this.ownerId, 'source', this.#intake.reader.server);
    this.#feed = new Feed({
      meter,
      policy: policyOf(this.#intake),
      maxMessages: maxMessagesOf(this.#intake),
      course: this.#course,
      open: (context) =>
        subscription
          ? this.#host.bridge.subscriptions.open(subscription, open, context)
          : open({ ...context, established: false }),
      onCondition: (condition) => this.#show(condition),
      onTally: (tally, count) => {
        meter.tallies[tally] += count;
        this.#ownerBoard.count(tally, count);
      },
      onDiscarded: (received, why, reported) => {
        if (!reported) this.#reportDiscard(received, why);
      },
      onDeadLettered: (received, why) => {
        this.#owner.warn(oneLine(`Dead-lettered a ${describeMessage(received)}: ${why.message}`));
      },
    });
    this.heedPause();
  }

  async stop(): Promise<void> {
    const stopped = this.#feed?.stop(totalUpheaval(this.#host.bridge.plan.graph));
    this.#host.board.forget(this.#part);
    this.#ruleBoard?.forget(this.#part);
    for (const part of ['pause', 'durability']) this.#ownerBoard.forget(`${this.#part} ${part}`);
    this.#host.bridge.monitor.runners.delete(this);
    await Promise.all([stopped, this.#limitWatch?.stop()]);
  }

  /** The book knows only of durable subscriptions, and any other would forward retained messages at each reconnect. */
  #remembering(open: OpenSource): OpenSource {
    let wasOpen = false;
    return async (context) => {
      const source = await open({ ...context, established: context.established || wasOpen });
      wasOpen = true;
      this.#fellBack = source.fellBack === true;
      this.#showDurability();
      return source;
    };
  }

  #showDurability(): void {
    const part = `${this.#part} durability`;
    if (this.#fellBack) this.#ownerBoard.note(part, nonDurableNote(this.#intake));
    else this.#ownerBoard.forget(part);
  }

  #withLimit(open: OpenSource, { admin }: Server): OpenSource {
    const { input, rule } = this.#intake;
    if (!admin || !rule || input.kind !== 'topic' || input.limit === undefined) return open;
    const limit = { clientId: input.session, filter: input.filter, maxMessages: input.limit };
    this.#limitWatch = new LimitWatch(admin, limit, (state) => {
      this.#backlog = state.backlog;
      this.#ruleBoard?.note(this.#part, limitNote(rule.settings.name, state));
    });
    return this.#limitWatch.guard(open);
  }

  get #ruleBoard(): StatusBoard | undefined {
    const { rule } = this.#intake;
    return rule && this.#host.bridge.ruleBoards.get(rule.node.id);
  }

  get #ownerBoard(): StatusBoard {
    return this.#ruleBoard ?? this.#host.board;
  }

  get #owner(): RedNode {
    const { rule } = this.#intake;
    return (rule && this.#host.bridge.red.nodes.getNode(rule.node.id)) ?? this.#host.node;
  }

  #show(condition: Condition): void {
    this.#condition = condition;
    const { rule, reader } = this.#intake;
    if (!rule) {
      this.#host.board.report(this.#part, condition);
      return;
    }
    this.#ruleBoard?.report(this.#part, { ...condition, server: reader.server });
    // What is wrong with one rule's messages is that rule's news, not the in-node's.
    const concernsReader = condition.fault?.kind !== 'message';
    const shown = concernsReader ? condition : RUNNING;
    this.#host.board.report(this.#part, shown.fault ? { ...shown, rule: rule.settings.name } : shown, {
      quiet: true,
    });
  }

  #reportDiscard(received: Received, { reason, cure }: Fault): void {
    const msg = toFlowMessage(new Original(received.message, 'auto', Date.now()));
    const what = oneLine(`Discarded a non-persistent ${describeMessage(received)}: ${reason}`);
    this.#owner.error(new Fault('message', what, cure), msg);
  }
}
