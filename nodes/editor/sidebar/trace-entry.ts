import type { Outcome, OutputRecord, TraceRecord } from '../../../lib/trace/record';
import { icon, part } from '../elements';
import { tableOf } from './action-dialog';
import { durationText, exactly, plural, timeText } from './numbers';

const OUTCOMES: Record<Outcome, [icon: string, words: string, meaning: string]> = {
  'in-flight': ['ellipsis-h', 'In flight', 'It is not yet settled.'],
  retrying: ['repeat', 'Retrying', 'An attempt did not deliver it, and it gets another.'],
  held: ['hand-paper-o', 'Held', 'It is undeliverable, cannot be moved, and blocks its rule.'],
  committed: ['check', 'Committed', 'Its destination has committed it.'],
  acknowledged: ['check', 'Acknowledged', 'A settle node, a web service or the end of the flow settled it.'],
  filtered: ['filter', 'Filtered', 'The flow dropped it, and "If dropped" says to acknowledge.'],
  unmatched: ['filter', 'Unmatched', 'No rule matches it, so it was acknowledged unsent.'],
  'repeat-skipped': ['clone', 'Repeat skipped', 'It has the idempotency key of an earlier message.'],
  'dead-lettered': ['ban', 'Dead-lettered', 'It was undeliverable, and was moved.'],
  discarded: ['trash', 'Discarded', 'It was undeliverable, and is gone.'],
  failed: ['times', 'Failed', 'Its out-node failed it. It went to a catch node or its sender, or was saved.'],
  saved: ['save', 'Saved', 'It went to the saved messages.'],
  returned: ['undo', 'Returned', 'It was not acknowledged, so its source delivers it again.'],
  'in-doubt': ['question', 'In doubt', 'The outcome of its commit was not known.'],
};

const EXACT_TIME: Intl.DateTimeFormatOptions = {
  year: 'numeric',
  month: 'numeric',
  day: 'numeric',
  hour: 'numeric',
  minute: 'numeric',
  second: 'numeric',
  fractionalSecondDigits: 3,
};

const exactTime = (time: string): string => new Date(time).toLocaleString(undefined, EXACT_TIME);

function placeOf({ kind, name, queueManager }: OutputRecord): string {
  return `${kind} ${name}${queueManager ? ` at ${queueManager}` : ''}`;
}

function routeOf({ source, movedTo, outputs, outputCount, requests }: TraceRecord): string {
  const more = outputCount > 1 ? ` and ${exactly(outputCount - 1)} more` : '';
  const to = movedTo ?? (outputs[0] && outputs[0].name + more) ?? requests?.at(-1)?.name;
  return `${source?.name ?? 'Another node'}${to === undefined ? '' : ` → ${to}`}`;
}

function rowsOf(record: TraceRecord): [string, string][] {
  const { source, readAt, endedAt, outputs, outcome, reason, code = '' } = record;
  const notes = [record.wasSaved && 'from the saved messages', record.redelivered && 'redelivered'];
  const isThrough = outcome === 'committed' || outcome === 'acknowledged';
  const unshown = record.outputCount - outputs.length;
  const rows: [string, string | undefined][] = [
    ['Outcome', OUTCOMES[outcome][2]],
    [
      isThrough ? 'Earlier failure' : 'Reason',
      reason?.includes(code) ? reason : reason && `${reason} [${code}]`,
    ],
    ['Key', record.key],
    [
      'From',
      [source ? `${source.kind} ${source.name}` : 'Another node', ...notes.filter(Boolean)].join(', '),
    ],
    ...(record.requests ?? []).map((request): [string, string] => [
      'Request to',
      `${placeOf(request)}\nas ${request.id ?? ''}`,
    ]),
    ...outputs.map((output): [string, string] => {
      const byRule = output.rule === undefined || output.rule === record.rule ? '' : `, by ${output.rule}`;
      return ['Sent to', `${placeOf(output)}${byRule}${output.id ? `\nas ${output.id}` : ''}`];
    }),
    ['', unshown > 0 ? `and ${plural(unshown, 'more output')}` : undefined],
    ['Moved to', record.movedTo],
    ['Id at source', record.id],
    ['Correlation id', record.correlationId],
    ['Trace id', record.traceId],
    ['Read', exactTime(readAt)],
    [
      'Ended',
      endedAt && `${exactTime(endedAt)}, after ${durationText(Date.parse(endedAt) - Date.parse(readAt))}`,
    ],
    ['Attempts', exactly(record.attempts)],
  ];
  return rows.filter((row): row is [string, string] => row[1] !== undefined);
}

/** One line, which opens to all that the trace has of a message. */
export function entryView(record: TraceRecord): JQuery {
  const [iconName, words] = OUTCOMES[record.outcome];
  const cell = (name: string, text: string): JQuery =>
    part(`trace-${name}`, 'span').text(text).attr('title', text);
  const summary = $('<summary>').append(
    icon('angle-down'),
    cell('time', timeText(Date.parse(record.readAt))),
    cell('key', record.key ?? '–'),
    cell('rule', record.rule),
    cell('route', routeOf(record)),
    part('trace-outcome', 'span')
      .toggleClass('amlen-mq-error', record.isTrouble)
      .append(icon(iconName), $('<span>').text(words)),
  );
  return part('trace-entry', 'details').append(summary, tableOf(rowsOf(record)));
}
