import { isDeepStrictEqual } from 'node:util';
import { ContentError } from '../common/errors';
import { isRecord } from '../common/records';
import { tooDeep } from './json-depth';
import type { NamedValue, TypedValue } from './message';

export const bufferOf = (view: ArrayBufferView): Buffer =>
  Buffer.from(view.buffer, view.byteOffset, view.byteLength);

/** A 64-bit integer is a number where that is exact, else a BigInt. Bytes are a copy. */
export function plainOf(typed: TypedValue): unknown {
  if (typed.type === 'bytes') return Buffer.from(typed.value);
  return typed.type === 'int64' && Number.isSafeInteger(Number(typed.value))
    ? Number(typed.value)
    : typed.value;
}

/** The values of a name that repeats become an array, as in Node-RED's own MQTT nodes. */
export function plainRecordOf(values: readonly NamedValue[]): Record<string, unknown> {
  const byName = new Map<string, unknown[]>();
  for (const typed of values) {
    const known = byName.get(typed.name);
    if (known) known.push(plainOf(typed));
    else byName.set(typed.name, [plainOf(typed)]);
  }
  return Object.fromEntries([...byName].map(([name, all]) => [name, all.length > 1 ? all : all[0]]));
}

export function jsonOf(value: unknown, what: string): string {
  try {
    const json: unknown = JSON.stringify(value, (_, inner: unknown) =>
      typeof inner === 'bigint' ? String(inner) : inner,
    );
    if (typeof json === 'string') return json;
  } catch (error) {
    if (error instanceof RangeError && /call stack/.test(error.message)) throw tooDeep(what, 'Nest it less.');
  }
  throw new ContentError(
    'NOT_SERIALISABLE',
    `${what} cannot be written as JSON`,
    'Give it text, a Buffer, a number or plain data without cycles.',
  );
}

/** Returns `was`, with its type, if the value is unchanged. */
export function typedOf(value: unknown, what: string, was?: TypedValue): TypedValue {
  if (was && isDeepStrictEqual(plainOf(was), value)) return was;
  if (value === null || value === undefined) return { type: 'null', value: null };
  if (ArrayBuffer.isView(value)) return { type: 'bytes', value: bufferOf(value) };
  switch (typeof value) {
    case 'string':
      return { type: 'string', value };
    case 'boolean':
      return { type: 'boolean', value };
    case 'bigint':
      return BigInt.asIntN(64, value) === value
        ? { type: 'int64', value }
        : { type: 'string', value: String(value) };
    case 'number':
      if ((value | 0) === value) return { type: 'int32', value };
      return Number.isSafeInteger(value)
        ? { type: 'int64', value: BigInt(value) }
        : { type: 'float64', value };
    default:
      return { type: 'string', value: jsonOf(value, what) };
  }
}

/** With `repeats`, an array stands for one name given several times. */
export function namedValuesOf(
  record: Record<string, unknown>,
  what: string,
  was: readonly NamedValue[],
  repeats: boolean,
): NamedValue[] {
  const former = new Map(was.map((typed) => [typed.name, typed]));
  return Object.entries(record).flatMap(([name, value]) => {
    if (value === undefined) return [];
    const values: unknown[] = repeats && Array.isArray(value) ? value : [value];
    return values.map((one) => ({ ...typedOf(one, what, former.get(name)), name }));
  });
}

export function withoutUndefined<Fields extends object>(fields: Fields): Partial<Fields> {
  const defined: Partial<Fields> = {};
  for (const name in fields) if (fields[name] !== undefined) defined[name] = fields[name];
  return defined;
}

/** Whether a flow has left a value alone. A clone by Node-RED 5 loses a key named `__proto__`. */
export function isUnchanged(now: unknown, was: unknown): boolean {
  if (now === was) return true;
  if (Buffer.isBuffer(now) && Buffer.isBuffer(was)) return now.equals(was);
  if (isDeepStrictEqual(now, was)) return true;
  if (!isRecord(was) || !Object.hasOwn(was, '__proto__') || typeof now !== 'object' || !now) return false;
  const others = Object.entries(was).filter(([name]) => name !== '__proto__');
  return isDeepStrictEqual(Object.entries(now), others);
}
