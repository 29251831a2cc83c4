import { isError } from '../../../lib/rules/problem';
import { canvasProblems } from '../canvas-problems';
import { lineOf } from '../problem-view';
import { part, reveal, Section } from '../elements';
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
