import type { FlowGraph } from './graph';
import { isSubflowInstance } from './saved-flow';

/** What a deploy is about to do to the nodes of the running flow. */
export interface Upheaval {
  /** The node is stopped, replaced or rewired. */
  touches(node: string): boolean;
  /** The node, or one downstream of it, is touched. */
  liesAhead(node: string): boolean;
  feedsCommit(node: string): boolean;
}

export function totalUpheaval(graph: FlowGraph): Upheaval {
  return { touches: () => true, liesAhead: () => true, feedsCommit: (node) => graph.feedsCommit(node) };
}

/** `ids` are those of nodes, and `tabs` those of tabs that restart whole. */
export function upheavalOf(graph: FlowGraph, ids: readonly string[], tabs: readonly string[]): Upheaval {
  const touched = new Set(ids);
  const instances: string[] = [];
  // A subflow instance comes before its members.
  for (const { id, type, saved } of graph.nodes.values()) {
    if (tabs.includes(saved.z ?? '') || instances.some((instance) => id.startsWith(`${instance}-`)))
      touched.add(id);
    if (touched.has(id) && isSubflowInstance(type)) instances.push(id);
  }
  // A change to a tap does not change the path of a message that is bound for a commit.
  const matters = (changed: string, node: string): boolean =>
    graph.feedsCommit(changed) || !graph.feedsCommit(node);
  const before = [...touched].flatMap((id) => graph.upstream(id).filter((node) => matters(id, node.id)));
  const behind = new Set(before.map(({ id }) => id));
  return {
    touches: (node) => touched.has(node),
    liesAhead: (node) => touched.has(node) || behind.has(node),
    feedsCommit: (node) => graph.feedsCommit(node),
  };
}
