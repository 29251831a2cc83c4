import type { FlowNode } from '../../flow/saved-flow';
import { describeNode } from '../../flow/wiring';
import { readBroker } from '../../settings/broker';
import { SERVER_NODES } from '../../settings/node-types';
import { Rejection } from './answers';
import type { Snapshot } from './snapshot';

/** The only `amlen-broker`, or else the one that is marked as the default. */
export function defaultBroker({ flow, view, options }: Snapshot): FlowNode {
  const brokers = flow
    .filter(({ type }) => type === SERVER_NODES.amlen)
    .flatMap(({ id }) => view.plan.graph.nodes.get(id) ?? [])
    .filter(({ disabled }) => !disabled);
  const marked = brokers.filter(({ id }) => readBroker(options.resolve(id) ?? {}).settings.isDefault);
  const [broker, rival] = brokers.length > 1 ? marked : brokers;
  if (broker && !rival) return broker;
  if (brokers.length === 0)
    throw new Rejection('noBroker', 'The flow has no amlen-broker. Add one in the editor, and deploy.');
  const fault = `The flow has ${brokers.length} amlen-broker nodes, and ${marked.length || 'none'} are marked as the default`;
  throw new Rejection('noBroker', `${fault}. Tick "Default for the REST API" on just one, and deploy.`);
}

/**
 * The tab that a rule must be on, since a configuration node can be kept to one tab. `own` is where the rule is
 * already. Undefined if any will do.
 */
export function tabFor({ flow }: Snapshot, servers: readonly FlowNode[], own?: string): string | undefined {
  const scoped = servers.filter(({ saved }) => saved.z);
  const tab = own ?? scoped[0]?.saved.z;
  const isTab = flow.some(({ id, type }) => id === tab && type === 'tab');
  const outOfReach = scoped.find(({ saved }) => saved.z !== tab || !isTab);
  if (!outOfReach) return tab;
  const fault = `The ${describeNode(outOfReach)} is kept to a tab or subflow that this rule cannot be on`;
  throw new Rejection('refused', `${fault}. In its dialog, make it available on all flows.`);
}
