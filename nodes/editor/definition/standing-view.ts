import { SEVERITIES, sentencesOf, type Standing } from '../../../lib/topology/standing';
import type { Form } from '../form';

function iconOf({ state }: Standing): string {
  const severity = SEVERITIES[state];
  if (severity) return severity === 'error' ? 'fa-times-circle' : 'fa-exclamation-triangle';
  if (state === 'checking') return 'fa-spinner fa-spin';
  return state === 'agrees' ? 'fa-check-circle' : 'fa-info-circle';
}

/** Fills the box of `partials/definition.html`, or hides it. */
export function showStanding(form: Form, shown: Standing | undefined, queueManager: string): void {
  const box = form.part('standing').toggle(shown !== undefined);
  // Leaving a field refreshes the form. What is unchanged stays, so that a selection on it holds.
  const content = JSON.stringify([shown, queueManager]);
  if (!shown || box.data('shown') === content) return;
  box.data('shown', content).attr('data-state', shown.state);

  const { state, differences } = shown;
  const summary = state === 'differs' ? { ...shown, reason: `${queueManager} has other values` } : shown;
  form.part('standing-icon').attr('class', `fa ${iconOf(shown)}`);
  form.part('standing-text').text(sentencesOf(summary));
  form.part('read').prop('disabled', state === 'checking');
  form.part('holder').text(queueManager);
  form.part('differing').toggle(differences.length > 0);
  const rows = differences.map(({ label, wanted, held }) =>
    $('<tr>').append([label, wanted, held].map((text) => $('<td>').text(text))),
  );
  form.part('differences').empty().append(rows);
}
