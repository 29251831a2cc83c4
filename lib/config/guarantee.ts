// Which guarantee each input has, and why.
import type { Explanation } from '../common/errors';
import { protocolFor, type Protocol } from './capabilities';
import { pathOf, writersAmong, type InputOwners, type InputPath } from './input-path';
import type { InputSpec } from './inputs';
import { isActive } from './origins';
import { missingStateQueue, mqEndsOf, NO_STATE_QUEUE, obstacleOn } from './path-obstacles';
import type { Plan, PlannedRule } from './plan';
import { checkIdempotencyKey, keyPropertyOf } from './schemas/idempotency-key';
import { describeNode, isRule } from './wiring';

type TransactedProtocol = Exclude<Protocol, 'amqp'>;

/** Any other is an obstacle, so no exactly-once path has it. */
function transacted(protocol: Protocol): TransactedProtocol {
  if (protocol === 'amqp') throw new Error('AMQP has no transactions');
  return protocol;
}

/** A server whose out-nodes commit together with the source. */
export interface PathDestination {
  /** The id of its configuration node. */
  server: string;
  protocol: TransactedProtocol;
  /** The ids of those out-nodes. Any other commits by itself. */
  writers: string[];
}

/** What an exactly-once input commits to. */
export interface ExactlyOncePath {
  source: TransactedProtocol;
  /** Several only for a rule that reads a broker, and has an output for each queue manager. */
  destinations: PathDestination[];
  /** The user asked for `exactly-once`, so a broker without QoS 2 is refused. */
  isRequired: boolean;
  /** Blank for none. */
  idempotencyKey: string;
}

export type Guarantee =
  { delivery: 'exactly-once'; path: ExactlyOncePath } | { delivery: 'at-least-once'; why: Explanation };

/** What follows from one input's wiring and servers. */
interface Analysis {
  path: InputPath;
  obstacle: Explanation | undefined;
  guarantee?: Guarantee;
}

const analyses = new WeakMap<Plan, Map<string, Analysis>>();

function analysisOf(plan: Plan, input: InputOwners): Analysis {
  const known = analyses.get(plan) ?? new Map<string, Analysis>();
  analyses.set(plan, known);
  const key = JSON.stringify([input.reader.node.id, input.rule?.node.id]);
  let analysis = known.get(key);
  if (!analysis) {
    const path = pathOf(plan, input);
    analysis = { path, obstacle: obstacleOn(plan, path) };
    known.set(key, analysis);
  }
  return analysis;
}

const atLeastOnce = (why: Explanation): Guarantee => ({ delivery: 'at-least-once', why });

/** A key drops messages before any rule has seen them, so later rules give one only if they all agree. */
function keyOfLaterRules(plan: Plan, { reader, rule, laterRules }: InputPath): string {
  const [key = '', ...others] = laterRules.map(({ settings }) => keyPropertyOf(settings.idempotencyKey));
  if (rule || key === '' || checkIdempotencyKey(key) || others.some((other) => other !== key)) return '';
  const beforeRules = plan.graph.downstream(reader.node.wires.flat(), (node) => !isRule(node));
  return writersAmong(plan, beforeRules).length > 0 ? '' : key;
}

/** `assumed` is a later rule that counts although it is not in service. */
function decide(plan: Plan, { path, obstacle }: Analysis, assumed?: PlannedRule): Guarantee {
  const own = path.rule ? [path.rule, path.reader] : [path.reader];
  const later = path.laterRules.filter((rule) => rule === assumed || isActive(plan, rule.node));
  const demanding = later.find(({ settings }) => settings.delivery === 'exactly-once');
  const chooser =
    own.find(({ settings }) => settings.delivery !== 'auto') ??
    demanding ??
    later.find(({ settings }) => settings.delivery !== 'auto');
  if (chooser?.settings.delivery === 'at-least-once') {
    const reason = `${describeNode(chooser.node)} is set to at least once`;
    return atLeastOnce({ code: 'AT_LEAST_ONCE_CHOSEN', reason, cure: 'Set its Delivery to automatic.' });
  }
  const why = obstacle ?? missingStateQueue(plan, path);
  if (why) return atLeastOnce(why);
  const key = own.map(({ settings }) => settings.idempotencyKey).find(Boolean);
  return {
    delivery: 'exactly-once',
    path: {
      source: transacted(protocolFor(path.sourceKind, path.reader)),
      destinations: path.targets.map(({ server, protocol, writers }) => ({
        server,
        protocol: transacted(protocol),
        writers: writers.map(({ node }) => node.id),
      })),
      isRequired: chooser !== undefined,
      idempotencyKey: key ? keyPropertyOf(key) : keyOfLaterRules(plan, path),
    },
  };
}

