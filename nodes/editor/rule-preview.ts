import { checkEnd, rootOf } from '../../lib/rules/names';
import { quote } from '../../lib/rules/problem';
import { route, type Mapping } from '../../lib/rules/routing';
import { describeEnd } from '../../lib/rules/rule-types';
import { isVariable } from '../../lib/settings/fields';
import type { Form } from './form';

const exampleFor = ({ type, source }: Mapping): string =>
  type.from.kind === 'subtree' ? `${rootOf(source)}/a/b` : source;

function hasValidEnds({ type, source, destination }: Mapping): boolean {
  const findings = [checkEnd(source, type.from, 'source'), checkEnd(destination, type.to, 'destination')];
  return findings.every((finding) => finding?.severity !== 'error');
}

function outcomeOf(mapping: Mapping, sample: string): string {
  if (isVariable(mapping.source) || isVariable(mapping.destination))
    return 'Depends on an environment variable, which only the runtime knows.';
  const result = route(mapping, sample);
  switch (result.outcome) {
    case 'mapped': {
      const { side, kind } = mapping.type.to;
      const place = describeEnd({ side, kind: kind === 'subtree' ? 'topic' : kind });
      return `Lands on ${place} ${quote(result.destination)}.`;
    }
    case 'unmatched':
      return 'This rule does not take it.';
    case 'undeliverable':
      return `Undeliverable: ${result.reason}. ${result.cure}`;
  }
}

/** Says where the sample topic lands, or an example while none is typed. */
export function showPreview(form: Form, mapping: Mapping | undefined): void {
  const complete = mapping !== undefined && hasValidEnds(mapping);
  const sample = form.part('sample');
  sample.closest('.form-row').toggle(complete);
  if (!complete) return;
  const example = exampleFor(mapping);
  sample.attr('placeholder', example);
  form.part('landing').text(outcomeOf(mapping, String(sample.val()) || example));
}
