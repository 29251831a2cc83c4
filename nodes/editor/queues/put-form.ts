import { BridgeError } from '../../../lib/common/errors';
import type { TestMessage } from '../../../lib/queues/views';
import { callAdmin } from '../admin-call';
import { part, show } from '../elements';
import { optionOf } from '../form';
import type { Place } from './message-list';
import { NameList } from './name-list';
import { checkLabel, formButton, isUnanswered, wordsOf } from './widgets';

const textInput = (placeholder: string): JQuery =>
  $('<input type="text" spellcheck="false">').attr({ placeholder, autocomplete: 'off' });
const numberInput = (placeholder: string, min: number, max: number): JQuery =>
  $('<input type="number">').attr({ placeholder, min, max });

let fields = 0;

function labelled(words: string, input: JQuery, columns = 1): JQuery {
  const id = `amlen-mq-put-${++fields}`;
  const label = $('<label>').attr('for', id).text(words);
  return part('field').css('grid-column', `span ${columns}`).append(label, input.attr('id', id));
}

const typedIn = (input: JQuery): string | undefined => String(input.val()).trim() || undefined;
const numberIn = (input: JQuery): number | undefined => (typedIn(input) ? Number(input.val()) : undefined);

/** Throws a BridgeError. */
function propertiesIn(text: string): Record<string, string> {
  const properties = new Map<string, string>();
  for (const [index, line] of text.split('\n').entries()) {
    if (line.trim() === '') continue;
    const [, name, value = ''] = /^\s*([^=\s][^=]*?)\s*=(.*)$/s.exec(line) ?? [];
    if (name === undefined || properties.has(name)) {
      const flaw = name === undefined ? 'is not name=value' : 'repeats a name';
      throw new BridgeError('PROPERTY_INVALID', `line ${index + 1} of the properties ${flaw}`, 'Correct it.');
    }
    properties.set(name, value);
  }
  return Object.fromEntries(properties);
}

/** Puts a test message. It stays filled in, so that the next can differ a little. */
export class PutForm {
  readonly element = part('put', 'form');
  readonly #body = $('<textarea rows="4" spellcheck="false">');
  readonly #kind = $('<select>').append(optionOf('text', 'Text'), optionOf('hex', 'Bytes, in hex'));
  readonly #ccsid = numberInput('1208', 1, 65535);
  readonly #format = textInput('MQSTR').attr('maxlength', 8);
  readonly #priority = numberInput("The queue's", 0, 9);
  readonly #expiry = numberInput('Never', 1, 99_999_999);
  readonly #correlationId = textInput('Text or hex');
  readonly #replyTo = textInput('None');
  readonly #properties = $(
    '<textarea rows="2" spellcheck="false" placeholder="name=value, one on each line">',
  );
  readonly #persistent = $('<input type="checkbox" checked>');
  readonly #submit = formButton('Put').attr('type', 'submit').addClass('primary');
  readonly #result = $('<p role="status">').prop('hidden', true);
  #isBusy = false;

  constructor(place: Place, onPut: () => void) {
    const inputs = part('put-fields').append(
      labelled('Body', this.#body, 3),
      labelled('Written as', this.#kind),
      labelled('CCSID', this.#ccsid),
      labelled('Format', this.#format),
      labelled('Priority', this.#priority),
      labelled('Expiry in seconds', this.#expiry),
      labelled('Correlation id', this.#correlationId),
      labelled('Reply-to queue', this.#replyTo),
      labelled('Properties', this.#properties, 2),
    );
    const footer = part('footer').append(checkLabel(this.#persistent, 'Persistent'), this.#submit);
    this.element.append(part('pane-scroll').append(inputs), this.#result, footer);
    new NameList(this.#replyTo).offer({ server: place.connection, use: 'queue to write' });
    this.#kind.on('change', () => {
      this.#ccsid.prop('disabled', this.#isHex);
      this.#format.attr('placeholder', this.#isHex ? 'None' : 'MQSTR');
    });
    this.element.on('submit', (event) => {
      event.preventDefault();
      if (!this.#isBusy) void this.#put(place, onPut);
    });
  }

  focus(): void {
    this.#body.trigger('focus');
  }

  get #isHex(): boolean {
    return this.#kind.val() === 'hex';
  }

  #message(): TestMessage {
    const body = String(this.#body.val());
    return {
      ...(this.#isHex ? { hex: body.replace(/\s+/g, '') } : { text: body, ccsid: numberIn(this.#ccsid) }),
      format: typedIn(this.#format),
      persistent: this.#persistent.is(':checked'),
      priority: numberIn(this.#priority),
      expirySeconds: numberIn(this.#expiry),
      correlationId: typedIn(this.#correlationId),
      replyToQueue: typedIn(this.#replyTo),
      properties: propertiesIn(String(this.#properties.val())),
    };
  }

  async #put(place: Place, onPut: () => void): Promise<void> {
    const say = (words: string, isError = false): void =>
      show(this.#result.toggleClass('amlen-mq-error', isError), words);
    // The button stays enabled, so that it keeps the focus.
    this.#isBusy = true;
    say('Putting…');
    try {
      const body = { ...place, message: this.#message() };
      // Also after a failure, since one that hits the commit may have left the message there.
      const { msgId } = await callAdmin<{ msgId: string }>('queues/put', { body }).finally(onPut);
      say(`Put on ${place.queue}, with the MsgId ${msgId}.`);
    } catch (error) {
      say(`${isUnanswered(error) ? 'It is not known whether it was put. ' : ''}${wordsOf(error)}`, true);
    }
    this.#isBusy = false;
  }
}
