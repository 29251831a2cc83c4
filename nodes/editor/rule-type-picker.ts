import { describeEnd, RULE_TYPES, ruleTypeOf, type End } from '../../lib/rules/rule-types';
import { isVariable } from '../../lib/settings/fields';
import { optionOf, type Form } from './form';

function fill(list: JQuery, ends: readonly End[], chosen: End | undefined): void {
  const choices = [...new Set(ends.map(describeEnd))];
  list.empty().append(choices.map((words) => optionOf(words, words)));
  if (!chosen) list.prepend(optionOf('', 'Choose…'));
  list.val(chosen ? describeEnd(chosen) : '');
}

/** Drives the rule's hidden type number from two lists, "From" and "To". */
export function createTypePicker(form: Form): void {
  const [from, to] = [form.part('from'), form.part('to')];
  const entry = (): unknown => form.input('ruleType').val();

  function show(): void {
    const value = entry();
    const type = ruleTypeOf(Number(value));
    const reachable = RULE_TYPES.filter(
      (other) => type && describeEnd(other.from) === describeEnd(type.from),
    );
    fill(
      from,
      RULE_TYPES.map((other) => other.from),
      type?.from,
    );
    fill(
      to,
      reachable.map((other) => other.to),
      type?.to,
    );
    form.part('type-number').text(isVariable(value) ? value : type ? `Type ${type.number}` : '');
  }

  from.add(to).on('change', () => {
    const candidates = RULE_TYPES.filter((type) => describeEnd(type.from) === from.val());
    const chosen = candidates.find((type) => describeEnd(type.to) === to.val()) ?? candidates[0];
    if (chosen) form.enter('ruleType', chosen.number);
    show();
  });
  show();
}
