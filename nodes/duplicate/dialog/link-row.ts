import { flag } from '../../../lib/settings/fields';
import {
  askedOverflowOf,
  isOverflowKey,
  linkObjectOf,
  nameOf,
  overflowOf,
} from '../../../lib/settings/out-links';
import { assign, checkBox, choiceBox, line, shown, textBox, type Draft } from './widgets';

const OVERFLOW_WORDS = [
  ['HoldOn', 'HoldOn: wait'],
  ['KeepNew', 'KeepNew: drop oldest'],
  ['KeepOld', 'KeepOld: drop newest'],
] as const;

/** One outlink in the list. */
export class LinkRow {
  readonly element: JQuery;
  /** The last name that was its alone, by which rulesets know it. */
  knownAs: string;
  readonly #link: Draft;

  constructor(
    saved: unknown,
    /** The port whose wires it has. Undefined for a new link. */
    readonly formerPort: number | undefined,
  ) {
    const link: Draft = structuredClone(linkObjectOf(saved));
    this.#link = link;
    this.knownAs = this.name;

    const setOverflow = (option: string | undefined): void => {
      for (const key of Object.keys(link).filter(isOverflowKey)) assign(link, key, undefined);
      assign(link, 'OverflowOption', option);
    };
    const asked = askedOverflowOf(link) ?? 'HoldOn';
    const overflow = choiceBox(overflowOf(asked) ?? shown(asked), 'When full', OVERFLOW_WORDS, setOverflow);
    const isGuaranteed = flag(false).parse(link.Guaranteed) === true;
    overflow.prop('disabled', isGuaranteed && overflow.val() === 'HoldOn');
    const guaranteed = checkBox(isGuaranteed, '', (checked) => {
      assign(link, 'Guaranteed', checked || undefined);
      if (checked) setOverflow(undefined);
      overflow.val(checked ? 'HoldOn' : String(overflow.val())).prop('disabled', checked);
    });
    guaranteed.find('input').attr('aria-label', 'Guaranteed');

    this.element = line(
      textBox(link.Name, { label: 'Outlink name' }, (text) => (link.Name = text)),
      textBox(link.Capacity, { label: 'Capacity' }, (text) => assign(link, 'Capacity', text)),
      overflow,
      guaranteed,
      $('<span class="amlen-mq-primary">').text('The primary: takes every message'),
    ).addClass('amlen-mq-link');
  }

  get name(): string {
    return nameOf(this.#link);
  }

  /** Just the name, where that is all there is. */
  get saved(): unknown {
    return Object.keys(this.#link).length === 1 && 'Name' in this.#link ? this.#link.Name : this.#link;
  }

  /** The primary has no input for it, and is guaranteed anyway. */
  becomePrimary(): void {
    if (flag(false).parse(this.#link.Guaranteed) !== true) return;
    assign(this.#link, 'Guaranteed', undefined);
    this.element.find(':checkbox').prop('checked', false);
    this.element.find('select').prop('disabled', false);
  }
}
