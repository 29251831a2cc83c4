// Which locks a Node-RED must hold to run each part of a flow.
import { error, quote } from '../common/diagnostics';
import { fingerprint } from '../common/fingerprint';
import { sharesAddress } from '../rules/names';
import type { FlowNode } from './graph';
import { inputSpecsOf } from './inputs';
import type { Plan, PlannedEnd } from './plan';
import { isInService } from './schemas/mapping-rule';
import { SERVER_NODES } from './schemas/node-types';
import { serverInfoOf, type ServerInfo } from './server-info';
import { queueUsesIn, type QueueUse } from './state-queue-checks';
import { reportOnce } from './topic-checks';

export interface PlannedLock {
  /** Such as "AMLEN.MQ.LOCK on QM1". */
  name: string;
  queue: string;
  /** The id of the connection through which it is taken. */
  server: string;
  addresses: string[];
}

export interface LockPlan {
  /** Locks that a rule needs together, in the order in which every instance takes them. */
  groups: PlannedLock[][];
  /** The names of the locks that it needs, in order, by the id of each rule, in-node, out-node and definition. */
  byNode: Map<string, string[]>;
  /** The ids of the rules and in-nodes that are set up to read. */
  reading: Set<string>;
}

/** It has no address, since one queue manager can have several, and a Node-RED must not wait for itself. */
const nameOf = ({ lockQueue, queueManager }: ServerInfo): string => `${lockQueue} on ${queueManager}`;

function endsAmong(plan: Plan, nodes: readonly FlowNode[]): PlannedEnd<unknown>[] {
  const { readers, writers, requests, lookups } = plan;
  return nodes.flatMap(
    ({ id }) => writers.get(id) ?? requests.get(id) ?? readers.get(id) ?? lookups.get(id) ?? [],
  );
}

/** For a rule or an in-node: the nodes that it reads through or leads to, whose connections have a lock. */
export function lockedEndsOf(plan: Plan, id: string): PlannedEnd<unknown>[] {
  const rule = plan.rules.get(id);
  const reader = plan.readers.get(id);
  const node = (rule ?? reader)?.node;
  if (!node || reader?.settings.kind === 'rules') return [];
  const after = endsAmong(plan, plan.graph.downstream(node.wires.flat()));
  return [...(rule?.readers ?? []), ...(reader ? [reader] : []), ...after].filter(
    ({ lockQueue }) => lockQueue,
  );
}

/** Instances that take turns are one member of a share group, and have one state. */
export function setLockIds(plan: Plan): void {
  for (const [id, owner] of [...plan.rules, ...plan.readers]) {
    const [first] = lockedEndsOf(plan, id).map(nameOf).sort();
    if (first !== undefined) owner.lockId = fingerprint(first).slice(-8);
  }
}

function connectionsIn(plan: Plan): (ServerInfo & { server: string; disabled: boolean })[] {
  return [...plan.graph.nodes.values()]
    .filter(({ type }) => type === SERVER_NODES.mq)
    .map(({ id, disabled }) => ({ ...serverInfoOf('mq', id, plan.propertiesOf(id)), server: id, disabled }))
    .filter(({ lockQueue }) => lockQueue)
    .sort(
      (one, other) => Number(one.disabled) - Number(other.disabled) || (one.server < other.server ? -1 : 1),
    );
}

function merged(sets: readonly string[][]): string[][] {
  let groups: string[][] = [];
  for (const names of sets.filter(({ length }) => length > 0)) {
    const linked = groups.filter((group) => group.some((name) => names.includes(name)));
    groups = [
      ...groups.filter((group) => !linked.includes(group)),
      [...new Set([...names, ...linked.flat()])].sort(),
    ];
  }
  return groups;
}

/**
 * Out-nodes under one exact client id share a connection, which only one instance can have. So they, and all
 * that reads for them, need each lock that any of them needs.
 */
function shareExactIds(plan: Plan, reading: readonly FlowNode[], byNode: Map<string, string[]>): void {
  const exact = [...plan.writers.values()].filter(
    ({ exactClientId, node }) => exactClientId && !node.disabled,
  );
  const usersOf = (server: string): string[] =>
    exact
      .filter((writer) => writer.server === server)
      .flatMap(({ node }) => [node, ...plan.graph.upstream(node.id).filter((one) => reading.includes(one))])
      .map(({ id }) => id);
  for (const ids of merged([...new Set(exact.map(({ server }) => server))].map(usersOf))) {
    const names = [...new Set(ids.flatMap((id) => byNode.get(id) ?? []))].sort();
    for (const id of ids) byNode.set(id, names);
  }
}

export function planLocks(plan: Plan): LockPlan {
  const connections = connectionsIn(plan);
  const byNode = new Map<string, string[]>();
  const reading = [...plan.readers.values()]
    .flatMap((reader) => inputSpecsOf(plan, reader))
    .filter(({ rule }) => !rule || isInService(rule.settings))
    .map(({ rule, reader }) => (rule ?? reader).node);
  const ids = new Set(reading.map(({ id }) => id));
  if (connections.length === 0) return { groups: [], byNode, reading: ids };
  const add = (id: string, ends: readonly ServerInfo[]): void =>
    void byNode.set(id, [...new Set([...(byNode.get(id) ?? []), ...ends.map(nameOf)])].sort());

  for (const id of [...plan.rules.keys(), ...plan.readers.keys()]) add(id, lockedEndsOf(plan, id));
  for (const node of reading) {
    const after = plan.graph.downstream(node.wires.flat()).filter(({ id }) => plan.writers.has(id));
    for (const { id } of after) add(id, lockedEndsOf(plan, node.id));
  }
  shareExactIds(plan, reading, byNode);
  const definitions = [...plan.topics.values(), ...plan.aliases.values()].filter(
    ({ node, settings }) => !node.disabled && settings.manage === 'apply',
  );
  for (const { node, server } of definitions)
    add(
      node.id,
      connections.filter((connection) => connection.server === server),
    );

  const wanted = [...reading, ...definitions.map(({ node }) => node)].map(({ id }) => byNode.get(id) ?? []);
  const lockOf = (name: string): PlannedLock[] => {
    const first = connections.find((connection) => nameOf(connection) === name);
    return first ? [{ name, queue: first.lockQueue, server: first.server, addresses: first.addresses }] : [];
  };
  return { groups: merged(wanted).map((names) => names.flatMap(lockOf)), byNode, reading: ids };
}

/** The fields that name a connection's lock queue, also through another connection to its queue manager. */
export function usesOfLockQueue(plan: Plan, connection: string): QueueUse[] {
  const { lockQueue, addresses } = serverInfoOf('mq', connection, plan.propertiesOf(connection));
  if (lockQueue === '') return [];
  return [...queueUsesIn(plan)].filter(
    (use) => use.queue === lockQueue && sharesAddress(use.addresses, addresses),
  );
}

export function checkLockQueues(plan: Plan): void {
  for (const { server } of connectionsIn(plan).filter(({ disabled }) => !disabled)) {
    for (const { owner, field, queue } of usesOfLockQueue(plan, server)) {
      const reason = `is ${quote(queue)}, which is the lock queue on that queue manager`;
      const cure = 'Choose another queue here, or another Lock queue on the connection.';
      reportOnce(owner, field, error('LOCK_QUEUE_IN_USE', reason, cure));
    }
  }
}
