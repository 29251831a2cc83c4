import { error, quote, type Finding } from '../rules/problem';
import type { Attribute } from '../topology/attribute';
import { byteLength, UNPRINTABLE } from '../topology/mqsc';
import { choice, text, type Field } from './fields';

/** What `cluster-topic` and `mq-alias` share. */
export const DEFINITION_FIELDS = {
  name: text(),
  connection: text(),
  /** `check` only reads the queue manager, `apply` also changes it, and `off` sends no PCF. */
  manage: choice('check', 'apply', 'off'),
};

export type Manage = (typeof DEFINITION_FIELDS)['manage']['default'];

/** As in MQSC, a choice may be in any case, and trailing blanks mean nothing, so ' ' is blank. */
function attributeField({ label, choices, access }: Attribute): Field<string> {
  const [first, ...others] = choices?.map(({ value }) => value) ?? [];
  const plain = first === undefined ? text() : choice(first, ...others);
  const tidy = (saved: string): string => {
    if (choices) return saved.trim().toUpperCase();
    return access === 'fixed' ? saved : saved.trimEnd();
  };
  return { ...plain, label, parse: (saved) => plain.parse(typeof saved === 'string' ? tidy(saved) : saved) };
}

export function attributeFields<K extends string>(
  table: Readonly<Record<NoInfer<K>, Attribute>>,
  keys: readonly K[],
): Record<K, Field<string>> {
  return Object.fromEntries(keys.map((key) => [key, attributeField(table[key])])) as Record<K, Field<string>>;
}

/** Free text, such as a description. */
export function checkPrintable(value: string, { maxBytes = Infinity }: Attribute): Finding | undefined {
  const bytes = byteLength(value);
  if (bytes > maxBytes) return error(`has ${bytes} bytes. MQ allows ${maxBytes}.`);
  return UNPRINTABLE.test(value)
    ? error('holds a control character, such as a tab or a line break. Remove it.')
    : undefined;
}

export function checkOwnName(name: string): Finding | undefined {
  return name.startsWith('SYSTEM.')
    ? error(`is ${quote(name)}, and names that start with SYSTEM. are MQ's own. Choose another.`)
    : undefined;
}
