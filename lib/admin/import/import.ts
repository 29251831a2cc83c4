import type { SavedNode } from '../../flow/saved-flow';
import { error, warning } from '../../rules/problem';
import { MAX_MESSAGES, type Rule } from '../../rules/rule';
import { RULE_NODE } from '../../settings/node-types';
import { CONNECTION_TYPE, connectionNamesOf, RULE_TYPE, type Connection } from '../model/configuration';
import { Assembly } from './assembly';
import {
  BRIDGE_OFF,
  brokerAttention,
  connectionAttention,
  doubtAttention,
  NO_STANDBY,
  passwordObstacle,
  rulesAttention,
} from './attention';
import { chooseBroker } from './broker';
import { PASSWORD } from './fields';
import type { Entry, Inventory } from './inventory';
import { moveOf, type Move } from './moves';
import { readAmlenFiles, type AmlenFile } from './read';
import type { Remark } from './remarks';
import { counted, ruleInfo, tabInfo, type Report } from './report';
import { checkConnectionEntry, checkRuleEntries, missingConnection } from './verdict';

export interface ImportOptions {
  standby?: boolean;
  /** Amlen's messaging endpoint, as `host` or `host:port`. Default: what the configuration suggests. */
  broker?: string;
  /** The flow that the nodes will join. Its rules stay as they are, and its servers are used where they fit. */
  into?: readonly SavedNode[];
  /** Puts passwords in the nodes' `credentials`, which only a deploy from the editor takes out again. */
  keepsPasswords?: boolean;
}

export interface Imported {
  /** The nodes to add. A rule that is invalid is among them, and does not start. */
  nodes: SavedNode[];
  report: Report;
}

/** Blanks, since a property that is left out would take a default and connect somewhere. */
const blankConnection = (Name: string): Connection => ({
  Name,
  QueueManagerName: '',
  ConnectionName: '',
  ChannelName: '',
});

/** With Amlen's defaults spelt out, so that every form of one configuration gives the same nodes. */
const ruleOf = ({ name, fields }: Entry): Rule =>
  ({
    Enabled: true,
    MaxMessages: MAX_MESSAGES.default,
    RetainedMessages: 'None',
    ...fields,
    Name: name,
  }) as Rule;

/** One run of an import. Its steps add nodes, and note what they find. */
class Import {
  readonly #assembly: Assembly;
  readonly #problems: Remark[];
  readonly #attention: string[] = [];
  readonly #moves: Move[] = [];
  /** By node id. Their nodes can be valid, and would then run as their author did not mean them to. */
  readonly #doubtful = new Map<string, Entry>();
  readonly #into: readonly SavedNode[];

  constructor(
    private readonly inventory: Inventory,
    private readonly options: ImportOptions,
  ) {
    this.#into = options.into ?? [];
    this.#assembly = new Assembly(this.#into);
    this.#problems = [...inventory.remarks];
  }

  run(adminUrl: string | undefined): Imported {
    const { inventory, options } = this;
    const entries = inventory.all(RULE_TYPE).filter((entry) => this.#isNew(entry));
    const rules = entries.map(ruleOf);
    const choice = chooseBroker(inventory.endpoints, options.broker ?? '', adminUrl);
    const broker = rules.length > 0 ? this.#assembly.broker(choice.properties) : undefined;
    for (const entry of inventory.all(CONNECTION_TYPE)) this.#addConnection(entry);
    const byId = new Map(entries.map((entry) => [this.#addRule(entry, broker?.id ?? ''), entry]));

    const { remarks, chained } = checkRuleEntries([...this.#into, ...this.#assembly.nodes], byId);
    this.#problems.push(...remarks);
    if (inventory.all(RULE_TYPE).length === 0) this.#problems.push(this.#noRules());
    if (broker && !this.#into.includes(broker)) this.#attention.push(...brokerAttention(choice));
    for (const [id, entry] of byId) if (entry.isDoubtful) this.#doubtful.set(id, entry);
    this.#attention.push(...[...this.#doubtful.values()].map(doubtAttention), ...rulesAttention(rules));
    if (rules.some(({ Enabled }) => Enabled !== false)) {
      if (inventory.isBridgeOn === false) this.#attention.push(BRIDGE_OFF);
      if (!options.standby) this.#attention.push(NO_STANDBY);
    }

    const info = tabInfo(this.#attention);
    const nodes = this.#assembly.nodes.map((node) => {
      if (node.type === 'tab') return { ...node, info };
      return {
        ...node,
        ...(chained.has(node.id) && { allowChain: true }),
        ...(this.#doubtful.has(node.id) && { d: true }),
      };
    });
    const read = (type: typeof RULE_TYPE | typeof CONNECTION_TYPE): number => inventory.all(type).length;
    const summary = `Read ${counted(read(RULE_TYPE), 'rule')} and ${counted(read(CONNECTION_TYPE), 'connection')}.`;
    return {
      nodes,
      report: { summary, problems: this.#problems, attention: this.#attention, moves: this.#moves },
    };
  }

  #noRules(): Remark {
    const severity = this.inventory.all(CONNECTION_TYPE).length > 0 ? warning : error;
    return severity(`There is no rule. If Amlen has some, give its ${RULE_TYPE} objects too.`);
  }

  #isNew(entry: Entry): boolean {
    if (!this.#into.some(({ type, name }) => type === RULE_NODE && name === entry.name)) return true;
    const message =
      'The flow has a rule of this name, which stays as it is. To import it anew, delete that first.';
    this.#problems.push(entry.remark('Name', warning(message)));
    return false;
  }

  #addConnection(entry: Entry): void {
    const { keepsPasswords = false } = this.options;
    const given = [...entry.values]
      .filter(([, value]) => typeof value === 'string' && value !== '')
      .filter(([field]) => field !== PASSWORD || !passwordObstacle(entry, keepsPasswords));
    const isRepeat = this.#assembly.hasConnection(entry.name);
    const node = this.#assembly.connection({ ...blankConnection(entry.name), ...Object.fromEntries(given) });
    if (this.#into.includes(node)) return;
    if (entry.isDoubtful) this.#doubtful.set(node.id, entry);
    this.#problems.push(...checkConnectionEntry(entry, node, isRepeat));
    this.#attention.push(...connectionAttention(entry, keepsPasswords));
  }

  #addRule(entry: Entry, broker: string): string {
    const { standby = false } = this.options;
    const rule = ruleOf(entry);
    for (const name of new Set(connectionNamesOf(rule))) {
      if (this.inventory.find(CONNECTION_TYPE, name) || this.#assembly.adopt(name)) continue;
      if (!this.#assembly.hasConnection(name)) this.#assembly.connection(blankConnection(name));
      this.#problems.push(missingConnection(entry, name, this.inventory.all(CONNECTION_TYPE).length > 0));
    }
    const move = moveOf(rule, standby);
    if (move) this.#moves.push(move);
    return this.#assembly.rule(rule, broker, {
      ...(standby && { standby }),
      ...(move && { info: ruleInfo(move) }),
    });
  }
}

/** Turns an Amlen's configuration into nodes and a report. Throws a Fault if a file cannot be read at all. */
export function importAmlen(files: readonly AmlenFile[], options: ImportOptions = {}): Imported {
  const adminUrl = files.find((file) => file.adminUrl)?.adminUrl;
  return new Import(readAmlenFiles(files), options).run(adminUrl);
}
