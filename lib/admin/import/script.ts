// Scripts of the old command line: `imaserver create DestinationMappingRule "Name=R" …`.
import { error, quote, warning } from '../../rules/problem';
import { ANY_TYPE, fieldNamed, PASSWORD, typedValue, typeNamed, type ObjectType } from './fields';
import type { Entry, Inventory } from './inventory';
import { describePlace, type Place, type Remark } from './remarks';
import { ShellWords, type Word } from './shell-words';

type Verb = 'create' | 'update' | 'delete';

const PROGRAM = /(?:^|[/\\>])imaserver(?:\.\w+)?$/i;
const PRINTS = /^@?(?:echo|printf|write-host|write-output)$/i;
const SHOWS = new RegExp(`(?:^| )(?:show|list|stat|test) ${ANY_TYPE}(?: |$)`, 'i');
const ASSIGNMENT = /^([A-Za-z_]\w*)=(.*)$/s;
const DECLARES = /^(?:export|local|readonly|declare|set)$/i;
/** What each word does to the depth of conditions and loops. */
const NESTING = new Map(Object.entries({ then: 1, do: 1, case: 1, elif: -1, fi: -1, done: -1, esac: -1 }));
/** `ssh host "sh -c 'imaserver …'"` is as deep as scripts go. */
const MAX_QUOTING = 2;

const verbOf = ({ text }: Word): Verb | undefined =>
  (['create', 'update', 'delete'] as const).find((verb) => verb === text.toLowerCase());

/** Joins `Key = Value`, which a shell would split in three. */
function joinPairs(words: readonly Word[]): Word[] {
  const joined: Word[] = [];
  for (const word of words) {
    const last = joined.at(-1);
    const lacksValue = last?.text.endsWith('=') && !last.isQuoted && !word.text.includes('=');
    if (last && (word.text.startsWith('=') || (lacksValue && last.text.split('=').length === 2)))
      joined[joined.length - 1] = { ...last, text: last.text + word.text, flaw: last.flaw ?? word.flaw };
    else joined.push(word);
  }
  return joined;
}

const keyOf = ({ text }: Word): string => text.split('=', 1)[0]?.trim() ?? '';
const valueOf = ({ text }: Word): string => text.slice(text.indexOf('=') + 1);

/** Follows a script's commands in order, without running any. */
export class Script {
  readonly #shell = new ShellWords();
  readonly #deletions = new Map<string, Remark>();
  #depth = 0;
  /** Of functions and groups, which may never run either. */
  #braces = 0;
  /** Deleted only by a command that may never run. */
  readonly #endangered = new Set<Entry>();
  /** The command of the line before, which a mail or a manual may have wrapped without a backslash. */
  #open: { entry: Entry; isUpdate: boolean } | undefined;

  constructor(private readonly inventory: Inventory) {}

