/** One value of an attribute that PCF carries as a number. */
export interface Choice {
  /** As MQSC writes it, and as a flow saves it. */
  value: string;
  pcf: number;
  label: string;
}

/** One attribute of an MQ object. Forms, checks, PCF and MQSC all derive from tables of these. */
export interface Attribute {
  /** In MQSC. */
  keyword: string;
  /** Its parameter id in PCF. */
  pcf: number;
  label: string;
  /** `fixed`: given when the object is made, and never changed. `live`: only MQ sets it. */
  access: 'fixed' | 'settable' | 'live';
  /** Present when PCF carries it as a number. The first is the default. */
  choices?: readonly [Choice, ...Choice[]];
  /** Present when PCF carries it as text, whose default is blank. */
  maxBytes?: number;
}

export type AttributeTable<K extends string = string> = Readonly<Record<K, Attribute>>;

/** An object's attributes as MQSC values, by the keys of its table. */
export type Values<K extends string = string> = Readonly<Record<K, string>>;

export const NAME_BYTES = 48;
export const DESCRIPTION_BYTES = 64;

export const option = (value: string, pcf: number, label: string): Choice => ({ value, pcf, label });

export const defaultOf = ({ choices }: Attribute): string => choices?.[0].value ?? '';

/** The keys of the attributes with one of these kinds of access, in the table's order. */
export function keysOf<K extends string>(table: AttributeTable<K>, ...access: Attribute['access'][]): K[] {
  return (Object.keys(table) as K[]).filter((key) => access.includes(table[key].access));
}

/** What PCF carries for an MQSC value. Undefined if the attribute has no such value. */
export function toPcf({ choices }: Attribute, value: string): number | string | undefined {
  return choices ? choices.find((choice) => choice.value === value)?.pcf : value;
}

/** The MQSC value of what PCF carried. A number that the table lacks is kept, as "#7". */
export function fromPcf({ choices }: Attribute, carried: number | string): string {
  if (typeof carried === 'string') return carried;
  return choices?.find(({ pcf }) => pcf === carried)?.value ?? `#${carried}`;
}

/** A value as a sentence or a dialog shows it. */
export function labelOfValue({ choices }: Attribute, value: string): string {
  if (choices) return choices.find((choice) => choice.value === value)?.label ?? value;
  return value === '' ? 'blank' : JSON.stringify(value);
}
