import { listOf } from '../../../lib/duplicate/rulesets/place';
import { isBlank } from '../../../lib/duplicate/rulesets/ruleset';
import { assign, checkBox, choiceBox, line, shown, type Draft } from './widgets';

const MODES = [
  ['all', 'every copy link'],
  ['some', 'chosen links'],
  ['none', 'no link (bypass)'],
] as const;

export const selectedOf = (ruleset: Draft): string[] => listOf(ruleset.SelectedOutLink).map(shown);

export function modeOf(ruleset: Draft): string {
  if (!isBlank(ruleset.PreferredOutLink)) return 'none';
  return selectedOf(ruleset).length > 0 ? 'some' : 'all';
}

/** Edits a ruleset's SelectedOutLink and PreferredOutLink. */
export function linkPicker(ruleset: Draft, [primary = '', ...copyLinks]: readonly string[]): JQuery {
  let mode = modeOf(ruleset);
  const selected = new Set(selectedOf(ruleset));
  const store = (): void => {
    const names = mode === 'some' ? [...selected] : [];
    assign(ruleset, 'SelectedOutLink', names);
    // An empty selection would mean every link.
    assign(ruleset, 'PreferredOutLink', mode !== 'all' && names.length === 0 ? primary : undefined);
    boxes.prop('hidden', mode !== 'some');
  };
  const boxOf = (name: string): JQuery =>
    checkBox(selected.has(name), name, (checked) => {
      if (checked) selected.add(name);
      else selected.delete(name);
      store();
    });
  const boxes = $('<div class="amlen-mq-ticks">').prop('hidden', mode !== 'some');
  boxes.append([...new Set([...copyLinks, ...selected])].map(boxOf));
  const choice = choiceBox(mode, 'Copy to', MODES, (chosen) => {
    mode = chosen;
    store();
  });
  return line(choice, boxes);
}
