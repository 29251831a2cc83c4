// The checks of values copy Amlen's, so that a script gets the answers that it expects.
// They accept some values that cannot work; the connection's node reports those, and so does the answer.
import { isIPv6 } from 'node:net';
import { isError, quote } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import { rulesLocking } from '../config/plan';
import { parseConnectionName, readConnection, type ConnectionSecrets } from '../config/schemas/connection';
import type { Saved } from '../config/schemas/fields';
import { canonicalHost } from '../config/schemas/hosts';
import { UNCHANGED_PASSWORD } from '../config/schemas/node-types';
import { describeNode } from '../config/wiring';
import type { MqTarget } from '../connectors/mq/session';
import { byName, connectionNamesOf, MASKED_PASSWORD, type Connection } from '../import/model/configuration';
import type { ConnectionView } from '../import/model/from-flow';
import { putConnection, removeConnection } from '../import/model/to-flow';
import { checkMqName, sharesAddress } from '../rules/names';
import { Rejection } from './answers';
import { CONNECTION, expectComplete, type PostedConnection } from './post-body';
import type { Edited, Snapshot } from './snapshot';

/** What a connection's node needs that Amlen's fields do not give. */
interface Inherited {
  properties: Saved;
  secrets: Pick<ConnectionSecrets, 'keyRepositoryPassword'>;
}

const NOTHING: Inherited = { properties: {}, secrets: {} };

const NO_TLS: Inherited = {
  properties: { keyRepository: '', certificateLabel: '', peerName: '' },
  secrets: { keyRepositoryPassword: '' },
};

const listenersOf = (list: string): string[] =>
  (parseConnectionName(list) ?? []).map(({ host, port }) => `${canonicalHost(host)}(${port})`);

/** Uses the driver of another connection to the same listener, since a listener speaks one protocol. */
function driverFor({ view }: Snapshot, { ConnectionName }: Connection): Saved {
  const listeners = listenersOf(ConnectionName);
  const peer = view.connections.find(({ settings }) =>
    sharesAddress(listeners, listenersOf(settings.connectionName)),
  );
  return peer ? { driver: peer.settings.driver } : {};
}

/**
 * Takes the state queue of another connection to the same queue manager. Anywhere else that queue may not exist,
 * which would stop the rules of a script that cannot know of it.
 */
function stateQueueFor({ view }: Snapshot, { QueueManagerName, ConnectionName }: Connection): Saved {
  const listeners = listenersOf(ConnectionName);
  const peer = view.connections.find(
    ({ settings }) =>
      settings.stateQueue !== '' &&
      settings.queueManager === QueueManagerName &&
      sharesAddress(listeners, listenersOf(settings.connectionName)),
  );
  return peer ? { stateQueue: peer.node.saved.stateQueue } : {};
}

/** Amlen's connections share one key database, so a script never names it. */
function tlsFor({ view, options }: Snapshot, { SSLCipherSpec }: Connection, old?: ConnectionView): Inherited {
  if (!SSLCipherSpec) return old?.settings.cipherSpec ? NO_TLS : NOTHING;
  if (old?.settings.keyRepository) return NOTHING;
  const [first, ...others] = view.connections.filter(({ settings }) => settings.keyRepository);
  if (!first || others.some(({ settings }) => settings.keyRepository !== first.settings.keyRepository))
    return NOTHING;
  const { keyRepositoryPassword } = options.secretsOf(first.node.id);
  return {
    // The saved value, so that an environment variable is not replaced by its value.
    properties: { keyRepository: first.node.saved.keyRepository },
    secrets: keyRepositoryPassword ? { keyRepositoryPassword } : {},
  };
}

function inheritedBy(snapshot: Snapshot, connection: Connection, old?: ConnectionView): Inherited {
  const { properties, secrets } = tlsFor(snapshot, connection, old);
  const ofPeers = old ? {} : { ...driverFor(snapshot, connection), ...stateQueueFor(snapshot, connection) };
  return { properties: { ...ofPeers, ...properties }, secrets };
}

export function listConnections({ view }: Snapshot): Record<string, object> {
  return byName(
    view.connections.map(({ connection, settings }) => ({
      ...connection,
      Force: settings.force,
      Verify: false,
    })),
  );
}

const noSuchConnection = (name: string): Rejection =>
  new Rejection('NOT_FOUND', `There is no connection ${quote(name)}`, 'Check the name.');

function targetIn(snapshot: Snapshot, name: string): MqTarget {
  const found = snapshot.connection(name);
  if (!found) throw noSuchConnection(name);
  return { settings: found.settings, secrets: snapshot.options.secretsOf(found.node.id) };
}

/** Why a connection that Amlen would store cannot connect from here. */
export function whyUnusable(snapshot: Snapshot, name: string): string[] {
  const { settings, secrets } = targetIn(snapshot, name);
  return readConnection(settings, secrets)
    .problems.filter(isError)
    .map(({ message }) => `The connection ${quote(name)} cannot be used yet: ${message}`);
}

