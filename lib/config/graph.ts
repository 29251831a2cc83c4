import type { Saved } from './schemas/fields';
import { migrate } from './schemas/migration';
import {
  DUPLICATE_NODE,
  OUT_NODES,
  REQUEST_NODE,
  RULE_NODE,
  SETTLE_NODE,
  sideOf,
} from './schemas/node-types';

const INSTANCE_PREFIX = 'subflow:';

const MAX_CACHED_CALLERS = 4;

const NO_NODES: readonly string[] = [];

const CONDUITS = new Set(['junction', 'link in', 'link out']);

/** The core nodes that change nothing outside the flow. */
const WITHOUT_EFFECT = new Set([
  ...CONDUITS,
  ...['debug', 'catch', 'complete', 'inject', 'link call', 'function', 'switch', 'change', 'range'],
  ...['template', 'delay', 'trigger', 'rbe', 'split', 'join', 'sort', 'batch'],
  ...['csv', 'html', 'json', 'xml', 'yaml', 'file in'],
  RULE_NODE,
  DUPLICATE_NODE,
]);

/** A node as saved in a flow file. Tabs, groups, subflows and configuration nodes are nodes too. */
export interface SavedNode extends Saved {
  id: string;
  type: string;
  /** Its tab or subflow. */
  z?: string;
  /** Disabled. */
  d?: boolean;
  wires?: string[][];
}

interface SubflowPort {
  wires: { id: string; port?: number }[];
}

interface Subflow extends SavedNode {
  in?: SubflowPort[];
  out?: SubflowPort[];
}

/** A node as Node-RED runs it: once for each subflow instance, with link nodes turned into wires. */
export interface FlowNode {
  /** The id at run time. Inside a subflow it starts with the instance's id. */
  id: string;
  type: string;
  /** Its properties, with references to other nodes as their ids at run time. */
  saved: SavedNode;
  /** True if it, its tab or its subflow instance is disabled. */
  disabled: boolean;
  wires: string[][];
}

export const isSubflowInstance = (type: string): boolean => type.startsWith(INSTANCE_PREFIX);

function linksOf({ links }: SavedNode): string[] {
  return [links].flat().filter((link) => typeof link === 'string');
}

/** Node-RED honours a link that either end declares. */
function withLinksAsWires(nodes: readonly SavedNode[]): SavedNode[] {
  const linkIns = nodes.filter(({ type }) => type === 'link in');
  return nodes.map((node) => {
    if (node.type === 'link call') return { ...node, wires: [node.wires?.[0] ?? [], linksOf(node)] };
    if (node.type !== 'link out' || node.mode === 'return') return node;
    const declaredByTargets = linkIns
      .filter((target) => linksOf(target).includes(node.id))
      .map(({ id }) => id);
    return { ...node, wires: [[...new Set([...linksOf(node), ...declaredByTargets])]] };
  });
}

/** Every node that the flow runs or would run if it were enabled, in the order of the file. */
export function expandFlow(savedNodes: readonly SavedNode[]): Map<string, FlowNode> {
  const nodes = withLinksAsWires(savedNodes.map(migrate));
  const subflows = new Map<string | undefined, Subflow>(
    nodes.filter(({ type }) => type === 'subflow').map((node) => [node.id, node]),
  );
  const disabledTabs = new Set<string | undefined>(
    nodes.filter((node) => node.type === 'tab' && node.disabled).map(({ id }) => id),
  );
  const expanded = new Map<string, FlowNode>();

  function add(saved: SavedNode, disabled: boolean, enclosing: readonly Subflow[]): void {
    const wires = (saved.wires ?? []).map((port) => [...port]);
    const node = { id: saved.id, type: saved.type, saved, disabled: disabled || saved.d === true, wires };
    expanded.set(node.id, node);
    const subflow = isSubflowInstance(node.type)
      ? subflows.get(node.type.slice(INSTANCE_PREFIX.length))
      : undefined;
    if (subflow && !enclosing.includes(subflow)) instantiate(node, subflow, [...enclosing, subflow]);
  }

  function instantiate(instance: FlowNode, subflow: Subflow, enclosing: readonly Subflow[]): void {
    const members = nodes.filter(({ z }) => z === subflow.id);
    const memberIds = new Set(members.map(({ id }) => id));
    const rename = <T>(value: T): T | string =>
      typeof value === 'string' && memberIds.has(value) ? `${instance.id}-${value}` : value;
    const outerWires = instance.wires;
    const wiresLeaving = (id: string, port: number): string[] =>
      (subflow.out ?? []).flatMap((output, index) =>
        output.wires.some((wire) => wire.id === id && (wire.port ?? 0) === port)
          ? (outerWires[index] ?? [])
          : [],
      );

    instance.wires = [
      [...(subflow.in?.[0]?.wires ?? []).map(({ id }) => rename(id)), ...wiresLeaving(subflow.id, 0)],
    ];
    for (const member of members) {
      const properties = Object.fromEntries(
        Object.entries(member).map(([name, value]) => [name, rename(value)]),
      );
      const wires = (member.wires ?? []).map((port, index) => [
        ...port.map(rename),
        ...wiresLeaving(member.id, index),
      ]);
      add({ ...(properties as SavedNode), wires }, instance.disabled, enclosing);
    }
  }

  for (const node of nodes) if (!subflows.has(node.z)) add(node, disabledTabs.has(node.z), []);
  return expanded;
}

