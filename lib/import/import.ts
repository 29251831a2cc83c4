import { error, isError, prefixed, quote, warning } from '../common/diagnostics';
import { counted } from '../common/words';
import type { SavedNode } from '../config/graph';
import { canStart, type Plan } from '../config/plan';
import { planFlow } from '../config/planner';
import { readConnection } from '../config/schemas/connection';
import type { Saved } from '../config/schemas/fields';
import { RULE_NODE, SERVER_NODES } from '../config/schemas/node-types';
import { describeNode } from '../config/wiring';
import { checkObjectName } from '../rules/names';
import { MAX_MESSAGES, type Rule } from '../rules/rule-types';
import { validateRule } from '../rules/validate';
import { Assembly, chooseBroker, isSameRoute } from './assembly';
import { deliveryOf, freeStateQueue } from './delivery';
import type { Diagnostic, Entry, Inventory } from './inventory';
import {
  CONNECTION_PROPERTIES,
  CONNECTION_TYPE,
  connectionNamesOf,
  NOUNS,
  PASSWORD,
  RULE_PROPERTIES,
  RULE_TYPE,
  type Connection,
  type ObjectType,
} from './model/configuration';
import { readAmlenFiles, type AmlenFile } from './read';
import {
  BRIDGE_OFF,
  brokerAttention,
  connectionAttention,
  moveOf,
  NO_STANDBY,
  partlyReadAttention,
  ruleInfo,
  rulesAttention,
  tabInfo,
  whyNoPassword,
  type Move,
  type Report,
} from './report';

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

const REQUIRED = ['QueueManagerName', 'ConnectionName', 'ChannelName'];
const CHAIN_ALLOWED = 'No message can go round, and Amlen runs such rules, so "allow chain" is set on it.';

const CONNECTION_EXISTS = warning(
  'CONNECTION_EXISTS',
  'The flow has a connection of this name with another address or channel, which is used as it is',
  'Check that it is the one that is meant.',
);
const CONNECTION_NAME_SHARED = warning(
  'CONNECTION_NAME_SHARED',
  'The flow has a connection of this name that the new rules cannot use, so another is added',
  'Rename one of the two.',
);

const fieldFor = (table: Readonly<Record<string, string>>, property: string): string | undefined =>
  Object.keys(table).find((field) => table[field] === property);

function checkCreated(entry: Entry): Diagnostic[] {
  const reason = `This updates ${entry.title}, which nothing before it creates`;
  const cure = 'Give the file that creates it first.';
  return entry.isOnlyUpdated ? [{ ...error('UPDATE_WITHOUT_CREATE', reason, cure), place: entry.place }] : [];
}

function checkConnectionEntry(entry: Entry, node: SavedNode, isRepeat: boolean): Diagnostic[] {
  if (entry.isOnlyUpdated) return checkCreated(entry);
  const taken = error('NAME_TAKEN', 'is already used by another connection', 'Give each a unique name.');
  const naming = isRepeat ? taken : checkObjectName(entry.name);
  const missing = REQUIRED.filter((field) => !entry.values.has(field));
  const notText = [...entry.values].filter(([, value]) => typeof value !== 'string');
  const reported = ['Name', ...missing, ...notText.map(([field]) => field)];
  return [
    ...(naming ? [entry.diagnostic('Name', prefixed('Name', naming))] : []),
    ...missing.map((field) =>
      entry.diagnostic(field, error('VALUE_MISSING', `${field} is missing`, 'Every connection needs one.')),
    ),
    ...notText.map(([field]) =>
      entry.diagnostic(field, error('VALUE_INVALID', `${field} is not text`, 'Put it in quotes.')),
    ),
    // What Amlen's fields cannot say, such as the key repository, is for the report.
    ...readConnection(node).problems.flatMap((problem) => {
      const field = fieldFor(CONNECTION_PROPERTIES, problem.field);
      return field === undefined || reported.includes(field) ? [] : [entry.diagnostic(field, problem)];
    }),
  ];
}

/** Only a warning if there are no connections at all, as Amlen's API gives one type at a time. */
function missingConnection(rule: Entry, name: string, hasOthers: boolean): Diagnostic {
  const cure = 'Give the file that defines it too, or fill in its node.';
  const reason = `The connection ${quote(name)} is not defined`;
  return rule.diagnostic(
    'QueueManagerConnection',
    (hasOthers ? error : warning)('CONNECTION_UNDEFINED', reason, cure),
  );
}

