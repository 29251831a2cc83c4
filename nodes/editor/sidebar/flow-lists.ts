import { isError } from '../../../lib/common/diagnostics';
import { TOPIC_NODE } from '../../../lib/config/schemas/node-types';
import { sentencesOf, type DefinitionStatus } from '../../../lib/topology/sync-status';
import { lookOfSyncStatus } from '../../runtime/state-looks';
import { canvasProblems } from '../canvas-problems';
import { part, reveal, Section, showLook } from '../elements';
import { lineOf } from '../problem-view';
import { plural } from './numbers';

/** What is wrong with the flow on the canvas, deployed or not. Nodes with errors come first. */
export function problemList(): Section {
  const section = new Section('Problems');
  section.element.addClass('amlen-mq-problem-list');
  let shown = '';

  canvasProblems.onChange(() => {
    const entries = canvasProblems.all
      .map(({ node, problems }) => ({
        id: node.id,
        label: RED.utils.getNodeLabel(node, node.type),
        problems,
      }))
      .sort((one, other) => Number(other.problems.some(isError)) - Number(one.problems.some(isError)));
    if (JSON.stringify(entries) === shown) return;
    shown = JSON.stringify(entries);

    const items = entries.map(({ id, label, problems }) =>
      part('card', 'li')
        .append(part('name', 'button').attr('type', 'button').text(label), problems.map(lineOf))
        .on('click', () => reveal(id)),
    );
    const all = entries.flatMap(({ problems }) => problems);
    const errors = all.filter(isError).length;
    const counts = { error: errors, warning: all.length - errors };
    const words = Object.entries(counts).flatMap(([noun, count]) => (count > 0 ? plural(count, noun) : []));
    section.fill(items, words.join(', '));
  });
  return section;
}

function cardOf(definition: DefinitionStatus): JQuery {
  const { id, type, object, queueManager, state, severity, clusterState } = definition;
  const mark = part('mark', 'span');
  showLook(mark, lookOfSyncStatus(definition));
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

/** Whether each deployed cluster topic and alias matches its queue manager. */
export class DefinitionList {
  readonly section = new Section('Topics and aliases');
  /** By all that they show, so that only a card that changes is made again. */
  #cards = new Map<string, JQuery>();

  update(definitions: readonly DefinitionStatus[], matches: (texts: string[]) => boolean): void {
    const cards = new Map<string, JQuery>();
    for (const definition of definitions) {
      const content = JSON.stringify(definition);
      const card = this.#cards.get(content) ?? cardOf(definition);
      const { object, state, queueManager, reason } = definition;
      cards.set(content, card.prop('hidden', !matches([object, state, queueManager, reason])));
    }
    this.#cards = cards;
    const troubled = definitions.filter(({ severity }) => severity).length;
    this.section.fill(cards.values(), troubled > 0 ? plural(troubled, 'problem') : '');
  }
}
