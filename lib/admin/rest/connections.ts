import { rulesLocking } from '../../flow/locks';
import { describeNode } from '../../flow/wiring';
import type { MqTarget } from '../../mq/session';
import { isError, quote } from '../../rules/problem';
import { readConnection } from '../../settings/connection';
import { byName, connectionNamesOf } from '../model/configuration';
import { putConnection, removeConnection } from '../model/to-flow';
import { Rejection } from './answers';
import { CONNECTION, mergedConnection, type PostedConnection } from './connection-values';
import { inheritedBy } from './inherited';
import { expectComplete } from './posted';
import type { Edited, Snapshot } from './snapshot';

export function listConnections({ view }: Snapshot): Record<string, object> {
  return byName(view.connections.map(({ connection }) => ({ ...connection, Force: false, Verify: false })));
}

const noSuchConnection = (name: string): Rejection =>
  new Rejection('notFound', `There is no connection ${quote(name)}. Check the name.`);

function targetIn(snapshot: Snapshot, name: string): MqTarget {
  const found = snapshot.connection(name);
  if (!found) throw noSuchConnection(name);
  return { settings: found.settings, secrets: snapshot.options.secretsOf(found.node.id) };
}

/** Why a connection that Amlen would store cannot connect from here. */
export function flawsOf(snapshot: Snapshot, name: string): string[] {
  const { settings, secrets } = targetIn(snapshot, name);
  return readConnection(settings, secrets)
    .problems.filter(isError)
    .map(({ message }) => `The connection ${quote(name)} cannot be used yet: ${message}`);
}

function withConnection(before: Snapshot, posted: PostedConnection): Snapshot {
  const old = before.connection(posted.name);
  if (!old) expectComplete(CONNECTION, posted);
  const connection = mergedConnection(posted, old?.connection);
  return before.after(
    putConnection(before.flow, connection, { ...before.options, ...inheritedBy(before, connection, old) }),
  );
}

/** What `Verify` tests: the posted fields over those that are stored. */
export function targetOf(snapshot: Snapshot, posted: PostedConnection): MqTarget {
  return targetIn(withConnection(snapshot, posted), posted.name);
}

export function postConnection(before: Snapshot, posted: PostedConnection): Edited {
  const { name } = posted;
  const old = before.connection(name);
  const [user] = rulesLocking(before.view.plan, (server) => server === old?.node.id);
  if (user) {
    const fault = `It is locked, as the enabled rule ${quote(user.settings.name)} uses it`;
    posted.reject('connectionLocked', `${fault}. Disable its rules first.`);
  }
  const snapshot = withConnection(before, posted);
  const deed = `${old ? 'changed' : 'created'} the connection ${quote(name)}`;
  return { snapshot, deeds: [deed], notes: flawsOf(snapshot, name) };
}

export function deleteConnection(before: Snapshot, name: string): Edited {
  const id = before.connection(name)?.node.id;
  if (id === undefined) throw noSuchConnection(name);
  const rule = before.view.rules.find((other) => connectionNamesOf(other.rule).includes(name))?.rule;
  const node = [...before.view.plan.graph.nodes.values()].find(({ saved }) => saved.connection === id);
  const user = rule ? `rule ${quote(rule.Name)}` : node && describeNode(node);
  if (user) {
    const fault = `The connection ${quote(name)} is used by the ${user}`;
    throw new Rejection('connectionInUse', `${fault}. Delete that first, or give it another connection.`);
  }
  const snapshot = before.after(removeConnection(before.flow, name, before.options));
  return { snapshot, deeds: [`deleted the connection ${quote(name)}`], notes: [] };
}