  /** False for a line with nothing in it that this understands. */
  read(line: string, place: Place): boolean {
    const open = this.#open;
    this.#open = undefined;
    const [, key = ''] = /^(?:\s*["'“‘]|\s+)(\w+)\s*=/.exec(line) ?? [];
    if (!open || !fieldNamed(open.entry.type, key)) return this.#commands(line, place, 0);
    const [words = []] = this.#shell.commandsIn(line);
    this.#assign(open, joinPairs(words), place);
    return true;
  }

  /** Names what the script made and then deleted. */
  end(): void {
    this.inventory.remarks.push(...this.#deletions.values());
  }

  #commands(line: string, place: Place, quoting: number): boolean {
    let isUnderstood = false;
    for (const words of this.#shell.commandsIn(line)) {
      const first = words[0]?.text ?? '';
      this.#depth = Math.max(0, this.#depth + (NESTING.get(first) ?? 0));
      const opened = words.filter(({ text, isQuoted }) => !isQuoted && /^\{$|\(\)\{$/.test(text)).length;
      this.#braces = Math.max(0, this.#braces + opened - (first === '}' ? 1 : 0));
      const command = NESTING.has(first) || first === 'else' ? words.slice(1) : words;
      if (PRINTS.test(command[0]?.text ?? '') && !line.includes('|')) isUnderstood = true;
      else if (this.#setVariable(command) || this.#command(command, place, quoting)) isUnderstood = true;
    }
    return isUnderstood;
  }

  #setVariable(words: readonly Word[]): boolean {
    const [word, ...rest] = DECLARES.test(words[0]?.text ?? '') ? words.slice(1) : words;
    const [, name, value] = ASSIGNMENT.exec(word?.text ?? '') ?? [];
    if (name === undefined || rest.length > 0 || word?.isQuoted) return false;
    this.#shell.variables.set(name, word?.flaw || this.#depth > 0 ? undefined : value);
    return true;
  }

  #command(words: readonly Word[], place: Place, quoting: number): boolean {
    const at = words.findIndex((word, index) => verbOf(word) && typeNamed(words[index + 1]?.text ?? ''));
    const [verb, type] = [words[at] && verbOf(words[at]), typeNamed(words[at + 1]?.text ?? '')];
    if (!verb || !type) {
      if (SHOWS.test(words.map(({ text }) => text).join(' '))) return true;
      const inner =
        quoting < MAX_QUOTING ? words.filter((word) => word.isQuoted && /\s/.test(word.text)) : [];
      return inner.filter(({ text }) => this.#commands(text, place, quoting + 1)).length > 0;
    }
    const operands = joinPairs(words.slice(at + 2));
    const isBareDelete = verb === 'delete' && operands.length === 1;
    const isProse = !isBareDelete && !operands.some(({ text }) => text.includes('='));
    const asksHelp = operands.length === 1 && operands[0]?.text === 'help';
    if (!asksHelp && (!isProse || PROGRAM.test(words[at - 1]?.text ?? '')))
      this.#run(verb, type, operands, place);
    return true;
  }

  #run(verb: Verb, type: ObjectType, operands: readonly Word[], place: Place): void {
    const { inventory } = this;
    const naming = operands.find(
      (word) => word.text.includes('=') && fieldNamed(type, keyOf(word)) === 'Name',
    );
    const word = naming ?? (verb === 'delete' ? operands[0] : undefined);
    const name = word ? valueOf(word).trim() : '';
    const known = name === '' ? undefined : inventory.find(type, name);
    if (verb === 'delete') return this.#delete(known, word, place);
    if (this.#depth > 0)
      inventory.note(
        place,
        warning('This command is in a condition or a loop, and is read as if it ran once.'),
      );

    this.#deletions.delete(`${type} ${name}`);
    if (verb === 'create' && known && (known.isPresumed || this.#endangered.has(known)))
      inventory.remove(known);
    // A second `create` makes a rival, which the checks then name.
    const entry = verb === 'update' && known ? known : inventory.add(type, name, place);
    entry.isPresumed ||= verb === 'update' && !known;
    this.#assign({ entry, isUpdate: verb === 'update' }, operands, place);
  }

  #delete(entry: Entry | undefined, word: Word | undefined, place: Place): void {
    this.inventory.statements++;
    if (!word || word.flaw)
      this.inventory.note(place, error(`The name ${word?.flaw ?? 'is missing. Give it'}.`));
    if (!entry) return;
    const isCertain = this.#depth + this.#braces === 0;
    if (isCertain || entry.isPresumed) this.inventory.remove(entry);
    else this.#endangered.add(entry);
    if (entry.isPresumed) return;
    const what = `${entry.title}, made in ${describePlace(entry.place)}`;
    const message = isCertain
      ? `This deletes ${what}, so it is not imported.`
      : `This would delete ${what}, but is in a condition or a function. It is imported: delete it if Amlen does not have it.`;
    this.#deletions.set(`${entry.type} ${entry.name}`, { ...warning(message), place });
  }

  #assign(command: { entry: Entry; isUpdate: boolean }, words: readonly Word[], place: Place): void {
    const { entry, isUpdate } = command;
    const refuse = (what: string): void => this.inventory.doubt(entry, place, what);
    let last = '';
    for (const word of words) {
      if (!word.text.includes('=')) {
        const what = last === PASSWORD ? 'a word after the password' : quote(word.text);
        refuse(`${what} is not Key=Value. If it is part of a value, put the pair in quotes`);
        continue;
      }
      last = fieldNamed(entry.type, keyOf(word)) ?? keyOf(word);
      if (word.flaw) refuse(`${quote(last)} ${word.flaw}`);
      this.inventory.assign(entry, last, typedValue(last, valueOf(word)), place, { isUpdate });
    }
    this.#open = command;
  }
}