/** The flow's plan, in which a connection that is yet to be filled in is a server of its own. */
function planOf(flow: readonly SavedNode[], ruleChanges: (node: SavedNode) => Saved): Plan {
  const filledIn = (node: SavedNode): SavedNode => {
    if (node.type === RULE_NODE) return { ...node, ...ruleChanges(node) };
    const isBlank = node.type === SERVER_NODES.mq && node.connectionName === '';
    return isBlank ? { ...node, connectionName: node.id } : node;
  };
  return planFlow(flow.map(filledIn));
}

/** The errors that the flow's own rules get once the new ones run, as from a chain through both. */
function errorsInExistingRules(
  flow: readonly SavedNode[],
  entries: ReadonlyMap<string, Entry>,
  after: Plan,
): Diagnostic[] {
  const stopped = [...after.rules.values()].filter((rule) => !entries.has(rule.node.id) && !canStart(rule));
  if (stopped.length === 0) return [];
  const before = planOf(flow, ({ id }) => (entries.has(id) ? { d: true } : {}));
  return stopped
    .filter(({ node }) => !before.rules.get(node.id)?.problems.some(isError))
    .flatMap(({ node, problems }) =>
      problems
        .filter(isError)
        .map((problem) => prefixed(`The flow's ${describeNode(node)} would stop:`, problem)),
    );
}

/**
 * Checks the rules, by node id, within the whole flow and off standby. `chained` need `allowChain`, now or once all
 * are enabled: without it, enabling one would stop the others in its chain.
 */
function checkRuleEntries(
  flow: readonly SavedNode[],
  entries: ReadonlyMap<string, Entry>,
): { diagnostics: Diagnostic[]; chained: Set<string>; allEnabled: Plan } {
  const asGiven = planOf(flow, ({ id }) => (entries.has(id) ? { standby: false } : {}));
  const allEnabled = planOf(flow, ({ id }) => (entries.has(id) ? { standby: false, enabled: true } : {}));
  const chained = new Set<string>();
  const diagnostics = [...entries].flatMap(([id, entry]): Diagnostic[] => {
    if (entry.isOnlyUpdated) return checkCreated(entry);
    const own = validateRule(entry.fields);
    if (own.some(isError)) return own.map((problem) => entry.diagnostic(problem.field, problem));

    const problems = asGiven.rules.get(id)?.problems ?? [];
    const chain = [...problems, ...(allEnabled.rules.get(id)?.problems ?? [])].find(
      ({ code }) => code === 'RULE_CHAIN' && entry.values.get('AllowChain') !== false,
    );
    // A subscription level had the same effect under Amlen, so its warning is left to the editor.
    const found = problems.filter(
      (problem) => problem !== chain && (isError(problem) || problem.field !== 'subLevel'),
    );
    if (chain) {
      chained.add(id);
      found.push({ ...chain, ...warning('RULE_CHAIN', chain.reason, CHAIN_ALLOWED) });
    }
    return found.map((problem) => entry.diagnostic(fieldFor(RULE_PROPERTIES, problem.field) ?? '', problem));
  });
  return {
    diagnostics: [...diagnostics, ...errorsInExistingRules(flow, entries, asGiven)],
    chained,
    allEnabled,
  };
}

/** One run of an import. Its steps add nodes, and note what they find. */
class Import {
  readonly #assembly: Assembly;
  readonly #problems: Diagnostic[];
  readonly #attention: string[] = [];
  readonly #moves: Move[] = [];
  /** By node id. Their nodes are disabled, since what was read can be valid and yet not what was meant. */
  readonly #partlyRead = new Map<string, Entry>();
  readonly #into: readonly SavedNode[];
  readonly #inventory: Inventory;
  readonly #options: ImportOptions;

  constructor(inventory: Inventory, options: ImportOptions) {
    this.#inventory = inventory;
    this.#options = options;
    this.#into = options.into ?? [];
    this.#assembly = new Assembly(
      this.#into,
      freeStateQueue(this.#into, inventory.all(RULE_TYPE).map(ruleOf)),
    );
    this.#problems = [...inventory.diagnostics];
  }