/** True for a node that only passes messages on, like a wire. */
export const isConduit = ({ type }: FlowNode): boolean => CONDUITS.has(type) || isSubflowInstance(type);

const settles = ({ type }: FlowNode): boolean =>
  type === SETTLE_NODE || sideOf(type, OUT_NODES) !== undefined;

/** A function can reach outside only through the modules that it lists. */
const mayHaveEffect = ({ type, saved: { libs } }: FlowNode): boolean =>
  !(WITHOUT_EFFECT.has(type) || isSubflowInstance(type)) || (Array.isArray(libs) && libs.length > 0);

/** The wires that the input message itself takes. A duplicate node's other outputs carry copies. */
const ownWires = ({ type, wires }: FlowNode): string[] =>
  type === DUPLICATE_NODE ? (wires[0] ?? []) : wires.flat();

const isReturn = ({ type, saved }: FlowNode): boolean => type === 'link out' && saved.mode === 'return';

/** True if a catch or complete node has the other in its scope. */
export function watches(
  { id: own, type, saved: { z, g, scope } }: FlowNode,
  { id, saved }: FlowNode,
): boolean {
  if (z !== saved.z) return false;
  if (!Array.isArray(scope)) return type === 'catch' && (scope !== 'group' || g === saved.g);
  // In a subflow the list has ids as they are saved, without that of the instance before them.
  const isInInstance = (listed: string): boolean =>
    id.endsWith(`-${listed}`) && own.startsWith(id.slice(0, -listed.length));
  return scope.some((listed) => listed === id || isInInstance(String(listed)));
}

type Through = (node: FlowNode) => boolean;

/** The wiring of a saved flow, disabled nodes and tabs included. */
export class FlowGraph {
  readonly nodes: ReadonlyMap<string, FlowNode>;
  readonly #senders = new Map<string, string[]>();
  readonly #completeNodes = new Map<string, string[]>();
  readonly #commitsAfter = new Map<string, boolean>();
  readonly #leadingToCommit: ReadonlySet<string>;
  readonly #feedingCommit: ReadonlySet<string>;
  readonly #feedingRequest: ReadonlySet<string>;
  readonly #feedingEffect: ReadonlySet<string>;

  constructor(saved: readonly SavedNode[]) {
    this.nodes = expandFlow(saved);
    const all = [...this.nodes.values()];
    for (const { id, wires } of all) {
      for (const target of wires.flat())
        this.#senders.set(target, [...(this.#senders.get(target) ?? []), id]);
    }
    for (const node of all.filter(({ type }) => type === 'complete')) {
      for (const { id } of all.filter((other) => watches(node, other)))
        this.#completeNodes.set(id, [...this.completeNodesOf(id), node.id]);
    }
    const committers = all.filter(settles).map(({ id }) => id);
    const returning = (call: string): string[] =>
      this.downstream(this.nodes.get(call)?.wires[1] ?? [])
        .filter(isReturn)
        .map(({ id }) => id);
    // The flow that a link call calls has no wire back, but its messages do return.
    const sendersOf = ({ id, type }: FlowNode): string[] => [
      ...(this.#senders.get(id) ?? []),
      ...(type === 'link call' ? returning(id) : []),
    ];
    const feeding = (isEnd: Through): Set<string> => {
      const ends = all.filter(isEnd).map(({ id }) => id);
      return new Set(this.#walk(ends, sendersOf).map(({ id }) => id));
    };
    this.#feedingCommit = feeding(settles);
    this.#feedingRequest = feeding(
      ({ type, wires }) =>
        (type === 'http request' || type === REQUEST_NODE) && !this.commitsAfter(wires.flat(), []),
    );
    this.#feedingEffect = feeding(mayHaveEffect);
    const messageSendersOf = ({ id }: FlowNode): string[] =>
      (this.#senders.get(id) ?? []).filter((sender) => {
        const node = this.nodes.get(sender);
        return node && ownWires(node).includes(id);
      });
    this.#leadingToCommit = new Set(this.#walk(committers, messageSendersOf).map(({ id }) => id));
  }

