import { Fault, messageFaultOf } from '../../lib/common/errors';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import type { Plan } from '../../lib/config/plan';
import { REQUEST_NODE } from '../../lib/config/schemas/node-types';
import { readRequestNode, type RequestSettings } from '../../lib/config/schemas/request';
import type { MqEnd } from '../../lib/connectors/mq/adapters';
import { RequestClient } from '../../lib/connectors/mq/request/client';
import { RUNNING } from '../../lib/engine/health';
import type { FlowMessage } from '../../lib/message/flow-message';
import { withoutGivenIds } from '../../lib/message/given-ids';
import { Caller } from '../runtime/caller';
import type { Deployer } from '../runtime/deployer';
import {
  gateInput,
  notInPlan,
  refuseInput,
  type DeployParticipant,
  type LastSends,
} from '../runtime/participant';
import type { Done, RedNode } from '../runtime/red';
import { roughSizeOf, SavedInputs, type SavingParts } from '../runtime/saved-inputs';
import { serverProblems, type Servers } from '../runtime/servers';
import { invalidity, type StatusReporter, type StatusReporters } from '../runtime/status';
import { Exchange, takeArrival, type ExchangeParts } from './exchange';
import { UnfinishedRequests } from './unfinished';

interface RequestParts extends ExchangeParts, SavingParts {
  lastSends: LastSends;
  servers: Servers;
  writerReporters: StatusReporters;
}

const DISCARDING =
  'A reply came for which no request waits, and was discarded; the status counts them. It came after the timeout, or lacks the id of its request.';

class RequestNode implements DeployParticipant {
  readonly #parts: RequestParts;
  readonly #node: RedNode;
  readonly #settings: RequestSettings;
  readonly #reporter: StatusReporter;
  readonly #saved: SavedInputs;
  readonly #openGate: () => void;
  #ready: { client: RequestClient; end: MqEnd } | undefined;
  #whyNot = new Fault('config', 'NOT_STARTED', 'it has not started', 'See its status.');
  #hasDiscarded = false;
  #isClosed = false;

  constructor(parts: RequestParts, node: RedNode, settings: RequestSettings) {
    this.#parts = parts;
    this.#node = node;
    this.#settings = settings;
    this.#reporter = parts.writerReporters.create(node);
    this.#reporter.about({ destination: settings.destination || undefined });
    this.#saved = new SavedInputs({
      parts,
      node,
      reporter: this.#reporter,
      recipient: () => ({
        id: node.id,
        kind: node.type,
        name: settings.name || settings.destination || node.id,
      }),
      isWorking: () => this.#ready !== undefined,
      take: (msg, done) => this.#take(msg, done),
    });
    this.#openGate = gateInput(node, (msg, done, arrivedAt) => this.#take(msg, done, arrivedAt));
  }

  prepare(deployDiff: DeployDiff): void {
    this.#saved.prepare(deployDiff);
  }

  apply(plan: Plan): void {
    const planned = plan.requests.get(this.#node.id);
    if (!planned) return notInPlan(this.#reporter);
    const server = this.#parts.servers.get(planned.server);
    const problems = [...planned.problems, ...serverProblems(planned, server)];
    const whyNot = invalidity(problems)?.fault;
    const end = whyNot ? undefined : server?.mq;
    this.#whyNot = whyNot ?? this.#whyNot;
    if (end !== this.#ready?.end) {
      const former = this.#ready?.client;
      this.#reporter.forget('client');
      this.#ready = end && { end, client: this.#connect(end) };
      // Last, since it gives this node the requests that it has not put.
      void former?.close();
    }
    if (this.#ready) this.#reporter.report('client', this.#ready.client.health);
    this.#reporter.describe(RUNNING, problems, server?.sandbox);
  }

  start(): void {
    this.#saved.start();
    this.#openGate();
  }

  /** Only a stop waits for replies. After a deploy they go on from the node that has this one's id. */
  async close(): Promise<void> {
    const { lastSends, unfinished } = this.#parts;
    this.#reporter.close();
    await lastSends.finished();
    this.#isClosed = true;
    await this.#saved.close(async () => {
      this.#openGate();
      const client = this.#ready?.client;
      const closed = client?.close();
      if (client?.waiting) this.#node.log(`Requests that still wait: ${client.waiting}.`);
      if (unfinished.isStopping) await unfinished.finish(this.#node.id);
      if (!client?.waiting) await closed;
    });
  }

  #connect(end: MqEnd): RequestClient {
    return new RequestClient(end, this.#settings, {
      onHealth: (health) => {
        if (this.#ready?.end === end) this.#reporter.report('client', health);
      },
      onDiscarded: (count) => {
        if (!this.#hasDiscarded) this.#node.warn(DISCARDING);
        this.#hasDiscarded = true;
        this.#reporter.count('discarded', count);
      },
    });
  }

  #take(msg: FlowMessage, done: Done, arrivedAt = Date.now()): void {
    const { tracker } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    const since = takeArrival(msg) ?? performance.now() - (Date.now() - arrivedAt);
    const { isTracked } = tracker.ackHandleOf(msg);
    const canSave = !isTracked && !Caller.of(msg);
    if (canSave && this.#saved.defer(withoutGivenIds(msg), done, roughSizeOf)) return;
    if (!this.#ready && !this.#isClosed) {
      if (canSave) return this.#saved.spill(withoutGivenIds(msg), done, this.#whyNot);
      if (isTracked) return refuseInput(tracker, this.#node, this.#whyNot, msg, done);
    }
    const host = { parts: this.#parts, node: this.#node, settings: this.#settings, saved: this.#saved };
    const exchange = new Exchange(host, { msg, done, since });
    if (this.#isClosed) return exchange.handOver();
    if (!this.#ready) {
      const { reason, cure } = this.#whyNot;
      return exchange.fail(new Fault('config', 'NODE_INVALID', `Not sent: ${reason}`, cure));
    }
    try {
      exchange.begin(this.#ready.client, this.#ready.end);
    } catch (error) {
      exchange.fail(messageFaultOf(error));
    }
  }
}

export function register(deployer: Deployer, shared: Omit<RequestParts, 'unfinished'>): void {
  const parts = { ...shared, unfinished: new UnfinishedRequests(shared.red) };
  deployer.define(
    REQUEST_NODE,
    (node, saved) => new RequestNode(parts, node, readRequestNode(saved).settings),
  );
}
