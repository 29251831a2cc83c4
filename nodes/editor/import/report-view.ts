import type { Move } from '../../../lib/admin/import/moves';
import { describeRemark } from '../../../lib/admin/import/remarks';
import { GUARANTEE, type Report } from '../../../lib/admin/import/report';
import { lineOf } from '../problem-view';

const paragraph = (text: string): JQuery => $('<p>').text(text);
const list = (tag: 'ul' | 'ol', lines: readonly string[]): JQuery =>
  $(`<${tag}>`).append(lines.map((line) => $('<li>').text(line)));
const section = (title: string, content: JQuery[]): JQuery[] =>
  content.length > 0 ? [$('<h4>').text(title), ...content] : [];

function moveView({ title, why, cutOver, wayBack }: Move): JQuery {
  return $('<details>').append(
    $('<summary>').text(title),
    paragraph(why),
    $('<h5>').text('Cut-over'),
    list('ol', cutOver),
    $('<h5>').text('Way back'),
    list('ol', wayBack),
  );
}

export function reportView({ summary, problems, attention, moves }: Report): JQuery[] {
  const lines = problems.map((remark) => lineOf({ ...remark, field: '', message: describeRemark(remark) }));
  return [
    paragraph(GUARANTEE),
    $('<p>').append($('<strong>').text(summary)),
    ...section('Problems', lines),
    ...section('Needs attention', attention.length > 0 ? [list('ul', attention)] : []),
    ...section('Cut-over and way back', moves.map(moveView)),
  ];
}
