import type { Saved } from '../../lib/settings/fields';
import { ALIAS_FIELDS, readAlias, type AliasSettings } from '../../lib/settings/mq-alias';
import { ALIAS_NODE, SERVER_NODES } from '../../lib/settings/node-types';
import { ALIAS_ATTRIBUTES, ALIAS_KEYS, type Alias, type AliasKey } from '../../lib/topology/alias-attributes';
import { compareAlias, isAlias, type QueueHoldings } from '../../lib/topology/compare-alias';
import { aliasMqsc } from '../../lib/topology/mqsc';
import { DefinitionView, type DefinitionKind } from '../editor/definition/definition-view';
import { MANAGE_OPTIONS, rowOf } from '../editor/definition/rows';
import { surroundingsOf } from '../editor/definition/surroundings';
import type { Form } from '../editor/form';
import type { NodeSpec, Update } from '../editor/node-spec';
import { homeOf, showRoute } from './dialog/route-preview';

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

const KIND: DefinitionKind<AliasSettings, QueueHoldings> = {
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
    const around = surroundingsOf(flow?.plan.aliases, flow?.id);
    view.update(alias, around.queueManager);
    const home = homeOf(alias, around, view.holdings);
    form.part('note-rqmname').text(alias.alias && useOf(alias, home.name));
    showRoute(form, alias, home, flow?.plan);
  };
}

export const mqAlias: NodeSpec<AliasSettings> = {
  type: ALIAS_NODE,
  fields: ALIAS_FIELDS,
  read: readAlias,
  hasUsers: false,
  references: { connection: SERVER_NODES.mq },
  options: { manage: MANAGE_OPTIONS },
  describe,
  layOut,
  prepare,
};
