import type { HeldMessage } from '../../../lib/admin/statistics/figures';
import { part } from '../elements';
import { plural, timeText } from './numbers';

function tableOf(rows: readonly (readonly [string, string])[]): JQuery {
  return part('facts', 'dl').append(
    rows.flatMap(([name, value]) => [$('<dt>').text(name), $('<dd>').text(value)]),
  );
}

/** Why a message is held, and what it holds. */
export function viewOf(held: HeldMessage): JQuery[] {
  const { text, isWhole } = held.preview;
  return [
    tableOf([
      ['Held since', timeText(held.since)],
      ['Undeliverable', held.why],
      ['Not moved', held.refusal],
    ]),
    tableOf([
      ['Message id', held.messageId ?? 'None'],
      ['From', held.origin],
      ['Size', plural(held.size, 'byte')],
      ...held.fields,
    ]),
    part('body', 'pre')
      .attr({ tabindex: 0, 'aria-label': 'Body' })
      .text(text)
      .prop('hidden', text === ''),
    part('muted', 'p')
      .text('This is the start of the body. Download it for the rest.')
      .prop('hidden', isWhole),
  ];
}

export function fileNameOf({ rule, messageId, key }: HeldMessage): string {
  const plain = (text: string): string => text.replace(/[^\w-]+/g, '_').slice(0, 60);
  return `${plain(rule)}-${plain(messageId ?? key)}.bin`;
}
