import { textOf } from '../common/errors';
import { isRecord } from '../common/records';
import type { RunningRules } from '../config/plan';
import type { RecordedSubscription } from '../config/subscription';
import type { Disposition } from '../config/subscription-disposition';
import { readJsonFile, writeJsonFile } from './json-file';
import { SubscriptionNotices } from './subscription-notices';

const FORMAT_VERSION = 2;

export interface SubscriptionState {
  subscriptions: RecordedSubscription[];
  rules: RunningRules;
}

export function isRecorded(value: unknown): value is RecordedSubscription {
  if (!isRecord(value)) return false;
  const { side, protocol, addresses, name, filter, selector, level, owner, reader } = value;
  const { group = '', prefix = '', ownerName = '', ruleFilters = [], lock = '' } = value;
  const { limited, established, doomed, adopted = false, ending = false, hasStrays = false } = value;
  return (
    (side === 'amlen' || side === 'mq') &&
    (protocol === 'mqtt' || protocol === 'native' || protocol === 'mq' || protocol === 'amqp') &&
    Array.isArray(addresses) &&
    Array.isArray(ruleFilters) &&
    [
      name,
      filter,
      selector,
      group,
      owner,
      reader,
      prefix,
      ownerName,
      lock,
      ...(addresses as unknown[]),
      ...(ruleFilters as unknown[]),
    ].every((text) => typeof text === 'string') &&
    typeof level === 'number' &&
    [limited, established, doomed, adopted, ending, hasStrays].every((flag) => typeof flag === 'boolean')
  );
}

function stateOf({ version, subscriptions, rules }: Record<string, unknown>): SubscriptionState {
  if (version !== 1 && version !== FORMAT_VERSION)
    throw new Error(`its "version" is not 1 or ${FORMAT_VERSION}, so a later release may have written it`);
  if (!Array.isArray(subscriptions)) throw new Error('it has no list of "subscriptions"');
  if (!subscriptions.every(isRecorded)) {
    const damaged = subscriptions.findIndex((entry) => !isRecorded(entry));
    throw new Error(`entry ${damaged + 1} of "subscriptions" lacks a field or has one of the wrong type`);
  }
  // Version 1 has no list of rules, but whatever made a subscription has run.
  if (version === 1)
    return { subscriptions, rules: Object.fromEntries(subscriptions.map(({ owner }) => [owner, null])) };
  return { subscriptions, rules: isRecord(rules) ? (rules as RunningRules) : {} };
}

/** The state file. A problem with it is reported and never stops a rule, nor destroys what the file held. */
export class SubscriptionFile {
  #isWritable = true;
  #hasWarned = false;
  #saved = JSON.stringify({ subscriptions: [], rules: {} });
  readonly #warn: (text: string) => void;

  constructor(
    readonly path: string,
    warn: (text: string) => void,
  ) {
    this.#warn = warn;
  }

  load(): SubscriptionState {
    try {
      const content = readJsonFile(this.path);
      if (content) this.#saved = JSON.stringify(stateOf(content));
    } catch (error) {
      this.#isWritable = false;
      const effect =
        'Until then it is left as it is, and a subscription that a deploy replaces may stay on its server.';
      this.#warn(
        `Cannot read ${this.path}: ${textOf(error)}. Repair or delete it, and restart Node-RED. ${effect}`,
      );
    }
    return JSON.parse(this.#saved) as SubscriptionState;
  }

  /** False if the file does not hold this now. */
  save(state: SubscriptionState): boolean {
    const content = JSON.stringify(state);
    if (!this.#isWritable) return false;
    if (content === this.#saved) return true;
    try {
      writeJsonFile(this.path, { version: FORMAT_VERSION, ...state });
      [this.#saved, this.#hasWarned] = [content, false];
      return true;
    } catch (error) {
      const cure = 'Let Node-RED write to that folder.';
      if (!this.#hasWarned)
        this.#warn(`Cannot record subscriptions in ${this.path}: ${textOf(error)}. ${cure}`);
      this.#hasWarned = true;
      return false;
    }
  }
}

/** The file's content in memory, with what the running flow means for each subscription. */
export class SubscriptionTable {
  readonly entries: Set<RecordedSubscription>;
  rules: RunningRules;
  readonly dispositions = new WeakMap<RecordedSubscription, Disposition>();
  readonly notices: SubscriptionNotices;
  readonly #file: SubscriptionFile | undefined;
  readonly #onSave: (() => void) | undefined;

  constructor(file: SubscriptionFile | undefined, warn: (text: string) => void, onSave?: () => void) {
    const { subscriptions, rules } = file?.load() ?? { subscriptions: [], rules: {} };
    this.entries = new Set(subscriptions);
    this.rules = rules;
    this.notices = new SubscriptionNotices(warn);
    this.#file = file;
    this.#onSave = onSave;
  }

  drop(entry: RecordedSubscription): void {
    this.entries.delete(entry);
    this.notices.clear(entry);
  }

  /** False if the file could not be written. */
  save(): boolean {
    this.#onSave?.();
    return this.#file?.save({ subscriptions: [...this.entries], rules: this.rules }) ?? true;
  }
}
