import { oneLine } from '../../basics/words';
import type { Move } from './moves';
import { describeRemark, type Remark } from './remarks';

export const GUARANTEE =
  "Amlen's bridge delivers exactly once; this one delivers at least once, and can repeat a window of messages " +
  'after a crash or a broken connection. Check that your consumers tolerate a repeat.';

/** All text in it can quote a user's file. */
export interface Report {
  summary: string;
  problems: Remark[];
  attention: string[];
  moves: Move[];
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export const remarkLine = (remark: Remark): string => `${remark.severity}: ${describeRemark(remark)}`;

/** How a report's pieces are written out. */
interface Style {
  text(text: string): string;
  heading(text: string): string;
}

const PLAIN: Style = { text: oneLine, heading: (text) => `${text}\n${'-'.repeat(text.length)}` };
const MARKDOWN: Style = {
  // As character references, a user's marks can make no link, image or tag.
  text: (text) =>
    oneLine(text).replace(/[\\`*_[\]<>&~|#!:@]|(?<=www)\./gi, (mark) => `&#${mark.charCodeAt(0)};`),
  heading: (text) => `### ${text}`,
};

const bullets = (lines: readonly string[], style: Style): string =>
  lines.map((line) => `- ${style.text(line)}`).join('\n');
const steps = (lines: readonly string[], style: Style): string =>
  lines.map((line, index) => `${index + 1}. ${style.text(line)}`).join('\n');
const section = (title: string, body: string, style: Style): string[] =>
  body === '' ? [] : [style.heading(title), body];

function moveText({ title, why, cutOver, wayBack }: Move): string {
  const parts = [
    `Rule ${oneLine(title)}`,
    why,
    'Cut-over:',
    steps(cutOver, PLAIN),
    'Way back:',
    steps(wayBack, PLAIN),
  ];
  return parts.join('\n').replaceAll('\n', '\n  ');
}

export function reportText({ summary, problems, attention, moves }: Report): string {
  return [
    GUARANTEE,
    summary,
    ...section('Problems', problems.map(remarkLine).join('\n'), PLAIN),
    ...section('Needs attention', bullets(attention, PLAIN), PLAIN),
    ...section('Cut-over and way back', moves.map(moveText).join('\n\n'), PLAIN),
  ].join('\n\n');
}

/** For the description of the tab, which the editor shows as Markdown. */
export function tabInfo(attention: readonly string[]): string {
  const pointer = 'The description of each rule gives its cut-over steps and its way back.';
  return [GUARANTEE, pointer, ...section('Needs attention', bullets(attention, MARKDOWN), MARKDOWN)].join(
    '\n\n',
  );
}

export function ruleInfo({ why, cutOver, wayBack }: Move): string {
  return [
    why,
    ...section('Cut-over', steps(cutOver, MARKDOWN), MARKDOWN),
    ...section('Way back', steps(wayBack, MARKDOWN), MARKDOWN),
  ].join('\n\n');
}
