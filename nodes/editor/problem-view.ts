import { isError, type FieldProblem } from '../../lib/rules/problem';
import type { Form } from './form';

const ICONS = { error: 'fa-times-circle', warning: 'fa-exclamation-triangle' };

function lineOf({ severity, field, message }: FieldProblem): JQuery {
  return $('<div>', { class: `amlen-mq-problem amlen-mq-${severity}`, 'data-field': field }).append(
    $('<i>', { class: `fa ${ICONS[severity]}`, role: 'img', 'aria-label': severity }),
    $('<span>').text(message),
  );
}

/** Shows each problem under its field, and those without one, such as wiring, under the form. */
export function showProblems(form: Form, problems: readonly FieldProblem[]): void {
  const distinct = [...new Map(problems.map((problem) => [problem.message, problem])).values()];
  for (const [name, input] of form.inputs) {
    const invalid = distinct.some((problem) => problem.field === name && isError(problem));
    input.attr('aria-invalid', String(invalid));
    // Node-RED also marks a reference, when the node that it names is missing or invalid.
    if (invalid || !(form.isNodeReds(name) && input.is('select'))) input.toggleClass('input-error', invalid);
  }

  // Leaving a field refreshes the form. Unchanged lines stay, so that a click or selection on them holds.
  const shown = JSON.stringify(distinct);
  if (form.root.data('problems') === shown) return;
  form.root.data('problems', shown).find('.amlen-mq-problem').remove();
  for (const problem of distinct) {
    const row = form.input(problem.field).closest('.form-row');
    const hint = row.children('.amlen-mq-hint').first();
    if (hint.length > 0) hint.before(lineOf(problem));
    else (row.length > 0 ? row : form.root).append(lineOf(problem));
  }
}