  /** The nodes on these wires and beyond. The walk continues only past nodes that `through` accepts. */
  downstream(wires: readonly string[], through: Through = () => true): FlowNode[] {
    return this.#walk(wires, (node) => (through(node) ? node.wires.flat() : []));
  }

  upstream(id: string, through: Through = () => true): FlowNode[] {
    const sendersTo = (target: string): string[] => this.#senders.get(target) ?? [];
    return this.#walk(sendersTo(id), (node) => (through(node) ? sendersTo(node.id) : []));
  }

  /** True for an out-node or settle node, and for any node that has one downstream. */
  leadsToCommit(id: string): boolean {
    return this.#leadingToCommit.has(id);
  }

  /** As `leadsToCommit`, but also through a duplicate node's outlinks and inside a link call. */
  leadsToAnyCommit(id: string): boolean {
    return this.#feedingCommit.has(id);
  }

  /** True for an `http request` or `mq-request` whose answer may decide, and for any node that has one downstream. */
  leadsToRequest(id: string): boolean {
    return this.#feedingRequest.has(id);
  }

  /** True if it, or a node downstream, may change something outside the flow. Any other node is a tap. */
  leadsToEffect(id: string): boolean {
    return this.#feedingEffect.has(id);
  }

  /** The complete nodes that have it in scope. */
  completeNodesOf(id: string): readonly string[] {
    return this.#completeNodes.get(id) ?? NO_NODES;
  }

  /** Whether a message waits for the flow of this complete node. One that only tells of a commit can lose nothing. */
  isAwaited(completeNode: string, expectsCommit: boolean): boolean {
    return expectsCommit ? this.leadsToAnyCommit(completeNode) : this.leadsToEffect(completeNode);
  }

  /** True when an enabled catch node on its tab has it in scope. */
  isCaught(id: string): boolean {
    const own = this.nodes.get(id);
    const catches = (node: FlowNode): boolean => node.type === 'catch' && !node.disabled;
    return own !== undefined && [...this.nodes.values()].some((node) => catches(node) && watches(node, own));
  }

  /**
   * True when a message on these wires can itself reach a commit, even if only after returning from a
   * link call.
   */
  canItselfBeCommitted(wires: readonly string[]): boolean {
    return this.#walk(wires, ownWires).some(
      (node) => settles(node) || (isReturn(node) && this.leadsToAnyCommit(node.id)),
    );
  }

  /**
   * Whether one message on these wires can reach an out-node or a settle node. `callers` are the link
   * calls that it will return through, the last first. What follows any other caller is out of its reach.
   */
  commitsAfter(wires: readonly string[], callers: readonly string[]): boolean {
    const key = JSON.stringify([wires, callers]);
    let commits = this.#commitsAfter.get(key);
    if (commits !== undefined) return commits;
    const reached = this.#walk(wires, ownWires);
    const caller = reached.some(isReturn) ? this.nodes.get(callers.at(-1) ?? '') : undefined;
    commits =
      reached.some(settles) || (!!caller && this.commitsAfter(caller.wires[0] ?? [], callers.slice(0, -1)));
    // A flow that calls itself would otherwise add a key for each depth.
    if (callers.length <= MAX_CACHED_CALLERS) this.#commitsAfter.set(key, commits);
    return commits;
  }

  /** False when every path from these wires to a commit is blocked by a disabled node. */
  isOpen(wires: readonly string[]): boolean {
    const reached = this.#walk(wires, (node) => (node.disabled ? [] : ownWires(node)));
    return (
      !wires.some((id) => this.leadsToCommit(id)) || reached.some((node) => settles(node) && !node.disabled)
    );
  }

  #walk(start: readonly string[], next: (node: FlowNode) => string[]): FlowNode[] {
    const ids = new Set(start);
    const found: FlowNode[] = [];
    for (const id of ids) {
      const node = this.nodes.get(id);
      if (!node) continue;
      found.push(node);
      for (const other of next(node)) ids.add(other);
    }
    return found;
  }
}
