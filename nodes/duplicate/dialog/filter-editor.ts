import { isRecord } from '../../../lib/basics/records';
import type { FILTER_LISTS } from '../../../lib/duplicate/rulesets/filter';
import { isScalar, listOf } from '../../../lib/duplicate/rulesets/place';
import { assign, choiceBox, Lines, setPath, showRepeat, shown, textBox, type Draft } from './widgets';

type FilterList = (typeof FILTER_LISTS)[number];

/** One line. The groups of a list are runs of lines joined by "and", with "or" between them. */
interface Test {
  startsGroup: boolean;
  name: string;
  /** A pattern, or a list of ranges. */
  value: unknown;
}

const isTestValue = (value: unknown): boolean =>
  isScalar(value) || (Array.isArray(value) && value.every(isScalar));

/** An empty group, or one with more than tests in it, has no lines to stand for it. */
export function canShowFilter(saved: unknown, { onBody }: FilterList): boolean {
  return listOf(saved).every((group) => {
    if (!isRecord(group)) return false;
    const values = onBody ? listOf(group.Pattern) : Object.values(group);
    const hasOtherKeys = onBody && Object.keys(group).length > 1;
    return values.length > 0 && !hasOtherKeys && values.every(onBody ? isScalar : isTestValue);
  });
}

function testsOf(saved: unknown, { onBody }: FilterList): Test[] {
  return listOf(saved)
    .filter(isRecord)
    .flatMap((group) => {
      const entries = onBody
        ? listOf(group.Pattern).map((value) => ['', value] as const)
        : Object.entries(group);
      return entries.map(([name, value], index) => ({ startsGroup: index === 0, name, value }));
    });
}

function groupsOf(tests: readonly Test[]): Test[][] {
  const groups: Test[][] = [];
  for (const test of tests) {
    if (test.startsGroup || groups.length === 0) groups.push([]);
    groups.at(-1)?.push(test);
  }
  return groups;
}

const rangesOf = (text: string): string[] => text.match(/[[(][^\])]*[\])]|[^\s,]+/g) ?? [];

function partsOf(test: Test, { onBody }: FilterList): JQuery[] {
  const joins = [
    ['and', 'and'],
    ['or', 'or'],
  ] as const;
  const join = choiceBox(test.startsGroup ? 'or' : 'and', 'And or or', joins, (chosen) => {
    test.startsGroup = chosen === 'or';
  }).addClass('amlen-mq-join');

  let isRange = Array.isArray(test.value);
  const placeholder = (): string => (isRange ? '[1,10) (40,)' : 'Pattern');
  const store = (text: string): void => {
    test.value = isRange ? rangesOf(text) : text;
  };
  const text = listOf(test.value).map(shown).join(' ');
  const value = textBox(text, { label: 'Pattern', placeholder: placeholder() }, store).addClass(
    'amlen-mq-code',
  );
  if (onBody) return [join, $('<span class="amlen-mq-word">').text('the body matches'), value];

  const name = textBox(test.name, { label: 'Property', isField: true }, (typed) => (test.name = typed));
  const kinds = [
    ['pattern', 'matches'],
    ['range', 'is in'],
  ] as const;
  const kind = choiceBox(isRange ? 'range' : 'pattern', 'Kind of test', kinds, (chosen) => {
    isRange = chosen === 'range';
    store(String(value.attr('placeholder', placeholder()).val()));
  });
  return [join, name.addClass('amlen-mq-name'), kind, value];
}

/** Edits one of a ruleset's four lists of groups. */
export function filterEditor(ruleset: Draft, list: FilterList): { element: JQuery; add: () => void } {
  const { key, onBody } = list;
  const lines = new Lines('test', testsOf(ruleset[key], list), (test) => partsOf(test, list));
  const repeat = $('<div>');
  const element = $('<div class="amlen-mq-filter">').attr('data-key', key).append(lines.element, repeat);

  const label = (groups: Test[][]): void => {
    groups.forEach((group, index) => {
      group.forEach((test, at) => {
        setPath(lines.inputOf(test, 'Pattern'), key, index, ...(onBody ? ['Pattern', at] : [test.name]));
      });
    });
  };
  label(groupsOf(lines.items));

  element.on('input change', () => {
    const groups = groupsOf(lines.items);
    const savedOf = (group: Test[]): Draft =>
      onBody
        ? { Pattern: group.map(({ value }) => value) }
        : Object.fromEntries(group.map(({ name, value }) => [name, value]));
    assign(ruleset, key, groups.map(savedOf));
    label(groups);
    const names = groups.map((group) => group.map(({ name }) => name));
    const repeated = names.flatMap((group) => group.filter((name, at) => group.indexOf(name) < at));
    showRepeat(repeat, repeated[0], 'Join the tests with "or", or write one pattern.');
  });
  return { element, add: () => lines.add({ startsGroup: false, name: '', value: '' }) };
}