export function guaranteeOf(plan: Plan, input: Pick<InputSpec, 'reader' | 'rule'>): Guarantee {
  const analysis = analysisOf(plan, input);
  return (analysis.guarantee ??= decide(plan, analysis));
}

/** The inputs whose messages pass a rule or an in-node. Those that do not run count only if no other does. */
function inputsAt(plan: Plan, id: string): InputOwners[] {
  const rule = plan.rules.get(id);
  const inputs = (rule ? plan.graph.upstream(id).map((node) => node.id) : [id])
    .flatMap((other) => plan.readers.get(other) ?? [])
    .flatMap((reader): InputOwners[] =>
      reader.settings.kind === 'rules'
        ? [...plan.rules.values()].flatMap((one) =>
            one.readers.includes(reader) ? { reader, rule: one } : [],
          )
        : [{ reader }],
    )
    .filter(
      (input) => !rule || input.rule === rule || analysisOf(plan, input).path.laterRules.includes(rule),
    );
  const running = inputs.filter(
    (input) =>
      (!rule || !input.reader.node.disabled) &&
      (!input.rule || input.rule === rule || isActive(plan, input.rule.node)),
  );
  return running.length > 0 ? running : inputs;
}

/** The guarantee of each input whose messages pass a rule or an in-node, or would if it ran. */
export function guaranteesAt(plan: Plan, id: string): (InputOwners & { guarantee: Guarantee })[] {
  const rule = plan.rules.get(id);
  const isAssumed = rule && !isActive(plan, rule.node);
  return inputsAt(plan, id).map((input) => ({
    ...input,
    guarantee: isAssumed ? decide(plan, analysisOf(plan, input), rule) : guaranteeOf(plan, input),
  }));
}

function withoutInput({ graph, readers }: Plan, id: string): Explanation {
  const node = graph.nodes.get(id);
  const name = node ? describeNode(node) : 'it';
  if (readers.has(id)) {
    const cure = 'Wire it to a mapping-rule, or give it a source of its own.';
    return { code: 'NO_RULE_WIRED', reason: `${name} reads for no rule`, cure };
  }
  const cure = 'Wire it from an amlen-in or an mq-in. No other node has a source that can share in a commit.';
  return { code: 'NO_IN_NODE', reason: `no in-node feeds ${name}`, cure };
}

/**
 * The guarantee of a rule or an in-node: the weakest of its inputs. For one that does not run, it is the
 * guarantee that it would have.
 */
export function guaranteeOfNode(plan: Plan, id: string): Guarantee {
  const all = guaranteesAt(plan, id).map(({ guarantee }) => guarantee);
  const lesser = all.filter((guarantee) => guarantee.delivery === 'at-least-once');
  const weakest = lesser.find(({ why }) => why.code !== NO_STATE_QUEUE) ?? lesser[0] ?? all[0];
  return weakest ?? atLeastOnce(withoutInput(plan, id));
}

/**
 * The ids of the connections on which a rule or an in-node needs a state queue, whether they have one yet
 * or not. An input that would still be at least once needs none.
 */
export function stateConnectionsOf(plan: Plan, id: string): string[] {
  const ends = guaranteesAt(plan, id)
    .filter(({ guarantee }) => guarantee.delivery === 'exactly-once' || guarantee.why.code === NO_STATE_QUEUE)
    .flatMap((input) => mqEndsOf(analysisOf(plan, input).path));
  return [...new Set(ends.map(({ server }) => server))].filter((server) => plan.graph.nodes.has(server));
}
