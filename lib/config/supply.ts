// Works out the most messages that can wait at a node before the windows that feed it are full.
import { isRecord } from '../common/records';
import { ENDS_GROUP } from './function-code/one-to-one';
import { readCode } from './function-code/reading';
import { isConduit, type FlowNode } from './graph';
import { isActive, isDynamicCall, type Origin } from './origins';
import type { Plan } from './plan';
import { copiesInFlightOf, type OutLink } from './schemas/duplicate';
import type { Saved } from './schemas/fields';
import { isRule } from './wiring';

/** A limit of a duplicate node: on its primaries, or with `link` on the copies of an outlink. */
export interface DuplicateLimit {
  node: FlowNode;
  link?: OutLink;
  window: number;
}

export type Limit = Origin | DuplicateLimit;

export interface Supply {
  origins: Origin[];
  limits: DuplicateLimit[];
  /** The most messages, if each limit had this size. */
  most: (sizeOf: (limit: Limit) => number) => number;
  /** The `msg.parts.count` that a batch node has given each of them. */
  sequence?: number;
}

/** Longer rows of nodes are not judged, which bounds the recursion. */
const MAX_DEPTH = 200;

/** Core nodes that send at most one message for each on an output, and add no property that a user names. */
const ONE_TO_ONE = new Set([
  'switch',
  'json',
  'xml',
  'yaml',
  'range',
  'delay',
  'rbe',
  'sort',
  'file',
  'http request',
]);

/** False for a property that is `complete` or `parts`, or is worked out at run time. */
function isHarmlessProperty(path: unknown): boolean {
  const [, name] = /^(?:msg\.)?(\w+)/.exec(typeof path === 'string' ? path : '') ?? [];
  return name !== undefined && name !== 'msg' && !ENDS_GROUP.test(name);
}

function isHarmlessChange(rule: unknown): boolean {
  if (!isRecord(rule)) return false;
  const [path, scope] = rule.t === 'move' ? [rule.to, rule.tot] : [rule.p, rule.pt];
  return rule.t === 'delete' || scope === 'flow' || scope === 'global' || isHarmlessProperty(path);
}

function passesOneToOne(node: FlowNode): boolean {
  const { rules, field, func, initialize } = node.saved;
  switch (node.type) {
    case 'change':
      return Array.isArray(rules) && rules.every(isHarmlessChange);
    case 'template':
      return isHarmlessProperty(field ?? 'payload');
    case 'function':
      return readCode(func).isOneToOne && !(typeof initialize === 'string' && /\bsend\b/.test(initialize));
    default:
      return isConduit(node) || isRule(node) || ONE_TO_ONE.has(node.type);
  }
}

/** As Node-RED reads it. NaN for a variable that is not known. */
const numberOf = (value: unknown, fallback: number): number => (value ? Number(value) : fallback);

/** How many messages a join or a batch must have before it sends any. Undefined if that is not certain. */
export function countOf(type: string, saved: Saved, { sequence }: Supply): number | undefined {
  const count = numberOf(saved.count, type === 'batch' ? 1 : 0);
  if (!Number.isInteger(count) || count < 1) return undefined;
  if (type === 'batch') {
    const overlap = numberOf(saved.overlap, 0);
    const mayEndEarly = saved.honourParts && sequence !== undefined;
    const byCount = !saved.mode || saved.mode === 'count';
    return byCount && overlap >= 0 && overlap < count && !mayEndEarly ? count : undefined;
  }
  // A merged object counts its keys, and one message can bring many.
  const countsMessages =
    !saved.build || ['array', 'string', 'buffer', 'object'].includes(saved.build as string);
  return saved.mode === 'custom' && numberOf(saved.timeout, 0) <= 0 && countsMessages ? count : undefined;
}

function scaled(input: Supply, scale: (messages: number) => number, sequence?: number): Supply {
  return { ...input, sequence, most: (sizeOf) => scale(input.most(sizeOf)) };
}

function afterJoin(saved: Saved, input: Supply): Supply | undefined {
  const isManual = !!saved.mode && saved.mode !== 'auto' && saved.mode !== 'reduce';
  const count = isManual ? countOf('join', saved, input) : input.sequence;
  // What it has reduced keeps the parts of the last message.
  const sequence = saved.mode === 'reduce' && input.sequence ? 1 : undefined;
  if (!isManual || !saved.accumulate || saved.accumulate === 'false')
    return scaled(input, (messages) => Math.floor(messages / (count ?? 1)), sequence);
  // Once it has its count, it sends again for every message.
  return count === undefined ? undefined : scaled(input, (messages) => Math.max(0, messages - count + 1));
}

function afterBatch(saved: Saved, input: Supply): Supply | undefined {
  const count = countOf('batch', saved, input);
  if (count === undefined) return undefined;
  const step = count - numberOf(saved.overlap, 0);
  const batchesOf = (messages: number): number => Math.max(0, Math.floor((messages - count) / step) + 1);
  return scaled(input, (messages) => batchesOf(messages) * count, count);
}

/** Undefined if one message can come by two of them. */
function merged(supplies: readonly (Supply | undefined)[]): Supply | undefined {
  if (!supplies.every((supply) => supply !== undefined)) return undefined;
  const fed = supplies.filter(({ origins }) => origins.length > 0);
  if (fed.length === 1) return fed[0];
  const origins = fed.flatMap((supply) => supply.origins);
  const sequences = new Set(fed.map(({ sequence }) => sequence));
  if (new Set(origins).size < origins.length || sequences.size > 1) return undefined;
  return {
    origins,
    limits: fed.flatMap(({ limits }) => limits),
    sequence: [...sequences][0],
    most: (sizeOf) => fed.reduce((sum, { most }) => sum + most(sizeOf), 0),
  };
}

