import { error, warning } from '../../rules/problem';
import { JsonReader } from '../../text/json';
import { Lines, TextError } from '../../text/lines';
import { Scanner } from '../../text/scanner';
import { looksLikeFlow } from '../files/flow-file';
import { unreadable, within, type UserFile } from '../files/user-file';
import { connectionNamesOf, RULE_TYPE } from '../model/configuration';
import { CfgLines, isCfgLine } from './cfg';
import { ANY_TYPE } from './fields';
import { Inventory } from './inventory';
import type { Place } from './remarks';
import { RestJson } from './rest-json';
import { Script } from './script';

export interface AmlenFile extends UserFile {
  /** Set if it was fetched from a running Amlen. */
  adminUrl?: string;
}

const MAX_FILES = 100;
/** Of all files together. 64 rules take about 20 KiB. */
const MAX_MIB = 4;
/** Of one file, in which a JSON document counts as one line. */
const MAX_LINES = 50_000;
/** Room for the longest topics. */
const MAX_LINE_LENGTH = 200_000;
/** Each becomes a node. */
const MAX_ENDS = 2000;

/** A shell's `{` and `[` are followed by a command. */
const JSON_START = /\s*(?:\[\s*)?\{\s*(?:["'“‘}]|\/[/*]|\w+\s*:|$|(?:#.*[\r\n]\s*){1,100}(?:["']|\/[/*]))/y;
// eslint-disable-next-line no-control-regex -- a terminal's colours start with a control character
const COLOURS = /\x1b\[[\d;]{0,32}[mK]/g;
const COMMENT = /^\s*(?:#|\/\/|;|::|!|<!--|\/?\*|@?rem\s)/i;
/** A shell's, cmd's and PowerShell's marks for a command that goes on. */
const CONTINUATION = /(?:\\|\s\^|\s`)[ \t]{0,80}$/;
const FORMS = "Give Amlen's REST JSON, imaserver commands or a .cfg file, or import from its admin URL.";

/** A call to the REST API within a command. Only running it would tell what it does. */
const REST_CALL = new RegExp(`${ANY_TYPE}\\\\?["']\\s*:\\s*\\{|DELETE\\s.{0,200}/${ANY_TYPE}/`, 'i');
/** What a line that defines or changes an object looks like, in any form. */
const DEFINITION = new RegExp(
  `${ANY_TYPE}(?:["'”’]\\s*:|\\.\\w+\\.|\\s+["'“‘]?\\w+=)|(?:RuleType|QueueManagerName)(?:\\.\\S{1,256})?["'”’]?\\s*[:=,;\\t>]`,
  'i',
);
/** `imaserver show` prints a line such as `RuleType = 3` for each field. */
const SHOWN_FIELD = /^\s*\w+\s+=/;

/** The next line, with those that continue it if it is a command. */
function takeLine(scanner: Scanner, number: number): string {
  const start = scanner.at;
  let line = '';
  for (let goesOn = true; goesOn;) {
    const part = scanner.take(/([^\r\n]*)(?:\r{0,2}\n|\r|$)/y)?.[1] ?? '';
    if (scanner.at - start > MAX_LINE_LENGTH)
      throw new TextError(`Line ${number} has over ${MAX_LINE_LENGTH} characters, and is not JSON. ${FORMS}`);
    const mark = line === '' && (COMMENT.test(part) || isCfgLine(part)) ? null : CONTINUATION.exec(part);
    line += mark ? part.slice(0, mark.index) + (mark[0].startsWith('\\') ? '' : ' ') : part;
    goesOn = mark !== null;
  }
  return line;
}

/** One file may mix the forms, as a saved terminal session does, so each line is taken on its own merits. */
function readFile(inventory: Inventory, script: Script, file: AmlenFile): void {
  const text = file.text.replace(COLOURS, '');
  if (looksLikeFlow(text))
    throw new TextError("It is a Node-RED flow. Use the editor's own Import for that.");
  const placeAt = (line: number | undefined): Place => ({
    file: file.name,
    line: file.adminUrl ? undefined : line,
  });
  const [scanner, lines, reader] = [new Scanner(text), new Lines(text), new JsonReader(text, true)];
  const [json, cfg] = [new RestJson(inventory, reader, placeAt), new CfgLines(inventory)];
  let isOutput = false;

  for (let count = 1; scanner.take(/\s*[\r\n]|\s+$/y) ?? scanner.peek() !== ''; count++) {
    if (count > MAX_LINES)
      throw new TextError(`It has over ${MAX_LINES} lines. Check that it is the right file.`);
    const { at } = scanner;
    const number = lines.placeOf(at).line;
    const place = placeAt(number);
    if (scanner.take(JSON_START)) {
      const { value, end } = reader.readAt(at);
      json.read(value, place);
      scanner.at = end;
      continue;
    }
    const line = takeLine(scanner, number);
    if (COMMENT.test(line) || cfg.read(line, place) || (isOutput && SHOWN_FIELD.test(line))) continue;
    isOutput = /\bimaserver\s+show\s/i.test(line);
    const isUnderstood = script.read(line, place);
    if (REST_CALL.test(line) || (!isUnderstood && DEFINITION.test(line)))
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
  if (files.reduce((sum, { text }) => sum + text.length, 0) > MAX_MIB * 2 ** 20)
    throw unreadable('The configuration', `It has over ${MAX_MIB} MiB. Give just its rules and connections.`);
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