function isAddress(item: string): boolean {
  const [, host = '', port = ''] = /^([^\s()]+)(\(\d+\))?$/.exec(item) ?? [];
  return host !== '' && parseConnectionName(`${isIPv6(host) ? 'host' : host}${port}`) !== undefined;
}

/** Amlen reads `host(1414` as if the bracket were closed. */
const withClosedBrackets = (list: string): string => list.replace(/(\(\d+)(?=,|$)/g, '$1)');

function checkLogin(posted: PostedConnection, connection: Connection, old: Connection | undefined): void {
  const { ChannelUserName: user, ChannelUserPassword: password } = connection;
  if (password === MASKED_PASSWORD || password === UNCHANGED_PASSWORD) {
    const cure = 'Give the real password, or leave the field out to keep the one that is stored.';
    posted.reject('BAD_VALUE', 'ChannelUserPassword is the mask that stands for a password', cure);
  }
  for (const field of ['ChannelUserName', 'ChannelUserPassword'] as const)
    if (/^\s+$/.test(connection[field] ?? ''))
      posted.reject(
        'BAD_VALUE',
        `${field} is only spaces, which Node-RED does not store`,
        'Give a value, or "".',
      );
  const isTouched = user !== undefined || password !== undefined;
  if (isTouched && (user ?? old?.ChannelUserName) && !(password ?? old?.ChannelUserPassword))
    posted.reject(
      'MISSING_PASSWORD',
      'ChannelUserName needs a ChannelUserPassword',
      'Give both, or neither.',
    );
}

/** The connection as it would be after the POST. It has a user or a password only if the POST gives one. */
function mergedConnection(posted: PostedConnection, old: Connection | undefined): Connection {
  const { name, fields } = posted;
  for (const field of ['QueueManagerName', 'ChannelName'] as const) {
    const finding = checkMqName((fields[field] ?? 'kept').replace(/[#+\P{ASCII}]/gu, '_')) as
      Explanation | undefined;
    if (finding) posted.reject('BAD_VALUE', `${field} ${finding.reason}`, finding.cure);
  }
  const hosts = fields.ConnectionName && withClosedBrackets(fields.ConnectionName);
  if (hosts?.split(',').every(isAddress) === false) {
    const cure = 'Use host(port), or several with commas between and no spaces.';
    posted.reject('BAD_VALUE', `ConnectionName is ${quote(fields.ConnectionName)}`, cure);
  }
  const given = (value: string | null | undefined): string | undefined => (value === null ? '' : value);
  const connection: Connection = {
    Name: name,
    QueueManagerName: fields.QueueManagerName ?? old?.QueueManagerName ?? '',
    ConnectionName: hosts ?? old?.ConnectionName ?? '',
    ChannelName: fields.ChannelName ?? old?.ChannelName ?? '',
    SSLCipherSpec: given(fields.SSLCipherSpec) ?? old?.SSLCipherSpec,
    ChannelUserName: given(fields.ChannelUserName),
    ChannelUserPassword: given(fields.ChannelUserPassword),
  };
  checkLogin(posted, connection, old);
  return connection;
}

function withConnection(before: Snapshot, posted: PostedConnection): Snapshot {
  const old = before.connection(posted.name);
  if (!old) expectComplete(CONNECTION, posted);
  const connection = mergedConnection(posted, old?.connection);
  const { properties, secrets } = inheritedBy(before, connection, old);
  const { Force } = posted.fields;
  const isForceChanged = Force !== undefined && Boolean(Force) !== Boolean(old?.settings.force);
  const own = isForceChanged ? { ...properties, force: Boolean(Force) } : properties;
  return before.after(
    putConnection(before.flow, connection, { ...before.options, properties: own, secrets }),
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
    const reason = `It is locked, as the enabled rule ${quote(user.settings.name)} uses it`;
    posted.reject('CONNECTION_LOCKED', reason, 'Disable its rules first.');
  }
  const snapshot = withConnection(before, posted);
  const action = `${old ? 'changed' : 'created'} the connection ${quote(name)}`;
  const notes = whyUnusable(snapshot, name);
  if (!old && !snapshot.connection(name)?.settings.stateQueue)
    notes.push(
      `The rules of ${quote(name)} deliver at least once. For exactly once, give it a state queue in the editor.`,
    );
  return { snapshot, actions: [action], notes };
}

export function deleteConnection(before: Snapshot, name: string): Edited {
  const id = before.connection(name)?.node.id;
  if (id === undefined) throw noSuchConnection(name);
  const rule = before.view.rules.find((other) => connectionNamesOf(other.rule).includes(name))?.rule;
  const node = [...before.view.plan.graph.nodes.values()].find(({ saved }) => saved.connection === id);
  const user = rule ? `rule ${quote(rule.Name)}` : node && describeNode(node);
  if (user) {
    const reason = `The connection ${quote(name)} is used by the ${user}`;
    throw new Rejection('CONNECTION_IN_USE', reason, 'Delete that first, or give it another connection.');
  }
  const snapshot = before.after(removeConnection(before.flow, name, before.options));
  return { snapshot, actions: [`deleted the connection ${quote(name)}`], notes: [] };
}
