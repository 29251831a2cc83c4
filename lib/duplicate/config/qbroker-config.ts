import { isRecord } from '../../basics/records';
import { quote } from '../../rules/problem';
import { DUPLICATE_FIELDS } from '../../settings/duplicate';
import type { Saved } from '../../settings/fields';
import { JsonReader } from '../../text/json';
import { TextError } from '../../text/lines';
import { BadSetting } from '../faults';
import { listOf } from '../rulesets/place';

const CLASS_NAME = 'org.qbroker.node.DuplicateNode';

/** The node's property for each key of QBroker's. */
const PROPERTIES = {
  Name: 'name',
  Capacity: 'capacity',
  WaitTime: 'waitTime',
  XAMode: 'xaMode',
  DisplayMask: 'displayMask',
  StringProperty: 'stringProperty',
  Ruleset: 'rulesets',
  OutLink: 'outLinks',
} as const;

/** They place the node in QBroker's flow, which wires do here. */
const PLACING_KEYS = ['ClassName', 'Operation', 'LinkName', 'Description'];

const isDuplicateNode = (value: unknown): value is Saved =>
  isRecord(value) &&
  (value.ClassName === CLASS_NAME || (value.ClassName === undefined && 'OutLink' in value));

function readJson(text: string): unknown {
  try {
    return new JsonReader(text).read();
  } catch (error) {
    throw error instanceof TextError ? new BadSetting(error.message) : error;
  }
}

/** A file may hold the node under its name, in a list, or among the other nodes of a flow. */
function nodesIn(value: unknown, depth = 0): Saved[] {
  if (isDuplicateNode(value)) return [value];
  if (typeof value !== 'object' || value === null || depth > 4) return [];
  return Object.values(value).flatMap((inner) => nodesIn(inner, depth + 1));
}

function nodeIn(config: unknown): Saved {
  const [node, ...others] = nodesIn(config);
  if (node && others.length === 0) return node;
  if (node) {
    const names = [node, ...others].map(({ Name }) => quote(Name)).join(', ');
    throw new BadSetting(`There are several DuplicateNodes: ${names}. Give one at a time.`);
  }
  if (isRecord(config) && config.ClassName !== undefined)
    throw new BadSetting(
      `ClassName is ${quote(config.ClassName)}. Give the configuration of a DuplicateNode.`,
    );
  throw new BadSetting(
    'OutLink is missing. Give the whole configuration of a DuplicateNode, as a JSON object.',
  );
}

/** A ruleset given as text is the name of the key that holds it. */
function resolve(entry: unknown, index: number, node: Saved): unknown {
  if (typeof entry !== 'string') return entry;
  const ruleset = Object.hasOwn(node, entry) ? node[entry] : undefined;
  if (isRecord(ruleset)) return { Name: entry, ...ruleset };
  throw new BadSetting(
    `Ruleset ${index + 1} is ${quote(entry)}, but no key of that name holds a ruleset. Put the ruleset itself in the list.`,
  );
}

/**
 * The properties of a duplicate node for QBroker's configuration, given as an object or as JSON text.
 * Throws a BadSetting if it is not one. Its values are for readDuplicate and compileRulesets to judge.
 */
export function readQBrokerConfig(config: unknown): { saved: Saved; ignoredKeys: string[] } {
  const node = nodeIn(typeof config === 'string' ? readJson(config) : config);
  const entries = listOf(node.Ruleset);
  const known = [...Object.keys(PROPERTIES), ...PLACING_KEYS, ...entries];
  const ignoredKeys = Object.keys(node).filter((key) => !known.includes(key));
  // Without its rulesets the node would run, and copy nothing.
  const misspelt = ignoredKeys.find((key) => /^rule_?sets?$/i.test(key.trim()));
  if (misspelt !== undefined) throw new BadSetting(`The key ${quote(misspelt)} is misspelt. Write Ruleset.`);

  const values = Object.entries(PROPERTIES).map(([key, property]): [string, unknown] => [
    property,
    node[key] ?? DUPLICATE_FIELDS[property].default,
  ]);
  const rulesets = entries.map((entry, index) => resolve(entry, index, node));
  return { saved: { ...Object.fromEntries(values), rulesets, outLinks: listOf(node.OutLink) }, ignoredKeys };
}

/** QBroker's configuration for a node's properties. It writes numbers as text, as QBroker's own files do. */
export function writeQBrokerConfig(saved: Saved): Saved {
  const values = Object.entries(PROPERTIES).flatMap(([key, property]): [string, unknown][] => {
    const field = DUPLICATE_FIELDS[property];
    const value = field.parse(saved[property] ?? field.default) ?? saved[property];
    if (value === '' || (isRecord(value) && Object.keys(value).length === 0)) return [];
    return [[key, typeof value === 'number' ? String(value) : value]];
  });
  return {
    Name: 'duplicate',
    ClassName: CLASS_NAME,
    Operation: 'duplicate',
    LinkName: 'root',
    ...Object.fromEntries(values),
  };
}
