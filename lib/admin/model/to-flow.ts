import { Fault } from '../../delivery/fault';
import type { SavedNode } from '../../flow/saved-flow';
import { describeNode, isRule } from '../../flow/wiring';
import { quote } from '../../rules/problem';
import type { Rule } from '../../rules/rule';
import { ruleTypeOf, SIDE_NAMES, type RuleType } from '../../rules/rule-types';
import type { ConnectionSecrets } from '../../settings/connection';
import type { Saved } from '../../settings/fields';
import { RULE_NODE, SAVED_VERSION, SERVER_NODES } from '../../settings/node-types';
import {
  CONNECTION_CREDENTIALS,
  CONNECTION_PROPERTIES,
  connectionNamesOf,
  RULE_PROPERTIES,
  type Connection,
} from './configuration';
import { Draft } from './draft';
import { viewOf, type RuleView, type ViewOptions } from './from-flow';
import { Row } from './layout';
import { RuleEnds, type WantedEnd } from './rule-ends';

// Each function gives a new list of nodes, and throws a Fault if the flow does not allow the edit.
// None judges values: a rule that is invalid becomes a node that says so.

type Flow = readonly SavedNode[];

const RULES_TAB = 'Amlen rules';

/** What makes a new rule behave as Amlen's did. */
const AS_AMLEN = { rule: { whenDisabled: 'remove' }, end: { conversion: 'amlen' } };

export interface EditOptions extends ViewOptions {
  /** Further properties of the node, such as `standby`. */
  properties?: Saved;
  /** Ids that a new node may not have, when the flow is only part of one. */
  taken?: ReadonlySet<string>;
}

export interface ConnectionOptions extends EditOptions {
  /** Further credentials of the node. */
  secrets?: ConnectionSecrets;
}

export interface RuleOptions extends EditOptions {
  /** The id of the amlen-broker node for a rule that has none yet. */
  broker: string;
  /** The id of the tab for a new rule. Default: the first enabled one called "Amlen rules", made if need be. */
  tab?: string;
  /** The ids of connections by name. Default: those of the flow. */
  connections?: ReadonlyMap<string, string>;
}

/** The properties for the fields that differ from `before`, so that a `${VARIABLE}` behind any other stays. */
function changedProperties(table: Readonly<Record<string, string>>, now: object, before: object = {}): Saved {
  const changed = Object.entries(table).flatMap(([field, property]): [string, unknown][] => {
    const value = (now as Saved)[field] ?? undefined;
    return value === (before as Saved)[field] ? [] : [[property, value]];
  });
  return Object.fromEntries(changed);
}

function mustBeEditable(draft: Draft, id: string, name: string): SavedNode {
  const node = draft.get(id);
  if (node) return node;
  throw new Fault('config', `${quote(name)} is inside a subflow`, 'Change it in the editor.');
}

function rulesTab(draft: Draft): string {
  const tab = draft.nodes.find(
    ({ type, label, disabled }) => type === 'tab' && label === RULES_TAB && !disabled,
  );
  return (tab ?? draft.add('tab', RULES_TAB, { label: RULES_TAB, disabled: false, info: '' })).id;
}

function mqEndsOf(rule: Rule, type: RuleType, connections: ReadonlyMap<string, string>): WantedEnd[] {
  return connectionNamesOf(rule).map((name, index, names) => {
    const server = connections.get(name);
    if (server === undefined)
      throw new Fault('config', `there is no connection ${quote(name)}`, 'Create it before its rules.');
    // Two readers cannot share a subscription, and a second one would only repeat each message.
    const isIdle = type.from.side === 'mq' && type.from.kind !== 'queue' && names.indexOf(name) < index;
    return { side: 'mq', server, name, properties: { ...AS_AMLEN.end, ...(isIdle && { d: true }) } };
  });
}

function addRuleNode(draft: Draft, rule: Rule, tab: string): SavedNode {
  const onTab = draft.nodes.filter(({ z }) => z === tab);
  const place = Row.below(onTab, rule.Name, connectionNamesOf(rule).length).rule;
  const common = { z: tab, version: SAVED_VERSION, name: rule.Name, ...AS_AMLEN.rule };
  return draft.add(RULE_NODE, rule.Name, { ...common, outputs: 1, ...place, wires: [[]] });
}

function brokerOf({ sources, sinks }: RuleView): string | undefined {
  return [...sources, ...sinks.flat()].find(({ side }) => side === 'amlen')?.server;
}

