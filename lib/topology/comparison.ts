import { labelOfValue, type AttributeTable, type Values } from './attribute';

/** `reason` is a phrase with no full stop. `cure` is whole sentences, or blank. */
export interface Advice {
  reason: string;
  cure: string;
}

/** The values are in the words of the dialog. */
export interface Difference {
  key: string;
  label: string;
  wanted: string;
  held: string;
}

/** One command that brings the queue manager closer to a definition. None deletes. */
export interface Step {
  action: 'create' | 'change';
  /** The attributes that it sets, beside the object's name. */
  keys: string[];
}

/** A definition against what its queue manager holds. */
export interface Comparison {
  /** The object as the queue manager knows it, with the attributes that only MQ sets. */
  held?: Partial<Values>;
  /** The other queue manager that defines it, where this one has only the cluster's copy. */
  host?: string;
  differences: Difference[];
  /** What MQ would refuse, and the attribute that it is about. */
  obstacle?: Advice & { key: string };
  /** What can be done in spite of that. */
  steps: Step[];
}

export function differencesOf<K extends string>(
  table: AttributeTable<K>,
  keys: readonly K[],
  wanted: Partial<Values<K>>,
  held: Partial<Values<K>>,
): Difference[] {
  return keys
    .filter((key) => wanted[key] !== held[key])
    .map((key) => ({
      key,
      label: table[key].label,
      wanted: labelOfValue(table[key], wanted[key] ?? ''),
      held: labelOfValue(table[key], held[key] ?? ''),
    }));
}

export const changing = (keys: string[]): Step[] => (keys.length > 0 ? [{ action: 'change', keys }] : []);
