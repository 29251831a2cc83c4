import { isError } from '../../lib/common/diagnostics';
import { messageFaultOf } from '../../lib/common/errors';
import { inputSpecOf } from '../../lib/config/inputs';
import type { Plan } from '../../lib/config/plan';
import type { GetSettings } from '../../lib/config/schemas/mq-get';
import { serveLookups, type Found } from '../../lib/connectors/mq/demand/lookups';
import { RUNNING, STARTING, type Health } from '../../lib/engine/health';
import { unconvertedError } from '../../lib/message/body';
import { Original, toFlowMessage, type FlowMessage } from '../../lib/message/flow-message';
import { notInPlan, type DeployParticipant } from '../runtime/participant';
import type { Done, RedNode } from '../runtime/red';
import { serverProblems, type Servers } from '../runtime/servers';
import type { StatusReporter } from '../runtime/status';
import { replaceMessage } from './output';
import type { Trigger } from './trigger';
import { Triggers, type TriggerParts } from './triggers';

const PART = 'connection';

/** `mq-get` in the modes `browse` and `depth`. It takes nothing, so its trigger itself goes on. */
export class LookupNode implements DeployParticipant {
  readonly #servers: Servers;
  readonly #id: string;
  readonly #settings: GetSettings;
  readonly #reporter: StatusReporter;
  readonly #triggers: Triggers<Found>;
  readonly #closed = new AbortController();
  #serve: (() => Promise<void>) | undefined;
  #serving: Promise<void> | undefined;

  constructor(parts: TriggerParts & { servers: Servers }, node: RedNode, settings: GetSettings) {
    this.#servers = parts.servers;
    this.#id = node.id;
    this.#settings = settings;
    this.#reporter = parts.readerReporters.create(node);
    this.#triggers = new Triggers(parts, node, settings, (trigger, found) => this.#onFound(trigger, found));
  }

  receive(msg: FlowMessage, done: Done): void {
    this.#triggers.add(msg, done);
  }

  apply(plan: Plan): void {
    const planned = plan.lookups.get(this.#id);
    if (!planned) return notInPlan(this.#reporter);
    const server = this.#servers.get(planned.server);
    const problems = [...planned.problems, ...serverProblems(planned, server)];
    const { input } = inputSpecOf(planned);
    const { mode } = planned.settings;
    const end = problems.some(isError) ? undefined : server?.mq;
    if (end && !this.#serve && input.kind === 'queue' && mode !== 'get') {
      const onHealth = (health: Health): void => this.#reporter.report(PART, health);
      const { demands } = this.#triggers;
      this.#serve = () => serveLookups({ end, input, mode, demands, signal: this.#closed.signal, onHealth });
      onHealth(STARTING);
    }
    this.#reporter.describe(RUNNING, problems, server?.sandbox);
  }

  start(): void {
    this.#serving ??= this.#serve?.();
  }

  async close(): Promise<void> {
    this.#reporter.close();
    this.#closed.abort();
    this.#triggers.close();
    await this.#serving;
  }

  #onFound(trigger: Trigger<Found>, found: Found): void {
    try {
      this.#fill(trigger.msg, found);
    } catch (error) {
      return trigger.giveUp(messageFaultOf(error));
    }
    trigger.passOn(0);
  }

  #fill(msg: FlowMessage, found: Found): void {
    if (typeof found === 'number') {
      Object.assign(msg, { payload: found, trigger: { payload: msg.payload } });
      return;
    }
    const { message, unreadable } = found;
    if (unreadable) throw unreadable;
    const original = new Original(message, this.#settings.payloadAs, Date.now());
    if (message.mqBody?.unconverted && original.form !== 'buffer') throw unconvertedError(message.mqBody);
    replaceMessage(msg, toFlowMessage(original), original);
  }
}
