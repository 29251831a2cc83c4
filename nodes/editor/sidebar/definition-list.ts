import { TOPIC_NODE } from '../../../lib/settings/node-types';
import { sentencesOf, type DefinitionStatus } from '../../../lib/topology/standing';
import { lookOfStanding } from '../../runtime/state-looks';
import { part, reveal, Section, showLook } from '../elements';
import { plural } from './numbers';

function cardOf(definition: DefinitionStatus): JQuery {
  const { id, type, object, queueManager, state, severity, clusterState } = definition;
  const mark = part('mark', 'span');
  showLook(mark, lookOfStanding(definition));
  const what = `${type === TOPIC_NODE ? 'Topic' : 'Alias'}${queueManager && ` on ${queueManager}`}`;
  const name = part('name', 'button').attr({ type: 'button', title: object });
  return part('card', 'li')
    .attr('data-id', id)
    .append(
      part('row').append(mark, name.text(object || id), part('state', 'span').text(state)),
      part('route').text(clusterState ? `${what}, cluster state ${clusterState}` : what),
      state === 'agrees' ? [] : part(severity ?? 'muted', 'p').text(sentencesOf(definition)),
    )
    .on('click', () => reveal(id));
}

/** How each deployed cluster topic and alias stands with its queue manager. */
export class DefinitionList {
  readonly section = new Section('Topics and aliases');
  /** By all that they show, so that only a card that changes is made again. */
  #cards = new Map<string, JQuery>();

  update(definitions: readonly DefinitionStatus[], matches: (texts: string[]) => boolean): void {
    const cards = new Map<string, JQuery>();
    for (const definition of definitions) {
      const content = JSON.stringify(definition);
      const card = this.#cards.get(content) ?? cardOf(definition);
      const { object, state, queueManager } = definition;
      cards.set(content, card.prop('hidden', !matches([object, state, queueManager])));
    }
    this.#cards = cards;
    const troubled = definitions.filter(({ severity }) => severity).length;
    this.section.fill([...cards.values()], troubled > 0 ? plural(troubled, 'problem') : '');
  }
}
