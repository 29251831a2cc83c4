import { error, warning } from '../../rules/problem';
import { JsonReader } from '../../text/json';
import { Lines, TextError } from '../../text/lines';
import { Scanner } from '../../text/scanner';
import { looksLikeFlow } from '../files/flow-file';
import { unreadable, within, type UserFile } from '../files/user-file';
import { CONNECTION_TYPE, connectionNamesOf, RULE_TYPE } from '../model/configuration';
import { CfgLines } from './cfg';
import { Inventory } from './inventory';
import type { Place } from './remarks';
import { RestJson } from './rest-json';
import { Script } from './script';

export interface AmlenFile extends UserFile {
  /** Set if it was fetched from a running Amlen. */
  adminUrl?: string;
}

export const MAX_FILES = 100;
/** Each becomes a node. */
const MAX_ENDS = 2000;

/** A shell's `{` and `[` are followed by a command. */
const JSON_START =
  /[^\S\r\n]*(?:\[\s*)?\{(?:\s|\/\/.*|#.*|\/\*[^]{0,2000}?\*\/){0,2000}(?:["'“‘}]|\w+\s*:\s|$)/y;
const COMMENT = /^\s*(?:#|\/\/|;|::|!|<!--|\/?\*|@?rem\s)/i;
/** A shell's, cmd's and PowerShell's marks for a command that goes on. */
const CONTINUATION = /(?:\\|\s\^|\s`)[ \t]{0,80}$/;
const TYPES = `(?:${RULE_TYPE}|${CONNECTION_TYPE})`;
/** What a line that defines or changes an object looks like, in any form. */
const SUSPECT = new RegExp(
  `${TYPES}(?:\\\\?["'”’]\\s*:|\\.\\w+\\.)|(?:RuleType|QueueManagerName)(?:\\.\\S{1,256})?\\\\?["'”’]?\\s*[:=,;\\t>]|DELETE\\s.{0,500}/${TYPES}/`,
  'i',
);
const SHOWS = new RegExp(`\\b(?:show|list|stat|test)\\s+["']?${TYPES}`, 'i');
const FORMS = "Give Amlen's REST JSON, imaserver commands or a .cfg file, or import from its admin URL.";

/** One file may mix the forms, as a saved terminal session does, so each line is taken on its own merits. */
function readFile(inventory: Inventory, script: Script, { name, text, adminUrl }: AmlenFile): void {
  if (looksLikeFlow(text))
    throw new TextError("It is a Node-RED flow. Use the editor's own Import for that.");
  const placeAt = (line: number | undefined): Place => ({ file: name, line: adminUrl ? undefined : line });
  const [scanner, lines, reader] = [new Scanner(text), new Lines(text), new JsonReader(text)];
  const [json, cfg] = [new RestJson(inventory, reader, placeAt), new CfgLines(inventory)];
  const nextLine = (): string => scanner.take(/([^\r\n]*)(?:\r\n?|\n|$)/y)?.[1] ?? '';
  let isOutput = false;

  while (scanner.take(/\s*[\r\n]|\s+$/y) ?? scanner.peek() !== '') {
    const { at } = scanner;
    const place = placeAt(lines.placeOf(at).line);
    if (scanner.take(JSON_START)) {
      const { value, end } = reader.readAt(at);
      json.read(value, place);
      scanner.at = end;
      continue;
    }
    const parts = [nextLine()];
    if (COMMENT.test(parts[0] ?? '') || cfg.read(parts[0] ?? '', place)) continue;
    while (CONTINUATION.test(parts.at(-1) ?? '')) parts.push(nextLine());
    const line = parts
      .map((part) => part.replace(CONTINUATION, (mark) => (mark[0] === '\\' ? '' : ' ')))
      .join('');
    if (/\bimaserver\b/i.test(line)) isOutput = SHOWS.test(line);
    if (!isOutput && !script.read(line, place) && SUSPECT.test(line))
      inventory.note(
        place,
        error(`This line seems to concern a rule or a connection, but is not read. ${FORMS}`),
      );
  }
}

/** Reads the files in order, as one configuration. Throws a Fault if one is not readable, or all are in vain. */
export function readAmlenFiles(files: readonly AmlenFile[]): Inventory {
  if (files.length > MAX_FILES)
    throw unreadable('The configuration', `It has over ${MAX_FILES} files. Join them into one.`);
  const inventory = new Inventory();
  const script = new Script(inventory);
  for (const file of files) {
    const before = inventory.statements + inventory.remarks.length;
    within(file.name, () => readFile(inventory, script, file));
    if (inventory.statements + inventory.remarks.length > before) continue;
    const why = file.text.trim() === '' ? 'It is empty.' : 'It holds no rule and no connection.';
    if (files.length === 1) throw unreadable(file.name, `${why} ${FORMS}`);
    inventory.remarks.push({ ...warning(`${why} ${FORMS}`), place: { file: file.name } });
  }
  script.end();
  inventory.dropRepeats();
  const ends = inventory
    .all(RULE_TYPE)
    .reduce((sum, { fields }) => sum + connectionNamesOf(fields).length, 0);
  if (ends > MAX_ENDS)
    throw unreadable(
      'The configuration',
      `Its rules list over ${MAX_ENDS} connections in all. Import fewer at a time.`,
    );
  return inventory;
}
