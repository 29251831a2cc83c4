import { quote } from '../../lib/common/diagnostics';
import { MAX_CHANNEL_LENGTH } from '../../lib/config/schemas/connection';
import type { Field } from '../../lib/config/schemas/fields';
import { checkMqName } from '../../lib/rules/names';
import { checkAttributeName } from './attribute-names';
import { MAX_QUEUE_MANAGERS, Site, type Catalogue, type Definition } from './catalogue';
import { ATTRIBUTES, type AttributeValues, type ObjectType } from './object-types';
import { MqscRejection } from './rejection';
import { Skipped } from './skipped';
import { FIRST_QUEUE_MANAGER, isSystemName } from './stock';
import { MqscError, parseMqsc, type Heading, type Statement, type Word } from './syntax';
import {
  DEFINING_VERBS,
  ENDING_VERBS,
  inFull,
  OPTIONS,
  OTHER_KINDS,
  OTHER_OBJECT_TYPES,
  OTHER_VALUES,
  OTHER_VERBS,
} from './vocabulary';

const CONTINUE = 'To continue a command, end the line before with +.';

/** DEFINE, ALTER or DELETE, for an object of a type that the sandbox has. */
interface Command {
  action: string;
  type: ObjectType;
  name: string;
  line: number;
  rest: Word[];
}

/**
 * Runs commands in order, on `first` until a heading names another queue manager. Returns sentences that name
 * what it has skipped. The first command that is wrong changes nothing, and throws an MqscError.
 */
export function runMqsc(site: Site, text: string, first = FIRST_QUEUE_MANAGER): string[] {
  const script = new Script(site.catalogue(first));
  const parts = parseMqsc(text);
  const end = parts.findIndex(
    (part) => Array.isArray(part) && part.length === 1 && ENDING_VERBS.has(part[0].keyword),
  );
  for (const [index, part] of parts.entries()) {
    if (end >= 0 && index >= end) {
      if (index > end && Array.isArray(part)) script.skipped.command(part[0].line, 'what follows END');
    } else if (Array.isArray(part)) script.run(part);
    else script.enter(part);
  }
  return script.skipped.sentences;
}

/** The definitions of a new sandbox after these commands. Throws an MqscError. */
export function siteOf(text: string): { site: Site; skipped: string[] } {
  const site = new Site();
  return { site, skipped: runMqsc(site, text) };
}

/** One run through a text. */
class Script {
  readonly skipped = new Skipped();
  #catalogue: Catalogue;
  /** The objects that it has defined, so that it can tell them from the stock ones. */
  readonly #defined = new Set<Definition | undefined>();

  constructor(catalogue: Catalogue) {
    this.#catalogue = catalogue;
  }

  enter({ name: given, isDefault, isOutside, line }: Heading): void {
    const { site } = this.#catalogue;
    const name = given === '' && isDefault ? site.defaultName : given;
    // It may be a comment of the script's own.
    if (checkMqName(name))
      return this.skipped.command(line, "a heading that has no queue manager's name", quote(name));
    if (!site.catalogues.has(name) && site.catalogues.size >= MAX_QUEUE_MANAGERS) {
      const reason = `the sandbox has ${MAX_QUEUE_MANAGERS} queue managers already`;
      throw new MqscError(line, reason, 'Use fewer.', 'MQSC_TOO_LARGE');
    }
    this.#catalogue = site.catalogue(name);
    if (isDefault) site.defaultName = name;
    if (isOutside) this.#catalogue.inCluster = false;
    site.revision++;
  }

  run([verb, object, ...rest]: Statement): void {
    const [action, type] = [inFull(verb.keyword), inFull(object?.keyword ?? '')];
    const isDefining = DEFINING_VERBS.has(action);
    const isOther = OTHER_VERBS.has(action) || (isDefining && OTHER_OBJECT_TYPES.has(type));
    const isOwn = isDefining && isObjectType(type) && (type !== 'QMGR' || action === 'ALTER');
    if (!object || verb.value !== undefined || !(isOwn || isOther)) {
      const command = object ? `${verb.keyword} ${object.keyword}` : verb.keyword;
      throw new MqscError(verb.line, `${quote(command)} is not a command`, `Check its spelling. ${CONTINUE}`);
    }
    // Or a stray mark would make one command skip the next, as if it were attributes.
    const joined = rest.find(
      ({ keyword, value }) => value === undefined && DEFINING_VERBS.has(inFull(keyword)),
    );
    if (joined) {
      const cure = 'Start it on a line of its own, after a line that does not end with + or -.';
      throw new MqscError(joined.line, `${joined.keyword} is inside another command`, cure);
    }
    if (!isOwn) return this.skipped.command(verb.line, `${action} ${type}`, object.value?.trim());
    try {
      this.#perform({ action, type, name: readName(object, type), line: verb.line, rest });
    } catch (error) {
      throw error instanceof MqscRejection
        ? new MqscError(object.line, error.reason, error.cure, error.code)
        : error;
    }
  }