/** Adds the rule, or makes the one of its name equal to it. A field that is left out takes its default. */
export function putRule(flow: Flow, rule: Rule, options: RuleOptions): SavedNode[] {
  const [draft, view] = [new Draft(flow, options.taken), viewOf(flow, options)];
  const old = view.rules.find((other) => other.rule.Name === rule.Name);
  const node = old
    ? mustBeEditable(draft, old.planned.node.id, rule.Name)
    : addRuleNode(draft, rule, options.tab ?? rulesTab(draft));
  draft.change(node.id, {
    ...changedProperties(RULE_PROPERTIES, rule, old?.rule),
    ...(typeof rule.AllowChain === 'boolean' && { allowChain: rule.AllowChain }),
    ...options.properties,
  });

  const type = ruleTypeOf(rule.RuleType);
  const keepsEnds =
    old?.planned.mapping?.type.from.side === type?.from.side &&
    old?.rule.QueueManagerConnection === rule.QueueManagerConnection;
  if (!type || keepsEnds) return draft.nodes;
  const server = (old && brokerOf(old)) ?? options.broker;
  const wanted = {
    amlen: [
      {
        side: 'amlen' as const,
        server,
        name: SIDE_NAMES.amlen,
        properties: type.to.side === 'amlen' ? AS_AMLEN.end : {},
      },
    ],
    mq: mqEndsOf(
      rule,
      type,
      options.connections ??
        new Map(view.connections.map(({ connection, node }) => [connection.Name, node.id])),
    ),
  };
  const ends = new RuleEnds(draft, node.id, Row.around(node), old && { flow: view, rule: old });
  ends.setSources(wanted[type.from.side]);
  ends.setSinks(wanted[type.to.side]);
  // Readers of one queue would lock each other out.
  if (type.from.side === 'mq' && type.from.kind === 'queue' && wanted.mq.length > 1)
    draft.change(node.id, { shareQueue: true });
  return draft.nodes;
}

/** Removes the rule, with the in-nodes and out-nodes that served only it. Absent is success. */
export function removeRule(flow: Flow, name: string, options: ViewOptions = {}): SavedNode[] {
  const draft = new Draft(flow);
  const old = viewOf(flow, options).rules.find(({ rule }) => rule.Name === name);
  if (!old) return draft.nodes;
  draft.remove(mustBeEditable(draft, old.planned.node.id, name).id);
  const { graph } = viewOf(draft.nodes, options).plan;
  for (const { node, settings } of old.sources)
    if (settings.kind === 'rules' && !graph.downstream([node.id]).some(isRule)) draft.remove(node.id);
  for (const { node, settings } of old.sinks.flat())
    if (settings.kind === 'rule' && !graph.upstream(node.id).some(isRule)) draft.remove(node.id);
  return draft.nodes;
}

/**
 * Adds the connection, or changes the one of its name. A user or password that is given, even as blank, goes
 * to the node's `credentials`, which Node-RED takes out of a flow that is deployed; one left out stays as it is.
 */
export function putConnection(
  flow: Flow,
  connection: Connection,
  options: ConnectionOptions = {},
): SavedNode[] {
  const draft = new Draft(flow, options.taken);
  const { Name: name } = connection;
  const old = viewOf(flow, options).connections.find((other) => other.connection.Name === name);
  const { id } = old
    ? mustBeEditable(draft, old.node.id, name)
    : draft.add(SERVER_NODES.mq, name, { version: SAVED_VERSION });
  const credentials = { ...changedProperties(CONNECTION_CREDENTIALS, connection), ...options.secrets };
  draft.change(id, {
    ...changedProperties(CONNECTION_PROPERTIES, connection, old?.connection),
    ...(Object.keys(credentials).length > 0 && { credentials }),
    ...options.properties,
  });
  return draft.nodes;
}

/** Absent is success. */
export function removeConnection(flow: Flow, name: string, options: ViewOptions = {}): SavedNode[] {
  const [draft, view] = [new Draft(flow), viewOf(flow, options)];
  const old = view.connections.find(({ connection }) => connection.Name === name);
  if (!old) return draft.nodes;
  const user = [...view.plan.graph.nodes.values()].find(({ saved }) => saved.connection === old.node.id);
  if (user) {
    const reason = `the connection ${quote(name)} is used by ${describeNode(user)}`;
    throw new Fault('config', reason, 'Delete that node first, or give it another connection.');
  }
  draft.remove(mustBeEditable(draft, old.node.id, name).id);
  return draft.nodes;
}
