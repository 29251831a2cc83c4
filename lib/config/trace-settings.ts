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

const keysIn = (key: string): string[] => (key === '' || checkTraceKey(key) ? [] : [key]);

/** A node's own value applies, unless it is the default. Then those of the `others` do. */
function settingsOf(own: Given, others: readonly Given[]): TraceSettings {
  const all = [own, ...others];
  // The rules after one in-node may each have their own kind of message.
  const ofOthers = others.flatMap((other) => keysIn(other.traceKey || other.idempotencyKey));
  const ownKeys = keysIn(own.traceKey || (others.some(({ traceKey }) => traceKey) ? '' : own.idempotencyKey));
  const { default: usual } = TRACE_FIELDS.traceSize;
  return {
    size: all.find(({ traceSize }) => traceSize !== usual)?.traceSize ?? usual,
    keys: ownKeys.length > 0 ? ownKeys : [...new Set(ofOthers)],
    logs: all.some(({ traceLog }) => traceLog),
  };
}

export interface TracedNode {
  id: string;
  name: string;
  settings: TraceSettings;
  /** For a rule: the in-nodes before it that read for themselves. Their traces have its messages. */
  fedBy: string[];
}

/** The rules, and the in-nodes that read for themselves. */
export function tracedIn({ rules, readers }: Plan): TracedNode[] {
  const selfReaders = [...readers.values()].filter(({ settings }) => settings.kind !== 'rules');
  const ofRules = [...rules.values()].map(({ node: { id }, settings, readers: own }) => {
    const feeding = selfReaders.filter(({ rulesFed }) => rulesFed?.includes(settings));
    const others = [...own, ...feeding].map((reader) => reader.settings);
    const fedBy = feeding.map(({ node }) => node.id);
    return { id, name: settings.name || id, settings: settingsOf(settings, others), fedBy };
  });
  const ofReaders = selfReaders.map(({ node: { id }, settings, rulesFed = [] }) => ({
    id,
    name: settings.name || settings.source,
    settings: settingsOf(settings, rulesFed),
    fedBy: [],
  }));
  return [...ofRules, ...ofReaders];
}
