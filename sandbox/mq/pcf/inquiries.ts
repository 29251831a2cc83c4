/** The commands that read objects. */
import type { PcfParameter, PcfValue } from '../../../lib/connectors/mq/codec/pcf';
import { PCF } from '../../../lib/connectors/mq/codec/pcf-constants';
import { MQC } from '../../../lib/connectors/mq/constants';
import { NAME_BYTES } from '../../../lib/topology/attributes';
import type { Definition } from '../../mqsc/catalogue';
import { QUEUE_TYPES, type AttributeValues } from '../../mqsc/object-types';
import { stampOf } from '../descriptor';
import { reasonOfRefusal, refuseIf } from '../refusal';
import { advertised, isQueueManagerAlias, type Advertised, type RoutingHost } from '../resolution';
import type { Security } from '../security';
import type { TopicTree } from '../topic-tree';
import { QUEUE, QUEUE_MANAGER, QUEUE_TYPE_CODES, toParameters, TOPIC } from './attributes';
import type { Request } from './request';

/** One reply: an object's attributes, or why they are withheld. */
export type Answer = PcfParameter[] | { reason: number };

/** What inquiries read of a queue manager. */
export interface InquiryHost extends RoutingHost {
  readonly id: string;
  readonly security: Security;
  readonly tree: TopicTree;
  readonly peers: readonly InquiryHost[];
}

interface Found {
  name: string;
  parameters: PcfParameter[];
}

export const INQUIRIES = new Map<number, (manager: InquiryHost, request: Request) => Answer[]>([
  [PCF.MQCMD_INQUIRE_Q_MGR, inquireQueueManager],
  [PCF.MQCMD_INQUIRE_CLUSTER_Q_MGR, inquireMembers],
  [PCF.MQCMD_INQUIRE_Q, inquireQueues],
  [PCF.MQCMD_INQUIRE_Q_NAMES, inquireQueueNames],
  [PCF.MQCMD_INQUIRE_TOPIC, inquireTopics],
]);

/** These come whether or not they are asked for. */
const IDENTIFYING: number[] = [
  PCF.MQCA_Q_MGR_NAME,
  PCF.MQCA_CLUSTER_Q_MGR_NAME,
  PCF.MQCA_Q_NAME,
  PCF.MQIA_Q_TYPE,
  PCF.MQIA_CLUSTER_Q_TYPE,
  PCF.MQCA_TOPIC_NAME,
  PCF.MQIA_TOPIC_TYPE,
];

function inquireQueueManager(manager: InquiryHost, request: Request): Answer[] {
  const { name, id, attributes } = manager;
  const parameters = toParameters(QUEUE_MANAGER, { QMNAME: name, QMID: id, ...attributes });
  return answer(manager, request, name, PCF.MQIACF_Q_MGR_ATTRS, [{ name, parameters }]);
}

function inquireMembers(manager: InquiryHost, request: Request): Answer[] {
  const pattern = request.name(PCF.MQCA_CLUSTER_Q_MGR_NAME);
  const given = request.optional(PCF.MQCA_CLUSTER_NAME);
  const members = membersOf(manager);
  const cluster = typeof given === 'string' && !given.endsWith('*') ? given : clusterNameOf(members);
  const found = members.map(({ name, id }) => ({
    name,
    parameters: toParameters(QUEUE_MANAGER, { CLUSQMGR: name, CLUSTER: cluster, QMID: id }),
  }));
  return answer(manager, request, pattern, PCF.MQIACF_CLUSTER_Q_MGR_ATTRS, found);
}

function inquireQueues(manager: InquiryHost, request: Request): Answer[] {
  const pattern = request.name(PCF.MQCA_Q_NAME);
  const type = request.optional(PCF.MQIA_Q_TYPE) ?? PCF.MQQT_ALL;
  const withCluster = request.optional(PCF.MQIACF_CLUSTER_INFO) !== undefined || type === PCF.MQQT_CLUSTER;
  const own = manager.catalogue.all(...QUEUE_TYPES).map((definition) => ({
    QUEUE: definition.name,
    TYPE: definition.type,
    ...valuesOf(definition),
    ...(definition.type === 'QLOCAL' && { CURDEPTH: manager.queueOf(definition).currentDepth }),
  }));
  const shared = (withCluster ? membersOf(manager) : []).flatMap((host) =>
    host.catalogue
      .all(...QUEUE_TYPES)
      .flatMap(({ name }) => advertised(host.catalogue, name) ?? [])
      .map((definition) => clusterQueue(definition, host)),
  );
  const found = [
    ...own.filter(({ TYPE }) => [PCF.MQQT_ALL, QUEUE.TYPE?.codes?.[TYPE]].includes(type as number)),
    ...shared,
  ].map((values) => ({ name: String(values.QUEUE), parameters: toParameters(QUEUE, values) }));
  return answer(manager, request, pattern, PCF.MQIACF_Q_ATTRS, found);
}

