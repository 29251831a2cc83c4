import type { Plan } from '../../lib/config/plan';
import { traceFrom } from '../../lib/config/remote-queues';
import { ALIAS_FIELDS, readAlias, type AliasSettings } from '../../lib/config/schemas/definitions';
import { isVariable, type Saved } from '../../lib/config/schemas/fields';
import { ALIAS_NODE, SERVER_NODES } from '../../lib/config/schemas/node-types';
import { ALIAS_ATTRIBUTES, ALIAS_KEYS, type Alias, type AliasKey } from '../../lib/topology/attributes';
import { compareAlias, directoryOf, isAlias, type LiveQueues } from '../../lib/topology/compare';
import { aliasMqsc } from '../../lib/topology/mqsc';
import {
  assumedDirectory,
  describeHop,
  describeUnread,
  flawOf,
  withAliases,
  type Directory,
  type Trace,
} from '../../lib/topology/resolver';
import {
  DefinitionView,
  MANAGE_OPTIONS,
  rowOf,
  otherDefinitionsOf,
  type DefinitionKind,
  type OtherDefinitions,
} from '../editor/definition/definition-view';
import type { Form } from '../editor/form';
import type { NodeSpec, Update } from '../editor/node-spec';

/** The alias's own queue manager, as it will be with the alias. */
function homeOf(alias: Alias, others: OtherDefinitions<Alias>, liveObjects?: LiveQueues): Directory {
  const aliases = [alias, ...others.applied];
  // An object that this user may not display would be mistaken for a dead end.
  if (liveObjects && !liveObjects.isPartial) return withAliases(directoryOf(liveObjects), aliases);
  return assumedDirectory(others.queueManager || 'The queue manager', [...aliases, ...others.described]);
}

function outcomeOf(trace: Trace): string {
  const { end, queueManager, hops } = trace;
  if (end === 'delivered') return 'It arrives.';
  if (end === 'leaves') return `It is on its way to ${queueManager}. What lies beyond is not in this flow.`;
  if (end === 'loop') return `Dead end. ${flawOf(trace) ?? ''}`;
  return hops.length > 1
    ? 'Dead end: the put succeeds, but the message does not arrive.'
    : 'Dead end: the put fails.';
}

/** Shows each queue manager that a put passes: one to the name that is typed, or else to the alias. */
function showRoute(form: Form, alias: Alias, home: Directory, plan: Plan): void {
  const sample = form.part('target').attr('placeholder', alias.alias);
  const target = String(sample.val()).trim() || alias.alias;
  const isKnown = target !== '' && ![alias.alias, alias.rqmname, alias.xmitq, home.name].some(isVariable);
  sample.closest('.form-row').toggle(isKnown);
  if (!isKnown) return;

  const trace = traceFrom(plan, home, target);
  const lines = trace.hops.map((hop) => $('<li>').text(describeHop(hop)));
  form.part('hops').empty().append(lines);
  const isDeadEnd = flawOf(trace) !== undefined;
  form.part('outcome').text(outcomeOf(trace)).toggleClass('amlen-mq-dead-end', isDeadEnd);
  form.part('assumed').text(describeUnread(trace));
}

function describe({ alias, rqmname, xmitq }: Alias): string {
  if (!alias) return 'MQ alias';
  return `${alias} → ${rqmname || 'any instance'}${xmitq && ` through ${xmitq}`}`;
}

/** Which of an alias's uses this one is. */
function useOf({ alias, rqmname, xmitq }: Alias, home: string): string {
  if (rqmname === '') return 'Blank: the cluster picks an instance of the queue, as on a gateway.';
  if (rqmname === home) return `Retargets: messages for ${alias} are delivered here.`;
  if (rqmname !== alias) return `Remaps: messages for ${alias} go to ${rqmname}.`;
  return xmitq
    ? `Multi-hop: messages for ${alias} keep that name, and leave through ${xmitq}.`
    : 'For multi-hop, also name the transmission queue to the next queue manager.';
}

const KIND: DefinitionKind<AliasSettings, LiveQueues> = {
  noun: 'alias',
  table: ALIAS_ATTRIBUTES,
  path: 'queues',
  read: readAlias,
  compare: compareAlias,
  loadable: ({ queues }) =>
    new Map(
      queues
        .filter((queue) => isAlias(queue) && !queue.alias.startsWith('SYSTEM.'))
        .map((queue) => [describe(queue), queue]),
    ),
  mqsc: aliasMqsc,
};

function layOut(root: JQuery): void {
  const rowFor = (key: AliasKey): JQuery => rowOf(key, ALIAS_ATTRIBUTES[key]);
  root.find('[data-part="attributes"]').append(ALIAS_KEYS.map(rowFor));
  root.find('[data-part="statistics"]').append(rowFor('altdate'), rowFor('alttime'));
}

function prepare(form: Form, node: Saved): Update<AliasSettings> {
  const view = new DefinitionView(KIND, form, node);
  form.input('xmitq').attr('placeholder', 'Blank: the one named after the remote queue manager');
  form.input('cluster').attr('placeholder', 'Optional: tells a cluster of the alias');
  return (alias, flow) => {
    const others = otherDefinitionsOf(flow.plan.aliases, flow.id);
    view.update(alias, others.queueManager);
    const home = homeOf(alias, others, view.liveObjects);
    form.part('note-rqmname').text(alias.alias && useOf(alias, home.name));
    showRoute(form, alias, home, flow.plan);
  };
}

export const mqAlias: NodeSpec<AliasSettings> = {
  type: ALIAS_NODE,
  fields: ALIAS_FIELDS,
  read: readAlias,
  hasUsers: false,
  references: { connection: SERVER_NODES.mq },
  options: { manage: MANAGE_OPTIONS },
  names: ({ connection: server }) => ({ xmitq: { server, use: 'transmission queue' } }),
  describe,
  layOut,
  prepare,
};
