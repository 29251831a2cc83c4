// Lines such as `MQConnectivity.DestinationMappingRule.Source.R1 = a/b`, in which R1 is the object's id.
import { error, quote, warning, type Finding } from '../../rules/problem';
import { fieldNamed, PASSWORD, readFlag, typedValue, typeNamed } from './fields';
import type { Entry, Inventory } from './inventory';
import type { Place } from './remarks';

const SETTING = /^\s*MQConnectivity\.(\w+)\.(?:(\w+)\.([^=]+)=(.*))?/i;
const BRIDGE_SETTING = /^\s*(?:\w+\.)?MQConnectivityEnabled\s*=\s*["']?(\w+)/i;
const IN_QUOTES = /^(?:"(.*)"|'(.*)'|[“‘](.*)[”’])(?:\s+[#;].*)?$/;
/** Elsewhere " #" can be part of the value: a topic or a name may hold it. */
const WITH_COMMENTS = /^(?!Name|Source|Destination|QueueManagerConnection|ChannelUser)/;

function valueOf(field: string, raw: string): string {
  const [, double, single, curly] = IN_QUOTES.exec(raw) ?? [];
  return double ?? single ?? curly ?? (WITH_COMMENTS.test(field) ? (raw.split(/\s[#;]/, 1)[0] ?? '') : raw);
}

function doubt(field: string, value: string): Finding {
  const cure = 'If its end is a comment, move that to a line of its own.';
  return warning(`${field} is read as ${quote(value)}, as Amlen reads it. ${cure}`);
}

export const isCfgLine = (line: string): boolean => SETTING.test(line);

export class CfgLines {
  readonly #byId = new Map<string, Entry>();

  constructor(private readonly inventory: Inventory) {}

  /** False for a line that is not one of these. */
  read(line: string, place: Place): boolean {
    const { inventory } = this;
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
      inventory.note(place, error(`This line is not whole. Write MQConnectivity.${type}.FIELD.ID = value.`));
      return true;
    }
    const slot = `${type} ${id.trim()}`;
    const entry = this.#byId.get(slot) ?? inventory.add(type, id.trim(), place);
    this.#byId.set(slot, entry);
    const field = fieldNamed(type, key) ?? key;
    const value = valueOf(field, raw.trim());
    if (field !== PASSWORD && /\s[#;]/.test(value)) inventory.note(place, doubt(field, value));
    inventory.assign(entry, key, typedValue(field, value), place);
    return true;
  }
}
