// Which nodes have a trace, and which of the settings around them apply to it.
import type { Plan } from './plan';
import type { ValuesOf } from './schemas/fields';
import { checkTraceKey, TRACE_FIELDS } from './schemas/trace';

export interface TraceSettings {
  size: number;
  /** Properties of `msg`. The first that a message has is its key. */
  keys: string[];
  logs: boolean;
}

type Given = ValuesOf<typeof TRACE_FIELDS> & { idempotencyKey: string };

/** A node's own value applies, unless it is the default. Then those of the `others` do. */
function settingsOf(own: Given, others: readonly Given[]): TraceSettings {
  const all = [own, ...others];
  const keysOf = (some: readonly Given[], name: 'traceKey' | 'idempotencyKey'): string[] =>
    some.map((settings) => settings[name]).filter((key) => key !== '' && !checkTraceKey(key));
  // The rules after one in-node may each have their own kind of message.
  const ofOthers = others.flatMap((other) => keysOf([other], other.traceKey ? 'traceKey' : 'idempotencyKey'));
  const choices = [keysOf([own], 'traceKey'), keysOf(others, 'traceKey').length > 0 ? ofOthers : []];
  const keys = [...choices, keysOf([own], 'idempotencyKey'), ofOthers].find(({ length }) => length > 0);
  const { default: usual } = TRACE_FIELDS.traceSize;
  return {
    size: all.find(({ traceSize }) => traceSize !== usual)?.traceSize ?? usual,
    keys: [...new Set(keys)],
    logs: all.some(({ traceLog }) => traceLog),
  };
}

/** The rules, and the in-nodes that read for themselves. */
export function tracedIn({ rules, readers }: Plan): { id: string; name: string; settings: TraceSettings }[] {
  const ofRules = [...rules.values()].map(({ node: { id }, settings, readers: own }) => ({
    id,
    name: settings.name || id,
    settings: settingsOf(
      settings,
      own.map((reader) => reader.settings),
    ),
  }));
  const ofReaders = [...readers.values()]
    .filter(({ settings }) => settings.kind !== 'rules')
    .map(({ node: { id }, settings, rulesFed = [] }) => ({
      id,
      name: settings.name || settings.source,
      settings: settingsOf(settings, rulesFed),
    }));
  return [...ofRules, ...ofReaders];
}
