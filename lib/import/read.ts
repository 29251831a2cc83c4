import { error, quote, warning, type Finding } from '../common/diagnostics';
import { JsonReader } from '../common/json';
import { Lines, Scanner, TextError } from '../common/text';
import { CHECK_FILE, IMPORT_FEWER, Inventory, type Entry, type Place } from './inventory';
import {
  ANY_TYPE,
  connectionNamesOf,
  fieldNamed,
  PASSWORD,
  readFlag,
  RULE_TYPE,
  typedValue,
  typeNamed,
} from './model/configuration';
import { RestJson } from './rest-json';
import { Script } from './script';
import { looksLikeFlow, unreadable, within, type UserFile } from './user-file';

// Lines such as `MQConnectivity.DestinationMappingRule.Source.R1 = a/b`, in which R1 is the object's id.

const SETTING = /^\s*MQConnectivity\.(\w+)\.(?:(\w+)\.([^=]+)=(.*))?/i;
const BRIDGE_SETTING = /^\s*(?:\w+\.)?MQConnectivityEnabled\s*=\s*["']?(\w+)/i;
const IN_QUOTES = /^(?:"(.*)"|'(.*)'|[“‘](.*)[”’])(?:\s+[#;].*)?$/;
/** Elsewhere " #" can be part of the value: a topic or a name may hold it. */
const WITH_COMMENTS = /^(?!Name|Source|Destination|QueueManagerConnection|ChannelUser)/;

function valueOf(field: string, raw: string): string {
  const [, double, single, curly] = IN_QUOTES.exec(raw) ?? [];
  return double ?? single ?? curly ?? (WITH_COMMENTS.test(field) ? (raw.split(/\s[#;]/, 1)[0] ?? '') : raw);
}

function possibleComment(field: string, value: string): Finding {
  const cure = 'If its end is a comment, move that to a line of its own.';
  return warning('COMMENT_IN_VALUE', `${field} is read as ${quote(value)}, as Amlen reads it`, cure);
}

const isCfgLine = (line: string): boolean => SETTING.test(line);

class CfgLines {
  readonly #byId = new Map<string, Entry>();
  readonly #inventory: Inventory;

  constructor(inventory: Inventory) {
    this.#inventory = inventory;
  }

  /** False for a line that is not one of these. */
  read(line: string, place: Place): boolean {
    const inventory = this.#inventory;
    const [, flag] = BRIDGE_SETTING.exec(line) ?? [];
    if (flag !== undefined) {
      inventory.statements++;
      inventory.isBridgeOn = readFlag(flag) !== false;
      return true;
    }
    const [setting, section = '', key, id, raw = ''] = SETTING.exec(line) ?? [];
    const type = typeNamed(section);
    // Such as Amlen's own `MQConnectivity.Internal.…`.
    if (!type) return section.toLowerCase() === 'internal' && setting !== undefined;
    if (key === undefined || id === undefined) {
      const cure = `Write MQConnectivity.${type}.FIELD.ID = value.`;
      inventory.note(place, error('LINE_INCOMPLETE', 'This line is not whole', cure));
      return true;
    }
    const slot = `${type} ${id.trim()}`;
    const entry = this.#byId.get(slot) ?? inventory.add(type, id.trim(), place);
    this.#byId.set(slot, entry);
    const field = fieldNamed(type, key) ?? key;
    const value = valueOf(field, raw.trim());
    if (field !== PASSWORD && /\s[#;]/.test(value)) inventory.note(place, possibleComment(field, value));
    inventory.assign(entry, key, typedValue(field, value), place);
    return true;
  }
}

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
const NOT_READ = 'This line seems to concern a rule or a connection, but is not read';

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
      throw new TextError(
        'TOO_LARGE',
        `Line ${number} has over ${MAX_LINE_LENGTH} characters, and is not JSON`,
        FORMS,
      );
    const mark = line === '' && (COMMENT.test(part) || isCfgLine(part)) ? null : CONTINUATION.exec(part);
    line += mark ? part.slice(0, mark.index) + (mark[0].startsWith('\\') ? '' : ' ') : part;
    goesOn = mark !== null;
  }
  return line;
}

/** Among lines that are not understood, what looks like JSON may be a literal in a program. */
function readJsonAt(reader: JsonReader, at: number, mayBeCode: boolean): ReturnType<JsonReader['readAt']> {
  try {
    return reader.readAt(at);
  } catch (cause) {
    if (!(cause instanceof TextError) || !mayBeCode) throw cause;
    const reason = 'It is in none of the forms that are read, which do not include programs such as Python';
    throw new TextError('NOT_AMLEN_FILE', reason, `${FORMS} If it is meant as JSON: ${cause.message}`);
  }
}

/** One file may mix the forms, as a saved terminal session does, so the form is decided line by line. */
function readFile(inventory: Inventory, script: Script, file: AmlenFile): void {
  const text = file.text.replace(COLOURS, '');
  if (looksLikeFlow(text))
    throw new TextError('NOT_AMLEN_FILE', 'It is a Node-RED flow', "Use the editor's own Import for that.");
  const placeAt = (line: number | undefined): Place => ({
    file: file.name,
    line: file.adminUrl ? undefined : line,
  });
  const [scanner, lines, reader] = [new Scanner(text), new Lines(text), new JsonReader(text, true)];
  const [json, cfg] = [new RestJson(inventory, reader, placeAt), new CfgLines(inventory)];
  let [isOutput, hasOtherText] = [false, false];

  for (let count = 1; scanner.take(/\s*[\r\n]|\s+$/y) ?? scanner.peek() !== ''; count++) {
    if (count > MAX_LINES) throw new TextError('TOO_LARGE', `It has over ${MAX_LINES} lines`, CHECK_FILE);
    const { at } = scanner;
    const number = lines.placeOf(at).line;
    const place = placeAt(number);
    if (scanner.take(JSON_START)) {
      const { value, end } = readJsonAt(reader, at, hasOtherText);
      json.read(value, place);
      scanner.at = end;
      continue;
    }
    const line = takeLine(scanner, number);
    if (COMMENT.test(line) || cfg.read(line, place) || (isOutput && SHOWN_FIELD.test(line))) continue;
    isOutput = /\bimaserver\s+show\s/i.test(line);
    const isUnderstood = script.read(line, place);
    hasOtherText ||= !isUnderstood;
    if (REST_CALL.test(line) || (!isUnderstood && DEFINITION.test(line)))
      inventory.note(place, error('LINE_NOT_READ', NOT_READ, FORMS));
  }
}

/** Reads the files in order, as one configuration. Throws a Fault if one is not readable, or the only one is empty. */
export function readAmlenFiles(files: readonly AmlenFile[]): Inventory {
  const tooLarge = (why: string): Error => unreadable('TOO_LARGE', 'The configuration', why);
  if (files.length > MAX_FILES) throw tooLarge(`It has over ${MAX_FILES} files. Join them into one.`);
  if (files.reduce((sum, { text }) => sum + text.length, 0) > MAX_MIB * 2 ** 20)
    throw tooLarge(`It has over ${MAX_MIB} MiB. Give just its rules and connections.`);
  const inventory = new Inventory();
  const script = new Script(inventory);
  for (const file of files) {
    const before = inventory.statements + inventory.diagnostics.length;
    within(file.name, () => readFile(inventory, script, file));
    if (inventory.statements + inventory.diagnostics.length > before) continue;
    const isEmpty = file.text.trim() === '';
    const code = isEmpty ? 'FILE_EMPTY' : 'NOT_AMLEN_FILE';
    const finding = warning(code, isEmpty ? 'It is empty' : 'It holds no rule and no connection', FORMS);
    if (files.length === 1) throw unreadable(code, file.name, finding.message);
    inventory.diagnostics.push({ ...finding, place: { file: file.name } });
  }
  script.end();
  inventory.dropRepeats();
  const ends = inventory
    .all(RULE_TYPE)
    .reduce((sum, { fields }) => sum + connectionNamesOf(fields).length, 0);
  if (ends > MAX_ENDS) throw tooLarge(`Its rules list over ${MAX_ENDS} connections in all. ${IMPORT_FEWER}`);
  return inventory;
}