  #perform(command: Command): void {
    const { action, type, name, line, rest } = command;
    for (const word of rest) if (!OPTIONS.has(word.keyword)) checkAttributeName(word, type);
    const catalogue = this.#catalogue;
    const existing = catalogue.findByName(type, name);
    // A script for a new queue manager does not expect the sandbox's DEV objects.
    const isTaken = existing !== undefined && (!existing.isStock || this.#defined.has(existing));
    const isKept = action === 'DEFINE' && isTaken && has(rest, 'NOREPLACE');
    const obstacle = isKept ? 'with NOREPLACE for what exists' : obstacleTo(command, existing !== undefined);
    if (obstacle) return this.skipped.command(line, `${action} ${type} ${obstacle}`, name);
    if (action === 'DELETE') return catalogue.delete(type, name);

    const values = this.#readAttributes(command);
    // A queue manager has many more objects of its own than the sandbox starts with.
    if (action === 'ALTER' && (existing || !isSystemName(name)))
      return catalogue.alter(type, name, values, has(rest, 'FORCE'));
    catalogue.define(type, name, { ...this.#likeOf(command), ...values }, !isTaken || has(rest, 'REPLACE'));
    this.#defined.add(catalogue.findByName(type, name));
  }

  #likeOf({ type, rest }: Command): AttributeValues | undefined {
    const like = rest.find(({ keyword }) => keyword === 'LIKE');
    if (!like) return undefined;
    const name = readName(like, type);
    const model = this.#catalogue.get(type, name);
    if (model || isSystemName(name)) return model?.attributes;
    const reason = `LIKE names ${type} ${quote(name)}, which does not exist`;
    throw new MqscError(like.line, reason, 'Define it first.', 'MQSC_OBJECT_MISSING');
  }

  #readAttributes({ type, rest }: Command): AttributeValues {
    const fields: Partial<Record<string, Field<string | number>>> = ATTRIBUTES[type];
    const values: Record<string, string | number> = {};
    for (const word of rest.filter(({ keyword }) => !OPTIONS.has(keyword))) {
      const { value = '', line } = word;
      const keyword = word.keyword === 'TARGQ' ? 'TARGET' : word.keyword;
      const field = fields[keyword];
      if (keyword in values) throw new MqscError(line, `${keyword} is given twice`, 'Keep one.');
      if (!field) this.skipped.attribute(line, type, keyword);
      else if (OTHER_VALUES[keyword]?.has(value)) this.skipped.attribute(line, type, `${keyword}(${value})`);
      // On a channel, zero stands for the queue manager's limit, which applies anyway.
      else if (type === 'CHANNEL' && keyword === 'MAXMSGL' && value === '0') values[keyword] = field.default;
      else values[keyword] = readValue(word, field);
    }
    return values;
  }
}

const isObjectType = (type: string): type is ObjectType => Object.hasOwn(ATTRIBUTES, type);
const has = (words: readonly Word[], option: string): boolean =>
  words.some(({ keyword }) => keyword === option);

/** Why a command that scripts commonly have is skipped, if it is. */
function obstacleTo({ action, type, name, rest }: Command, exists: boolean): string | undefined {
  const kind = rest.find(({ keyword, value = '' }) => OTHER_KINDS[keyword]?.has(value));
  if (kind) return `with ${kind.keyword}(${kind.value})`;
  const hasString = rest.some(({ keyword, value }) => keyword === 'TOPICSTR' && value?.trim());
  if (isSystemName(name) && (action === 'DELETE' || (type === 'TOPIC' && !exists && !hasString)))
    return "for an object of MQ's own";
  return action === 'DELETE' && !exists ? 'for what does not exist' : undefined;
}

function readName({ keyword, value, line }: Word, type: ObjectType): string {
  if (type === 'QMGR') {
    if (value === undefined) return '';
    throw new MqscError(line, `${keyword} takes no name`, 'Remove it.');
  }
  const name = value?.trim();
  if (!name) throw new MqscError(line, `${keyword} has no name`, `Write ${keyword}(NAME).`);
  const problem = checkMqName(name, type === 'CHANNEL' ? MAX_CHANNEL_LENGTH : undefined);
  if (problem) throw new MqscError(line, `${quote(name)} is not a valid name`, `It ${problem.message}`);
  return name;
}

function readValue(
  { keyword, value: written, isCompound, line }: Word,
  field: Field<string | number>,
): string | number {
  if (isCompound)
    throw new MqscError(
      line,
      `${keyword} is ${quote(written)}`,
      'Give one value, with any text in straight single quotes.',
    );
  // Blanks are padding, except at the end of a topic string, which has no fixed width.
  const value = keyword === 'TOPICSTR' && written?.trim() ? written : written?.replace(/(?<! ) +$/, '');
  // Only a text can be blank.
  const isMissing = value === undefined || (value === '' && field.default !== '');
  const parsed = isMissing ? undefined : field.parse(value);
  if (parsed !== undefined) return parsed;
  const problem = isMissing ? `${keyword} has no value` : `${keyword} is ${quote(value)}`;
  throw new MqscError(line, problem, `Use ${field.expected}, in brackets.`);
}
