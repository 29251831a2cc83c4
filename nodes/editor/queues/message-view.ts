import { capitalised } from '../../../lib/common/words';
import type { DeadLetterView, MessageView } from '../../../lib/queues/views';
import { button, part, show } from '../elements';
import { tableOf } from '../sidebar/action-dialog';
import { exactly, plural } from '../sidebar/numbers';
import { describeOrigin, reasonOf } from './message-rows';
import { sentencesOf } from './widgets';

const BYTES_PER_LINE = 16;
const ID_FIELDS = ['MsgId', 'CorrelId', 'GroupId'];
const MEANINGS: Record<string, Record<string, string | undefined> | undefined> = {
  MsgType: { 1: 'request', 2: 'reply', 4: 'report', 8: 'datagram' },
  Persistence: { 0: 'not persistent', 1: 'persistent' },
  Expiry: { '-1': 'unlimited' },
};

const bytesOf = (hex: string): string[] => hex.match(/../g) ?? [];
const lettersOf = (bytes: string[]): string =>
  String.fromCharCode(...bytes.map((byte) => parseInt(byte, 16)));

function hexDump(hex: string): string {
  const lines = (hex.match(new RegExp(`.{1,${BYTES_PER_LINE * 2}}`, 'g')) ?? []).map((digits, index) => {
    const bytes = bytesOf(digits);
    const offset = (index * BYTES_PER_LINE).toString(16).padStart(4, '0');
    return `${offset}  ${bytes.join(' ').padEnd(BYTES_PER_LINE * 3)} ${lettersOf(bytes).replace(/[^ -~]/g, '.')}`;
  });
  return lines.join('\n');
}

function meaningOf(name: string, value: string | number): string | undefined {
  // Many programs put text in an id.
  if (ID_FIELDS.includes(name)) return /^([!-~][ -~]*?)[ \0]*$/.exec(lettersOf(bytesOf(String(value))))?.[1];
  if (name === 'Expiry' && Number(value) > 0) return `${exactly(Number(value) / 10)} s left`;
  return MEANINGS[name]?.[value];
}

function section(title: string, aside: string, ...content: JQuery[]): JQuery {
  const summary = $('<summary>').append($('<strong>').text(title), part('muted', 'span').text(aside));
  return part('section', 'details').attr({ open: '', 'data-section': title }).append(summary, content);
}

function deadLetterSection(letter: DeadLetterView): JQuery {
  const { text, origin, by, at, needsDestination } = letter;
  const rows: [string, string | undefined][] = [
    ['Why', text && capitalised(text)],
    ['Reason code', reasonOf(letter)],
    ['From', origin && capitalised(describeOrigin(origin))],
    ['Moved here by', by],
    ['Moved at', at === undefined ? undefined : new Date(at).toLocaleString()],
    ['Replay', needsDestination && sentencesOf(needsDestination)],
  ];
  return section('Dead letter', '', tableOf(rows.flatMap(([name, value]) => (value ? [[name, value]] : []))));
}

function bodySection(message: MessageView, onSave: () => void): JQuery {
  const { text, hex, isTextCut, isHexCut, bodyLength, format, ccsid } = message;
  const facts = [plural(bodyLength, 'byte'), format, `CCSID ${ccsid}`].filter(Boolean).join(', ');
  if (bodyLength === 0) return section('Body', facts, part('muted', 'p').text('It is empty.'));
  const body = part('body', 'pre').attr({ tabindex: 0, 'aria-label': 'Body' });
  const cut = part('muted', 'p');
  const buttons = ['Text', 'Hex'].map((words) =>
    $('<button type="button" class="red-ui-button red-ui-button-small toggle">')
      .text(words)
      .on('click', () => showAs(words)),
  );
  function showAs(chosen: string): void {
    const isHex = chosen === 'Hex';
    for (const each of buttons) {
      const isOn = each.text() === chosen;
      each.attr('aria-pressed', String(isOn)).toggleClass('selected', isOn);
    }
    body.toggleClass('amlen-mq-hex', isHex).text(isHex ? hexDump(hex) : (text ?? ''));
    show(cut, (isHex ? isHexCut : isTextCut) ? 'This is the start of the body. Save it for the rest.' : '');
  }
  showAs(text === undefined ? 'Hex' : 'Text');
  const choice = $('<span class="button-group">')
    .append(buttons)
    .prop('hidden', text === undefined);
  return section(
    'Body',
    facts,
    part('row').append(choice, button('download', 'Save the body', onSave)),
    body,
    cut,
  );
}

function propertySection({ properties, propertiesLeftOut }: MessageView): JQuery {
  const table = tableOf(properties.map(({ name, value }) => [name, value]));
  table.children('dd').each((index, value) => {
    $(value).append(part('meaning', 'span').text(properties[index]?.type ?? ''));
  });
  const more = propertiesLeftOut > 0 ? `${exactly(propertiesLeftOut)} more are in a download.` : '';
  return section(
    'Properties',
    exactly(properties.length + propertiesLeftOut),
    table,
    part('muted', 'p').text(more),
  );
}

function descriptorSection({ mqmd }: MessageView): JQuery {
  const fields = Object.entries(mqmd);
  const table = tableOf(fields.map(([name, value]) => [name, String(value)]));
  const meanings = fields.map(([name, value]) => meaningOf(name, value));
  table.children('dd').each((index, value) => {
    const meaning = meanings[index];
    if (meaning) $(value).append(part('meaning', 'span').text(meaning));
  });
  return section('Descriptor', 'MQMD', table);
}

/** One message, decoded. */
export function sectionsOf(message: MessageView, onSaveBody: () => void): JQuery[] {
  const { problem, deadLetter, properties } = message;
  return [
    problem && part('caution', 'p').text(sentencesOf(problem)),
    deadLetter && deadLetterSection(deadLetter),
    bodySection(message, onSaveBody),
    properties.length > 0 ? propertySection(message) : undefined,
    descriptorSection(message),
  ].filter((each) => each !== undefined);
}