function inquireQueueNames(manager: InquiryHost, request: Request): Answer[] {
  const pattern = request.name(PCF.MQCA_Q_NAME);
  const code = request.optional(PCF.MQIA_Q_TYPE) ?? PCF.MQQT_ALL;
  request.expectNoMore();
  const types = QUEUE_TYPES.filter((type) => code === PCF.MQQT_ALL || code === QUEUE_TYPE_CODES[type]);
  refuseIf(types.length === 0, PCF.MQRCCF_Q_TYPE_ERROR);
  const names = manager.catalogue.all(...types).map(({ name }) => name);
  const strings = names.filter((name) => isNamedBy(pattern, name)).map((name) => name.padEnd(NAME_BYTES));
  return [[{ id: PCF.MQCACF_Q_NAMES, value: { strings } }]];
}

const isNamedBy = (pattern: string, name: string): boolean =>
  pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** A cluster's copy has only the attributes that a put needs. */
function clusterQueue(definition: Advertised, host: InquiryHost): AttributeValues {
  const { DESCR, CLUSTER, PUT, DEFBIND, DEFPRTY, DEFPSIST, DEFPRESP } = definition.attributes;
  const codes = { QLOCAL: PCF.MQCQT_LOCAL_Q, QALIAS: PCF.MQCQT_ALIAS_Q, QREMOTE: PCF.MQCQT_REMOTE_Q };
  return {
    QUEUE: definition.name,
    TYPE: 'QCLUSTER',
    CLUSQT: isQueueManagerAlias(definition) ? PCF.MQCQT_Q_MGR_ALIAS : codes[definition.type],
    ...{ CLUSQMGR: host.name, QMID: host.id, DESCR, CLUSTER, PUT, DEFBIND, DEFPRTY, DEFPSIST, DEFPRESP },
  };
}

function inquireTopics(manager: InquiryHost, request: Request): Answer[] {
  const pattern = request.name(PCF.MQCA_TOPIC_NAME);
  const clusterInfo = request.optional(PCF.MQIACF_CLUSTER_INFO) !== undefined;
  const type = request.optional(PCF.MQIA_TOPIC_TYPE) ?? PCF.MQTOPT_LOCAL;
  const describe = (definition: Definition, more: AttributeValues): Found => ({
    name: definition.name,
    parameters: toParameters(TOPIC, { TOPIC: definition.name, ...more, ...valuesOf(definition) }),
  });
  const own = type === PCF.MQTOPT_CLUSTER ? [] : manager.catalogue.all('TOPIC');
  const shared = clusterInfo || type !== PCF.MQTOPT_LOCAL ? manager.tree.clusterTopics : [];
  return answer(manager, request, pattern, PCF.MQIACF_TOPIC_ATTRS, [
    ...own.map((definition) => describe(definition, { TYPE: 'LOCAL' })),
    ...shared.map(({ definition, host, state }) =>
      describe(definition, { TYPE: 'CLUSTER', CLSTATE: state, CLUSQMGR: host.name, QMID: host.id }),
    ),
  ]);
}

const membersOf = (manager: InquiryHost): InquiryHost[] =>
  manager.catalogue.inCluster ? [manager, ...manager.peers] : [];

/** The one cluster goes by any name. This is the first that an object uses. */
function clusterNameOf(members: InquiryHost[]): string {
  const names = members
    .flatMap(({ catalogue }) => catalogue.all('TOPIC', 'QLOCAL', 'QALIAS', 'QREMOTE'))
    .map(({ attributes }) => attributes.CLUSTER);
  return names.find(Boolean) ?? 'SANDBOX';
}

function valuesOf({ attributes, alteredAt }: Definition): AttributeValues {
  const { date, time } = stampOf(alteredAt);
  return { ...attributes, ALTDATE: date, ALTTIME: time };
}

/** One answer for each object that the pattern names, with the attributes that the request lists. */
function answer(
  manager: InquiryHost,
  request: Request,
  pattern: string,
  listId: number,
  all: Found[],
): Answer[] {
  const isListed = selectionOf(request.optional(listId));
  const passes = request.filter();
  request.expectNoMore();
  const found = all.filter(({ name, parameters }) => isNamedBy(pattern, name) && passes(parameters));
  refuseIf(found.length === 0, MQC.MQRC_UNKNOWN_OBJECT_NAME);
  return found.map(({ name, parameters }) => {
    const reason = reasonOfRefusal(() => manager.security.checkAuthority('dsp', name));
    return reason ? { reason } : parameters.filter(({ id }) => IDENTIFYING.includes(id) || isListed(id));
  });
}

function selectionOf(list: PcfValue = [PCF.MQIACF_ALL]): (id: number) => boolean {
  refuseIf(!Array.isArray(list), PCF.MQRCCF_CFIN_PARM_ID_ERROR);
  const ids = list as number[];
  return (id) => ids.includes(PCF.MQIACF_ALL) || ids.includes(id);
}
