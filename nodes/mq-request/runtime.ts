import { Fault, messageFaultOf } from '../../lib/common/errors';
import type { Plan } from '../../lib/config/plan';
import { REQUEST_NODE } from '../../lib/config/schemas/node-types';
import { readRequestNode, type RequestSettings } from '../../lib/config/schemas/request';
import type { MqEnd } from '../../lib/connectors/mq/adapters';
import { RequestClient } from '../../lib/connectors/mq/request/client';
import { STOPPED } from '../../lib/connectors/mq/request/faults';
import { RUNNING } from '../../lib/engine/health';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Deployer } from '../runtime/deployer';
import { gateInput, notInPlan, refuseInput, type DeployParticipant } from '../runtime/participant';
import type { Done, RedNode } from '../runtime/red';
import { serverProblems, type Servers } from '../runtime/servers';
import { invalidity, type StatusReporter, type StatusReporters } from '../runtime/status';
import { Exchange, takeArrival, type ExchangeParts } from './exchange';

interface RequestParts extends ExchangeParts {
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
    this.#openGate = gateInput(node, (msg, done, arrivedAt) => this.#take(msg, done, arrivedAt));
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
    this.#openGate();
  }

  /** A deploy does not wait for replies. They go on from the node that has this one's id afterwards. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#reporter.close();
    this.#openGate();
    const client = this.#ready?.client;
    if (!client) return;
    const { waiting } = client;
    const text = `Requests that still wait: ${waiting}. They go on after a deploy, but not after a stop.`;
    if (waiting > 0) this.#node.log(text);
    const closed = client.close();
    if (client.waiting === 0) await closed;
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
    const { flow, tracker } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    const since = takeArrival(msg) ?? performance.now() - (Date.now() - arrivedAt);
    const exchange = new Exchange(this.#parts, this.#node, this.#settings, { msg, done, since });
    if (this.#isClosed) return flow.isDeploying ? exchange.handOver() : exchange.fail(STOPPED);
    if (!this.#ready) {
      if (tracker.ackHandleOf(msg).isTracked)
        return refuseInput(tracker, this.#node, this.#whyNot, msg, done);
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

export function register(deployer: Deployer, parts: RequestParts): void {
  deployer.define(
    REQUEST_NODE,
    (node, saved) => new RequestNode(parts, node, readRequestNode(saved).settings),
  );
}