  run(adminUrl: string | undefined): Imported {
    const inventory = this.#inventory;
    const options = this.#options;
    const entries = inventory.all(RULE_TYPE).filter((entry) => this.#isNew(entry));
    const rules = entries.map(ruleOf);
    const choice = chooseBroker(inventory.endpoints, options.broker ?? '', adminUrl);
    const broker = rules.length > 0 ? this.#assembly.broker(choice) : undefined;
    for (const entry of inventory.all(CONNECTION_TYPE)) this.#addConnection(entry, rules);
    const byId = new Map(entries.map((entry) => [this.#addRule(entry, broker?.id ?? ''), entry]));

    const { diagnostics, chained, allEnabled } = checkRuleEntries(
      [...this.#into, ...this.#assembly.nodes],
      byId,
    );
    const { exactlyOnce, delivery } = deliveryOf(allEnabled, [...byId.keys()]);
    this.#problems.push(...diagnostics);
    if (inventory.all(RULE_TYPE).length === 0) this.#problems.push(this.#noRules());
    if (broker && !this.#into.includes(broker)) this.#attention.push(...brokerAttention(choice));
    for (const [id, entry] of byId) if (entry.isPartlyRead) this.#partlyRead.set(id, entry);
    this.#attention.push(
      ...[...this.#partlyRead.values()].map(partlyReadAttention),
      ...rulesAttention(rules),
    );
    if (rules.some(({ Enabled }) => Enabled !== false)) {
      if (inventory.isBridgeOn === false) this.#attention.push(BRIDGE_OFF);
      if (!options.standby) this.#attention.push(NO_STANDBY);
    }

    const info = tabInfo(this.#attention, delivery);
    const nodes = this.#assembly.nodes.map((node) => {
      if (node.type === 'tab') return { ...node, info };
      return {
        ...node,
        ...(exactlyOnce.has(node.id) && { delivery: 'exactly-once' }),
        ...(chained.has(node.id) && { allowChain: true }),
        ...(this.#partlyRead.has(node.id) && { d: true }),
      };
    });
    const count = (type: ObjectType): string => counted(inventory.all(type).length, NOUNS[type]);
    const summary = `Read ${count(RULE_TYPE)} and ${count(CONNECTION_TYPE)}.`;
    return {
      nodes,
      report: { summary, problems: this.#problems, attention: this.#attention, delivery, moves: this.#moves },
    };
  }

  #noRules(): Diagnostic {
    const severity = this.#inventory.all(CONNECTION_TYPE).length > 0 ? warning : error;
    return severity('NO_RULES', 'There is no rule', `If Amlen has some, give its ${RULE_TYPE} objects too.`);
  }

  #isNew(entry: Entry): boolean {
    if (!this.#into.some(({ type, name }) => type === RULE_NODE && name === entry.name)) return true;
    const reason = 'The flow has a rule of this name, which stays as it is';
    const cure = 'To import it anew, delete that first.';
    this.#problems.push(entry.diagnostic('Name', warning('RULE_EXISTS', reason, cure)));
    return false;
  }

  #addConnection(entry: Entry, rules: readonly Rule[]): void {
    const { keepsPasswords = false } = this.#options;
    const given = [...entry.values]
      .filter(([, value]) => typeof value === 'string' && value !== '')
      .filter(([field]) => field !== PASSWORD || !whyNoPassword(entry, keepsPasswords));
    const isRepeat = this.#assembly.hasConnection(entry.name);
    const connection = { ...blankConnection(entry.name), ...Object.fromEntries(given) };
    const isNeeded = rules.some((rule) => connectionNamesOf(rule).includes(entry.name));
    const node = this.#assembly.connection(connection, isNeeded);
    if (this.#into.includes(node)) {
      const {
        QueueManagerName: queueManager,
        ConnectionName: connectionName,
        ChannelName: channel,
      } = connection;
      if (!isSameRoute(node, { queueManager, connectionName, channel }))
        this.#problems.push(entry.diagnostic('Name', CONNECTION_EXISTS));
      return;
    }
    if (this.#into.some(({ type, name }) => type === SERVER_NODES.mq && name === entry.name))
      this.#problems.push(entry.diagnostic('Name', CONNECTION_NAME_SHARED));
    if (entry.isPartlyRead) this.#partlyRead.set(node.id, entry);
    this.#problems.push(...checkConnectionEntry(entry, node, isRepeat));
    this.#attention.push(...connectionAttention(entry, keepsPasswords));
  }

  #addRule(entry: Entry, broker: string): string {
    const { standby = false } = this.#options;
    const rule = ruleOf(entry);
    for (const name of new Set(connectionNamesOf(rule))) {
      if (this.#inventory.find(CONNECTION_TYPE, name) || this.#assembly.adopt(name)) continue;
      if (!this.#assembly.hasConnection(name)) this.#assembly.connection(blankConnection(name));
      this.#problems.push(missingConnection(entry, name, this.#inventory.all(CONNECTION_TYPE).length > 0));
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
