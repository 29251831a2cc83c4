import { quote } from '../common/diagnostics';
import { JsonReader } from '../common/json';
import { isRecord } from '../common/records';
import { MIB } from '../common/sizes';
import { TextError } from '../common/text';
import { isVariable } from '../config/schemas/fields';
import { CONNECTION_TYPE, RULE_TYPE, type Connection } from '../import/model/configuration';
import { checkObjectName, MAX_NAME_LENGTH } from '../rules/names';
import type { Rule } from '../rules/rule-types';
import { Rejection, type AnswerCode } from './answers';

/** The JSON type and limits of one of Amlen's fields. Its value is checked elsewhere. */
interface Shape {
  type: keyof typeof TYPES;
  required?: boolean;
  /** Amlen's code for `null` in a required field, where its own tests expect another than for a missing one. */
  ifNull?: AnswerCode;
  /** In code points. */
  maxLength?: number;
}

/** One named object of a POST, with fields of the right JSON types. `null` asks for the default. */
export interface Posted<Fields> {
  name: string;
  fields: { [Field in keyof Fields]?: Fields[Field] | null };
  /** Throws, with a message that says which object is meant. */
  reject(code: AnswerCode, reason: string, cure: string): never;
}

interface ObjectType<Fields> {
  noun: string;
  shapes: Record<keyof Fields, Shape>;
}

interface ConnectionFields extends Omit<Connection, 'Name'> {
  Verify: boolean;
  /** Amlen then rolls back work in doubt. Here it is only stored. */
  Force: boolean;
}

export type PostedConnection = Posted<ConnectionFields>;

export const CONNECTION: ObjectType<ConnectionFields> = {
  noun: 'connection',
  shapes: {
    QueueManagerName: { type: 'text', required: true, maxLength: 48 },
    ConnectionName: { type: 'text', required: true, maxLength: 1024, ifNull: 'BAD_VALUE' },
    ChannelName: { type: 'text', required: true, maxLength: 20 },
    SSLCipherSpec: { type: 'text', maxLength: 32 },
    ChannelUserName: { type: 'text', maxLength: 1024 },
    ChannelUserPassword: { type: 'text', maxLength: 256 },
    Verify: { type: 'flag' },
    Force: { type: 'flag' },
  },
};

export type RuleFields = Omit<Rule, 'Name'>;

export const RULE: ObjectType<RuleFields> = {
  noun: 'rule',
  shapes: {
    QueueManagerConnection: { type: 'text', required: true },
    RuleType: { type: 'integer', required: true, ifNull: 'WRONG_TYPE' },
    Source: { type: 'text', required: true },
    Destination: { type: 'text', required: true },
    MaxMessages: { type: 'integer' },
    RetainedMessages: { type: 'text' },
    Enabled: { type: 'flag' },
    SubLevel: { type: 'integer' },
    AllowChain: { type: 'flag' },
  },
};

const TYPES = {
  text: { fits: (value: unknown) => typeof value === 'string', cure: 'Use text, in double quotes.' },
  integer: { fits: Number.isInteger, cure: 'Use a whole number, without quotes.' },
  flag: { fits: (value: unknown) => typeof value === 'boolean', cure: 'Use true or false, without quotes.' },
};

const lengthOf = (text: string): number => Array.from(text).length;

function codeOfName(name: string): AnswerCode {
  if (name === '') return 'BAD_VALUE';
  if (lengthOf(name) > MAX_NAME_LENGTH) return 'LONG_NAME';
  return name.endsWith(' ') ? 'TRAILING_SPACE' : 'BAD_NAME';
}

/** No message quotes the value, which may be a password. */
function checkField(posted: Posted<object>, field: string, value: unknown, shape: Shape): void {
  if (value === null) {
    if (shape.required)
      posted.reject(
        shape.ifNull ?? 'MISSING_FIELD',
        `${field} has no default to go back to`,
        'Give a value.',
      );
    return;
  }
  const { fits, cure } = TYPES[shape.type];
  if (!fits(value)) posted.reject('WRONG_TYPE', `${field} has the wrong JSON type`, cure);
  if (typeof value === 'string' && lengthOf(value) > (shape.maxLength ?? Infinity))
    posted.reject('LONG_VALUE', `${field} is too long`, `Use at most ${String(shape.maxLength)} characters.`);
  if (isVariable(value)) {
    const reason = `${field} would be replaced by Node-RED with an environment variable`;
    posted.reject('BAD_VALUE', reason, 'Give the value itself, or set the variable in the editor.');
  }
}

