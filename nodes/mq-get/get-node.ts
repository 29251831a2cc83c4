import type { Plan } from '../../lib/config/plan';
import type { GetSettings } from '../../lib/config/schemas/mq-get';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import { demandSource } from '../../lib/connectors/mq/demand/demand-source';
import type { IdMatch } from '../../lib/connectors/mq/session';
import type { Received } from '../../lib/engine/source';
import type { FlowMessage } from '../../lib/message/flow-message';
import { InNode, type InNodeParts } from '../in-node/in-node';
import type { DeployParticipant } from '../runtime/participant';
import type { Done, RedNode } from '../runtime/red';
import { GetDispatcher, type Got } from './get-dispatcher';
import type { Trigger } from './trigger';
import { Triggers, type TriggerParts } from './triggers';

/** For each message that was got, and each trigger: the gets that led to it, by node id. */
const earlierGets = new WeakMap<object, ReadonlyMap<string, IdMatch> | undefined>();

/** `mq-get` in the mode `get`: an in-node that reads one message for each trigger. */
export class GetNode implements DeployParticipant {
  readonly #parts: TriggerParts;
  readonly #id: string;
  readonly #inNode: InNode;
  readonly #triggers: Triggers<Received>;
  readonly #got = new WeakMap<Received, Got>();

  constructor(parts: InNodeParts & TriggerParts, node: RedNode, settings: GetSettings) {
    this.#parts = parts;
    this.#id = node.id;
    this.#triggers = new Triggers(parts, node, settings, (trigger, received) =>
      this.#onFound(trigger, received),
    );
    this.#inNode = new InNode(parts, node, {
      dispatcher: () => new GetDispatcher(parts, node, this.#got),
      source: ({ mq }, input) => {
        if (!mq || input.kind !== 'queue') throw new TypeError('mq-get reads only MQ queues');
        return demandSource(mq, input, this.#triggers.demands);
      },
    });
  }

  receive(msg: FlowMessage, done: Done): void {
    const registration = this.#parts.tracker.registrationOf(msg);
    const earlier = registration && earlierGets.get(registration.entry.identity);
    const former = earlier?.get(this.#id);
    const trigger = this.#triggers.add(msg, done, former);
    if (!trigger) return;
    earlierGets.set(trigger, new Map(earlier).set(this.#id, trigger.ids));
    if (!former) return;
    // In a loop that empties a queue, each message would wait for the next, and none would be committed.
    registration?.ackHandle.left(this.#id, msg);
    delete msg._delivery;
    delete msg._msgid;
  }

  prepare(deployDiff: DeployDiff): void {
    this.#inNode.prepare(deployDiff);
  }

  apply(plan: Plan): Promise<void> {
    return this.#inNode.apply(plan);
  }

  start(): void {
    this.#inNode.start();
  }

  async close(): Promise<void> {
    await this.#inNode.close();
    this.#triggers.close();
  }

  #onFound(trigger: Trigger<Received>, received: Received): void {
    const got: Got = { trigger };
    this.#got.set(received, got);
    earlierGets.set(received, earlierGets.get(trigger));
    // The consumer does not take it as new if a lost connection has left the same message in a join.
    setImmediate(() => {
      if (!got.isTaken) trigger.ask();
    });
  }
}
