import { textOf } from '../../../lib/common/errors';
import { capitalised } from '../../../lib/common/words';
import type { KnownName, KnownNames, NameKind } from '../../runtime/http/queue-views';
import { callAdmin } from '../admin-call';
import { part, show } from '../elements';
import { flows, runsAs } from '../flows';

/** For each use of a name: what to ask for, and the types of object that suit it. */
const USES = {
  'queue to read': { kind: 'queue', types: ['local', 'alias'] },
  'queue to write': { kind: 'destination', types: ['local', 'alias', 'remote', 'cluster'] },
  'state queue': { kind: 'queue', types: ['state', 'local'] },
  'model queue': { kind: 'model', types: ['model'] },
  'transmission queue': { kind: 'queue', types: ['transmission'] },
  'topic string': { kind: 'topic', types: ['topic'] },
  'topic object': { kind: 'topic', types: ['topic'] },
} as const satisfies Record<string, { kind: NameKind; types: readonly KnownName['type'][] }>;

type NameUse = keyof typeof USES;

/** Which names a field offers. `server` is the id of an `mq-connection` or an `amlen-broker`, and may be blank. */
export interface NameSource {
  server: string;
  use: NameUse;
}

/** For a source or a destination of this kind. A subtree has a topic at its root. */
export function namesForEnd(server: string, kind: string, role: 'read' | 'write'): NameSource {
  return { server, use: kind === 'queue' ? `queue to ${role}` : 'topic string' };
}

const NOT_DEPLOYED = 'The names that exist are offered once this server is deployed.';
/** A list that is older is read again when its field gets the focus. */
const FRESH_MS = 10_000;

const isSystem = ({ name, object }: KnownName): boolean => (object ?? name).startsWith('SYSTEM.');

function optionsOf(names: readonly KnownName[], use: NameUse): JQuery[] {
  const types: readonly string[] = USES[use].types;
  const notes = new Map<string, string>();
  const inOrder = names.toSorted((one, other) => Number(isSystem(one)) - Number(isSystem(other)));
  for (const { name, object = '', type, note } of inOrder) {
    const [value, words] = use === 'topic object' ? [object, name] : [name, note];
    if (types.includes(type) && value !== '' && !notes.has(value)) notes.set(value, words);
  }
  return [...notes].map(([value, label]) => $('<option>').attr({ value, label: label || null }));
}

let lists = 0;

/**
 * Offers a text field the names that exist on its server. It asks only when the field gets the focus.
 * The browser's own list is used, since Node-RED's replaces a typed name with its first match on Tab and Enter.
 */
export class NameList {
  readonly #input: JQuery;
  readonly #list = $('<datalist>').attr('id', `amlen-mq-names-${++lists}`);
  readonly #hint = part('hint').addClass('amlen-mq-no-names').attr('role', 'status').prop('hidden', true);
  #source: NameSource | undefined;
  #reading: { since: number; controller: AbortController } | undefined;

  /** `place` takes the list, and the reason why it is empty. */
  constructor(input: JQuery, place = input.parent()) {
    this.#input = input.attr({ list: this.#list.attr('id'), autocomplete: 'off' });
    place.append(this.#list, this.#hint);
    input.on('focus', () => this.#read());
    // jQuery UI raises this when the dialog closes.
    this.#list.on('remove', () => this.#reading?.controller.abort());
  }

  offer(source: NameSource | undefined): void {
    if (source?.server === this.#source?.server && source?.use === this.#source?.use) return;
    this.#source = source;
    this.#reading?.controller.abort();
    this.#reading = undefined;
    this.#list.empty();
    show(this.#hint, '');
    if (this.#input.is(':focus')) this.#read();
  }

  #read(): void {
    if (!this.#source?.server || (this.#reading && Date.now() - this.#reading.since < FRESH_MS)) return;
    const { server: chosen, use } = this.#source;
    const server = [...flows.deployed.graph.nodes.keys()].find((id) => runsAs(chosen, id));
    if (!server) return show(this.#hint, NOT_DEPLOYED);

    this.#reading?.controller.abort();
    this.#reading = { since: Date.now(), controller: new AbortController() };
    const { signal } = this.#reading.controller;
    const { kind } = USES[use];
    void callAdmin<KnownNames>('names', { query: { server, kind }, signal })
      .then(({ names, failure }) => ({ names, why: failure && `${capitalised(failure.reason)}.` }))
      .catch((error: unknown) => ({ names: [], why: textOf(error) }))
      .then(({ names, why }) => {
        if (signal.aborted) return;
        this.#list.empty().append(optionsOf(names, use));
        if (why) this.#reading = undefined;
        // A line that came later would move what the user is about to click.
        const lack =
          names.length > 0 ? 'Names may be missing from the list.' : 'No names to offer, so type one.';
        if (this.#input.is(':focus')) show(this.#hint, why ? `${lack} ${why}` : '');
      });
  }
}