function readPosted<Fields>(type: ObjectType<Fields>, name: string, given: unknown): Posted<Fields> {
  const shapes: Readonly<Record<string, Shape>> = type.shapes;
  function reject(code: AnswerCode, reason: string, cure: string): never {
    throw new Rejection(code, `The ${type.noun} ${quote(name)}: ${reason}`, cure);
  }
  const badName = checkObjectName(name);
  if (badName) reject(codeOfName(name), `Name ${badName.reason}`, badName.cure);
  if (given === null) reject('BAD_CALL', 'It is null', 'To delete it, send DELETE to its own path.');
  if (!isRecord(given)) reject('WRONG_TYPE', 'It is not an object', 'Give its fields in braces.');

  const { Name = name, ...fields } = given;
  if (Name !== name)
    reject('BAD_VALUE', 'Name cannot change', 'Create it under the new name, and delete this.');
  const posted = { name, fields: fields as Posted<Fields>['fields'], reject };
  for (const [field, value] of Object.entries(fields)) {
    const shape = Object.hasOwn(shapes, field) ? shapes[field] : undefined;
    if (shape) checkField(posted, field, value, shape);
    else reject('FIELD_UNKNOWN', `${quote(field)} is not a field`, `Use ${Object.keys(shapes).join(', ')}.`);
  }
  return posted;
}

/** For an object that does not exist yet. */
export function expectComplete<Fields>({ noun, shapes }: ObjectType<Fields>, posted: Posted<Fields>): void {
  const missing = Object.entries<Shape>(shapes).find(
    ([field, { required }]) => required && !Object.hasOwn(posted.fields, field),
  );
  if (missing) posted.reject('MISSING_FIELD', `${missing[0]} is missing`, `A new ${noun} needs it.`);
}

export const MAX_BODY_BYTES = MIB;
/** Of one type, in one request. */
export const MAX_OBJECTS = 128;
export const ENABLED_FLAG = 'MQConnectivityEnabled';

export interface PostBody {
  connections: PostedConnection[];
  rules: Posted<RuleFields>[];
}

const KNOWN_KEYS = ['Version', ENABLED_FLAG, CONNECTION_TYPE, RULE_TYPE];

/** Advice for the settings of Amlen's bridge that are made another way here. */
const CURES = new Map([
  ['MQCertificate', 'Give each mq-connection its key repository in the editor.'],
  ['MQConnectivityLog', "Set the level under logging in Node-RED's settings."],
]);

export function objectIn(text: string): Record<string, unknown> {
  try {
    const value = new JsonReader(text).read();
    if (isRecord(value)) return value;
  } catch (error) {
    if (!(error instanceof TextError)) throw error;
    throw new Rejection('NOT_JSON', 'The body is not JSON', error.message);
  }
  throw new Rejection('NOT_JSON', 'The body is not a JSON object', 'Send one, in braces.');
}

function postedUnder<Fields>(key: string, objects: unknown, type: ObjectType<Fields>): Posted<Fields>[] {
  if (objects === undefined) return [];
  const entries = isRecord(objects) ? Object.entries(objects) : [];
  if (entries.length === 0)
    throw new Rejection('BAD_CALL', `${key} names no ${type.noun}`, `Send {"${key}":{"name":{…}}}.`);
  const cure = `Send at most ${MAX_OBJECTS} at a time.`;
  if (entries.length > MAX_OBJECTS)
    throw new Rejection('BAD_CALL', `${key} has ${entries.length} objects`, cure);
  return entries.map(([name, fields]) => readPosted(type, name, fields));
}

function checkFlag(value: unknown): void {
  if (value === undefined || value === true) return;
  if (value !== false && value !== null)
    throw new Rejection('WRONG_TYPE', `${ENABLED_FLAG} has the wrong JSON type`, 'Use true, without quotes.');
  const reason = `${ENABLED_FLAG} cannot be switched off, as the bridge runs whenever Node-RED's flows do`;
  throw new Rejection('BAD_VALUE', reason, 'Disable the rules, or pause them in the sidebar.');
}

/** The body of a POST to `configuration`. */
export function readPostBody(text: string): PostBody {
  const body = objectIn(text);
  const keys = Object.keys(body);
  const foreign = keys.find((key) => !KNOWN_KEYS.includes(key));
  if (foreign !== undefined) {
    const cure =
      CURES.get(foreign) ?? `Post only ${RULE_TYPE} and ${CONNECTION_TYPE} here, and the rest to Amlen.`;
    throw new Rejection('UNKNOWN_BODY_TYPE', `The bridge has no ${quote(foreign)}`, cure);
  }
  const cure = `Give a ${RULE_TYPE} or a ${CONNECTION_TYPE}.`;
  if (keys.every((key) => key === 'Version'))
    throw new Rejection('BAD_CALL', 'The body asks for nothing', cure);
  checkFlag(body[ENABLED_FLAG]);
  return {
    connections: postedUnder(CONNECTION_TYPE, body[CONNECTION_TYPE], CONNECTION),
    rules: postedUnder(RULE_TYPE, body[RULE_TYPE], RULE),
  };
}
