// The least authorities that a flow's clients need on a queue manager, as MQSC.
import { fingerprint } from '../common/fingerprint';
import { LOCK_QUEUE_AUTHORITIES, LOCK_QUEUE_NOTE, lockQueueMqsc } from '../config/lock-queue';
import type { Plan, PlannedEnd } from '../config/plan';
import { traceTarget } from '../config/remote-queues';
import { REPLY_QUEUE_AUTHORITIES } from '../config/reply-queue';
import { STATE_QUEUE_AUTHORITIES, STATE_QUEUE_NOTE, stateQueueMqsc } from '../config/state-queue';
import { COMMAND_QUEUE, DEFAULT_MODEL_QUEUE } from '../connectors/mq/codec/pcf-constants';
import { DYNAMIC_NAME } from '../connectors/mq/request/ids';
import { checkMqName, rootOf, stemOf } from '../rules/names';
import { isWithin } from '../rules/routing';
import { BASE_TOPIC } from '../topology/attributes';
import { command, comment, quoted, UNPRINTABLE } from '../topology/mqsc';
import type { GetReplies, Manage, Need, Read, Write } from './needs';

const ANY_USER = '<user>';

const NOTES = {
  noUser: `The connection logs in with no user name. Replace ${ANY_USER} with the user that the channel runs as.`,
  newTopic:
    'Rights to a topic are granted on a topic object. If one has the same TOPICSTR already, leave out DEFINE and use its name.',
  remote:
    'A put to another queue manager needs PUT on the alias or transmission queue of that name. If a cluster carries it, grant PUT on SYSTEM.CLUSTER.TRANSMIT.QUEUE instead, or with ClusterQueueAccessControl=RQMName on that name as OBJTYPE(RQMNAME).',
  backout: 'If a source has a backout queue that is not listed here, that needs PUT too.',
  chosen: 'Destinations that messages name are not listed. Each needs PUT, or PUB for a topic.',
  temporary: `A service needs PUT on the temporary reply queues, which the profile ${DYNAMIC_NAME}* covers.`,
  applied: 'An object that the bridge creates is its own. Grants on it fail until it exists.',
};

class Grants {
  readonly notes = new Set<string>();
  /** Topic strings by the name of the object to define. */
  readonly newTopics = new Map<string, string>();
  readonly stateQueues = new Set<string>();
  readonly lockQueues = new Set<string>();
  /** By the clauses that name an object. */
  readonly authorities = new Map<string, Set<string>>();
  readonly #plan: Plan;

  constructor(plan: Plan) {
    this.#plan = plan;
  }

  add(need: Need): void {
    this.#grant('QMGR', '', 'CONNECT');
    // Only the queue manager can say which of a group was reached.
    if (need.planned.queueManager.startsWith('*')) this.#grant('QMGR', '', 'INQ');
    if (need.action === 'read') this.#read(need);
    else if (need.action === 'write') this.#write(need);
    else if (need.action === 'manage') this.#manage(need);
    else if (need.action === 'replies') this.#getReplies(need);
    else if (need.action === 'state') this.#keepState(need.planned.stateQueue);
    else if (need.action === 'lock') this.#holdLock(need.planned.lockQueue);
  }

