import type { Saved } from '../settings/fields';

/** A node as a flow file holds it. Tabs, groups, subflows and configuration nodes are nodes too. */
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

/** A node as Node-RED runs it: once for each subflow instance, with links turned into wires. */
export interface FlowNode {
  /** The id at run time. Inside a subflow it starts with the instance's id. */
  id: string;
  type: string;
  /** Its properties, with references to other nodes as their ids at run time. */
  saved: SavedNode;
  /** By itself, or by its tab or subflow instance. */
  disabled: boolean;
  wires: string[][];
}

const INSTANCE_PREFIX = 'subflow:';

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
  const nodes = withLinksAsWires(savedNodes);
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