const supplyOf = (origin: Origin): Supply => ({
  origins: [origin],
  limits: [],
  most: (sizeOf) => sizeOf(origin),
});

interface Wire {
  from: FlowNode;
  port: number;
}

/** Each supply is undefined where any node on the way can make more messages, or end a group early. */
export class Supplies {
  readonly #plan: Plan;
  readonly #origins: readonly Origin[];
  readonly #propertiesOf: (node: FlowNode) => Saved;
  readonly #wiresTo = new Map<string, Wire[]>();
  readonly #hasDynamicCall: boolean;
  readonly #known = new Map<string, Supply | undefined>();
  #depth = 0;

  constructor(plan: Plan, origins: readonly Origin[], propertiesOf: (node: FlowNode) => Saved) {
    this.#plan = plan;
    this.#origins = origins;
    this.#propertiesOf = propertiesOf;
    const active = [...plan.graph.nodes.values()].filter((node) => isActive(plan, node));
    this.#hasDynamicCall = active.some(isDynamicCall);
    for (const from of active) {
      from.wires.forEach((targets, port) => {
        for (const id of targets) this.#wiresTo.set(id, [...(this.#wiresTo.get(id) ?? []), { from, port }]);
      });
    }
  }

  /** `call` is the link call whose messages are meant, within the flow that it calls. */
  at(node: FlowNode, call?: FlowNode): Supply | undefined {
    const key = `${node.id} ${call?.id ?? ''}`;
    if (this.#known.has(key) || this.#depth >= MAX_DEPTH) return this.#known.get(key);
    // A loop can pass a message any number of times.
    this.#known.set(key, undefined);
    this.#depth++;
    const supply = this.#arriving(node, call);
    this.#depth--;
    this.#known.set(key, supply);
    return supply;
  }

  #arriving(node: FlowNode, call: FlowNode | undefined): Supply | undefined {
    const wires = this.#wiresTo.get(node.id) ?? [];
    if (call?.wires[1]?.includes(node.id)) {
      const isRepeated = wires.some(({ from }) => from.type !== 'link call');
      return isRepeated ? undefined : this.at(call);
    }
    if (node.type === 'link in' && this.#hasDynamicCall) return undefined;
    const direct = this.#origins.filter(({ first }) => first.includes(node.id));
    return merged([...direct.map(supplyOf), ...wires.map((wire) => this.#leaving(wire, call))]);
  }

  #leaving({ from, port }: Wire, call: FlowNode | undefined): Supply | undefined {
    // Its messages are counted at the nodes that they go to first.
    if (this.#plan.readers.has(from.id)) return port === 0 ? merged([]) : undefined;
    if (from.type === 'link call') return port === 0 ? this.#returning(from) : this.at(from, call);
    if (from.type === 'join' || from.type === 'batch') {
      // It gathers the messages of every caller.
      const input = this.at(from);
      return input && (from.type === 'join' ? afterJoin : afterBatch)(this.#propertiesOf(from), input);
    }
    if (this.#plan.duplicates.has(from.id)) return this.#afterDuplicate(from, port, this.at(from, call));
    const input = passesOneToOne(from) ? this.at(from, call) : undefined;
    // Such a switch makes new sequences, of any length.
    return from.type === 'switch' && from.saved.repair && input?.sequence ? undefined : input;
  }

  #returning(call: FlowNode): Supply | undefined {
    if (isDynamicCall(call)) return undefined;
    const { graph } = this.#plan;
    // The walk must not enter the flows that this one calls in turn.
    const ids = new Set(call.wires[1]);
    const returns: FlowNode[] = [];
    for (const id of ids) {
      const node = graph.nodes.get(id);
      if (!node || node.disabled) continue;
      if (node.type === 'link out' && node.saved.mode === 'return') returns.push(node);
      for (const next of node.type === 'link call' ? (node.wires[0] ?? []) : node.wires.flat()) ids.add(next);
    }
    return merged(returns.map((node) => this.at(node, call)));
  }

  #afterDuplicate(node: FlowNode, port: number, input: Supply | undefined): Supply | undefined {
    const planned = this.#plan.duplicates.get(node.id);
    const link = planned?.settings.outLinks[port];
    if (!input || !planned || !link) return undefined;
    const { capacity, rulesets } = planned.settings;
    const isUnknown = planned.problems.some(
      ({ code }) => code === 'VARIABLE_NOT_SET' || code === 'VALUE_INVALID',
    );
    // Its formatter can set any property.
    if (isUnknown || /\b(complete|parts)\b/.test(JSON.stringify(rulesets))) return undefined;

    const limit =
      port === 0 ? { node, window: capacity } : { node, link, window: copiesInFlightOf(link.capacity) };
    const most: Supply['most'] = (sizeOf) => {
      // Each rule's primaries have that capacity.
      if (port === 0) return Math.min(input.most(sizeOf), sizeOf(limit) * input.origins.length);
      return link.guaranteed ? Math.min(input.most(sizeOf), sizeOf(limit)) : sizeOf(limit);
    };
    return input.origins.length > 0 ? { ...input, limits: [...input.limits, limit], most } : input;
  }
}