  #holdLock(queue: string): void {
    if (checkMqName(queue)) return;
    this.notes.add(LOCK_QUEUE_NOTE);
    this.lockQueues.add(queue);
    this.#grant('QUEUE', queue, ...LOCK_QUEUE_AUTHORITIES);
  }

  #getReplies({ name, isTemporary }: GetReplies): void {
    if (isTemporary) this.notes.add(NOTES.temporary);
    this.#grant('QUEUE', name, ...(isTemporary ? ['GET', 'DSP'] : REPLY_QUEUE_AUTHORITIES));
  }

  #keepState(queue: string): void {
    // Its connection reports such a name.
    if (checkMqName(queue)) return;
    this.notes.add(STATE_QUEUE_NOTE);
    this.stateQueues.add(queue);
    this.#grant('QUEUE', queue, ...STATE_QUEUE_AUTHORITIES);
  }

  #read({ planned, input, hasDeadLetter, lookup }: Read): void {
    if (lookup && input.kind === 'queue')
      return this.#grant('QUEUE', input.name, lookup === 'depth' ? 'INQ' : 'BROWSE');
    // The backout queue's name can be inquired only if the source can be opened, so it may be missing here.
    if (!hasDeadLetter && input.kind === 'queue') this.notes.add(NOTES.backout);
    if (input.kind === 'queue') {
      this.#grant('QUEUE', input.name, 'GET', ...(hasDeadLetter ? [] : ['INQ']));
      if (input.logicalOrder) this.#grant('QUEUE', input.name, 'BROWSE');
    } else {
      const object = this.#objectFor(planned, stemOf(input.filter));
      this.#grant('TOPIC', object, 'SUB', ...(input.durable ? ['RESUME'] : []));
    }
  }

  #write({ planned, kind, name, queueManager = '' }: Write): void {
    const isRemote = queueManager !== '' && queueManager !== planned.queueManager;
    if (isRemote) {
      this.notes.add(NOTES.remote);
      this.#grant('QUEUE', queueManager, 'PUT');
      if (traceTarget(this.#plan, planned, queueManager).queueManager !== planned.queueManager) return;
    }
    if (name === '') this.notes.add(NOTES.chosen);
    else if (kind === 'queue') this.#grant('QUEUE', name, 'PUT');
    else this.#grant('TOPIC', this.#objectFor(planned, kind === 'subtree' ? rootOf(name) : name), 'PUB');
  }

  #manage({ planned: { settings, modelQueue } }: Manage): void {
    const [type, name, template] =
      'alias' in settings
        ? ['QUEUE', settings.alias, 'SYSTEM.DEFAULT.REMOTE.QUEUE']
        : ['TOPIC', settings.topicName, 'SYSTEM.DEFAULT.TOPIC'];
    this.#grant('QMGR', '', 'DSP');
    this.#grant('QUEUE', COMMAND_QUEUE, 'PUT');
    this.#grant('QUEUE', modelQueue || DEFAULT_MODEL_QUEUE, 'GET', 'DSP');
    this.#grant(type, name, 'DSP');
    if (settings.manage !== 'apply') return;
    this.notes.add(NOTES.applied);
    this.#grant(type, name, 'CHG');
    // CRT is for a whole type of object, whichever one it is granted on.
    this.#grant(type, template, 'DSP', 'CRT');
  }

  /** The nearest of the flow's topics at or above, or else a new object that covers no more than is needed. */
  #objectFor({ topics }: PlannedEnd<unknown>, topic: string): string {
    const [nearest] = topics
      .filter(({ topicString }) => isWithin(topic, topicString))
      .sort((one, other) => other.topicString.length - one.topicString.length);
    if (nearest) return nearest.topicName;
    // MQSC cannot contain a control character, so the grant is on the level above one that has any.
    const levels = topic.split('/');
    const flawed = levels.findIndex((level) => UNPRINTABLE.test(level));
    const topicString = flawed < 0 ? topic : levels.slice(0, flawed).join('/');
    if (topicString === '') return BASE_TOPIC.topicName;
    const readable = topicString.replace(/[^A-Za-z\d]+/g, '.').slice(0, 32);
    const name = `BRIDGE.${readable}.${fingerprint(topicString).slice(-8)}`
      .toUpperCase()
      .replace(/\.+/g, '.');
    this.notes.add(NOTES.newTopic);
    this.newTopics.set(name, topicString);
    return name;
  }

  #grant(type: string, name: string, ...authorities: string[]): void {
    const object = `${name && `PROFILE(${quoted(name)}) `}OBJTYPE(${type})`;
    this.authorities.set(object, new Set([...(this.authorities.get(object) ?? []), ...authorities]));
  }
}

export function mqAuthorities(plan: Plan, needs: readonly Need[], user: string | undefined): string {
  const grants = new Grants(plan);
  const principal = user && !UNPRINTABLE.test(user) ? user : ANY_USER;
  if (principal === ANY_USER) grants.notes.add(NOTES.noUser);
  for (const need of needs) grants.add(need);
  return [
    ...[...grants.notes].flatMap(comment),
    ...[...grants.stateQueues].map(stateQueueMqsc),
    ...[...grants.lockQueues].map(lockQueueMqsc),
    ...[...grants.newTopics].map(([name, topicString]) =>
      command([`DEFINE TOPIC(${quoted(name)})`, `TOPICSTR(${quoted(topicString)})`]),
    ),
    ...[...grants.authorities].map(([object, authorities]) =>
      command([
        `SET AUTHREC ${object}`,
        `PRINCIPAL(${quoted(principal)}) AUTHADD(${[...authorities].join()})`,
      ]),
    ),
  ].join('\n');
}
