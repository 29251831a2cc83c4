import { quote } from '../common/diagnostics';
import type { SavedNode } from '../config/graph';
import type { Plan } from '../config/plan';
import { planFlow } from '../config/planner';
import { readConnection } from '../config/schemas/connection';
import { SERVER_NODES } from '../config/schemas/node-types';
import { describeNode } from '../config/wiring';
import type { MqTarget } from '../connectors/mq/session';
import type { BacklogLimits } from '../connectors/mqtt/backlog-limits';
import type { Side } from '../rules/rule-types';
import { backlogCautions, type Caution, type MqttOffer } from './amlen-connection';
import { probeAmqp } from './amqp-connection';
import type { Configured, ConfiguredFlow, FindNode } from '../config/flow-scopes';
import { heartbeatNote } from './mq-connection';
import { isMessaging, needsByNode, protocolOf, type Need, type NodeNeeds } from './needs';
import { testAdminOfNode, testAmqpNode, testBrokerNode, testConnectionNode } from './node-tests';
import { probeMq, probeMqtt, probeNative, untried, type Prober, type ProbeResult } from './probes';
import { failure, type Cause, type TestResult } from './test-result';

export interface ServerCheck {
  id: string;
  side: Side;
  title: string;
  /** Undefined if it is missing or disabled. */
  node: Configured | undefined;
  results: TestResult[];
  /** Only from a server that was reached. */
  cautions?: Caution[];
  /** Including those that the probes revealed. */
  needs: Need[];
}

export interface FlowCheck {
  plan: Plan;
  nodes: NodeNeeds[];
  servers: ServerCheck[];
  probeOf: (need: Need) => ProbeResult;
}

const NO_CONNECTION = untried('Its connection failed.');

/** Probes needs and records the results, over one connection to a server for each protocol. */
class ProbeRunner {
  readonly probes = new Map<Need, ProbeResult>();
  /** By the id of a server. */
  readonly cautions = new Map<string, Caution[]>();
  readonly #find: FindNode;
  readonly #signal: AbortSignal;

  constructor(find: FindNode, signal: AbortSignal) {
    this.#find = find;
    this.#signal = signal;
  }

  async test(side: Side, node: Configured | undefined, needs: readonly Need[]): Promise<TestResult[]> {
    if (!node) {
      const reason = `the ${SERVER_NODES[side]} is missing or disabled`;
      return [failure('settings', { code: 'SERVER_MISSING', reason, cure: 'Enable it, or pick another.' })];
    }
    if (side === 'amlen') return this.#testBroker(node, needs);
    if (readConnection(node.saved).settings.driver === 'amqp') {
      const probeAll = (target: MqTarget): Promise<void> =>
        this.#probeAll(needs, (need) => probeAmqp(target, need, this.#signal));
      return [await testAmqpNode(node, this.#find, this.#signal, probeAll)];
    }
    const result = await testConnectionNode(node, this.#signal, (session) =>
      this.#probeAll(needs, (need) => probeMq(session, need)),
    );
    if (result.ok && needs.some(({ action }) => action === 'read')) {
      const text = heartbeatNote(readConnection(node.saved).settings);
      this.cautions.set(node.id, [{ state: 'note', text }]);
    }
    return [result];
  }

  async #testBroker(node: Configured, needs: readonly Need[]): Promise<TestResult[]> {
    const [find, signal] = [this.#find, this.#signal];
    const over = async (protocol: 'mqtt' | 'native'): Promise<TestResult | undefined> => {
      const own = needs.filter((need) => isMessaging(need) && protocolOf(need) === protocol);
      if (own.length === 0) return undefined;
      const inputs = own.flatMap((need) => (need.action === 'read' ? need.input : []));
      // Exactly once also publishes in a durable session.
      const durable =
        inputs.some((input) => input.kind === 'topic' && input.durable) ||
        own.some(({ action }) => action === 'qos2');
      const isWrittenTo = own.some(({ action }) => action === 'write');
      const onLimits = (limits: BacklogLimits): void =>
        void this.cautions.set(node.id, backlogCautions(limits, isWrittenTo));
      const offers: MqttOffer[] = [];
      const result = await testBrokerNode(node, find, {
        onMqtt: (offer) => void offers.push(offer),
        backlog: { durable, onLimits },
        signal,
        protocol,
        use: (session) => this.#probeAll(own, (need) => probeNative(session, need)),
      });
      const [offer] = offers;
      if (result.ok && offer) await this.#probeAll(own, (need) => probeMqtt(offer, need));
      return result;
    };
    const results = await Promise.all([over('mqtt'), over('native'), testAdminOfNode(node, find, signal)]);
    return results.filter((result) => result !== undefined);
  }

  async #probeAll(needs: readonly Need[], prober: Prober): Promise<void> {
    for (const need of needs) {
      const probe = await prober(need);
      this.probes.set(need, probe);
      if (probe.reveals) await this.#probeAll([probe.reveals], prober);
    }
  }
}

/** Connects to each server that the flow uses, and runs every probe that has no side effect. */
export async function checkFlow(
  flow: readonly SavedNode[],
  { configured, find }: ConfiguredFlow,
  signal: AbortSignal,
): Promise<FlowCheck> {
  const plan = planFlow(flow, { resolve: (id) => configured(id)?.saved });
  const known = needsByNode(plan);
  const all = known.flatMap(({ needs }) => needs);
  const runner = new ProbeRunner(find, signal);
  const probeOf = (need: Need): ProbeResult => runner.probes.get(need) ?? NO_CONNECTION;
  const withRevealed = (needs: Need[]): Need[] =>
    needs.flatMap((need) => [need, probeOf(need).reveals ?? []].flat());

  async function checkServer({ server: id, side }: Need['planned']): Promise<ServerCheck> {
    const needs = all.filter(({ planned }) => planned.server === id && planned.side === side);
    const found = find(id);
    const node = found?.type === SERVER_NODES[side] ? found : undefined;
    const results = await runner.test(side, node, needs);
    const saved = plan.graph.nodes.get(id);
    const title = saved ? describeNode(saved) : `${SERVER_NODES[side]} node ${quote(id)}`;
    const cautions = node && runner.cautions.get(id);
    return { id, side, title, node, results, cautions, needs: withRevealed(needs) };
  }

  const users = new Map(all.map(({ planned }) => [`${planned.side} ${planned.server}`, planned]));
  const servers = await Promise.all([...users.values()].map(checkServer));
  const nodes = known.map((node) => ({ ...node, needs: withRevealed(node.needs) }));
  return { plan, servers, probeOf, nodes };
}

export const failedFor = ({ servers }: FlowCheck, cause: Cause): boolean =>
  servers.some(({ results }) => results.some((one) => !one.ok && one.cause === cause));
