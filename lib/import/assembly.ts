import { isError, quote } from '../common/diagnostics';
import { Fault } from '../common/errors';
import type { SavedNode } from '../config/graph';
import { brokerAddresses, readBroker } from '../config/schemas/broker';
import { CONNECTION_FIELDS, connectionAddresses, readConnection } from '../config/schemas/connection';
import { isVariable, type Saved } from '../config/schemas/fields';
import { SAVED_VERSION } from '../config/schemas/migration';
import { RULE_NODE, SERVER_NODES } from '../config/schemas/node-types';
import { sharesAddress } from '../rules/names';
import { describeEnd, ruleTypeOf, type Rule } from '../rules/rule-types';
import { readFlag, type Connection } from './model/configuration';
import { Draft, frameAround } from './model/draft';
import { putConnection, putRule } from './model/to-flow';
import { valueIn } from './rest-json';

const TAB = 'Imported from Amlen';
/** The editor's canvas ends at 8,000. */
const TAB_HEIGHT = 6000;
const MAX_LABEL_NAME = 40;

/** That of the endpoint that Amlen ships for all protocols. */
const STOCK_PORT = 16102;

/** Amlen's own bridge needed no endpoint, so its configuration only hints at the one to use. */
export interface BrokerChoice {
  /** For an amlen-broker node. */
  properties: Saved;
  address: string;
  /** Neither the user nor an admin URL gave the host, or neither the user nor an endpoint the port. */
  isGuess: boolean;
  endpoint: { name: string; isSecured: boolean } | undefined;
}

function textIn(endpoint: Saved, field: string): string {
  const value = valueIn(endpoint, field);
  return typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';
}

/** The native protocol is JMS's. */
function takesNative(endpoint: Saved): boolean {
  const isOn = readFlag(valueIn(endpoint, 'Enabled')) !== false;
  return isOn && /^$|\b(?:all|jms)\b/i.test(textIn(endpoint, 'Protocol')) && textIn(endpoint, 'Port') !== '';
}

function parseAddress(address: string): { host: string; port: string | undefined } {
  const [, bracketed, plain, port] = /^(?:\[([^\]]+)\]|([^:]+))(?::(\d+))?$/.exec(address.trim()) ?? [];
  const host = bracketed ?? plain ?? '';
  if (host.includes(',') || readBroker({ host, port }).problems.some(isError)) {
    const cure = `Give a host, or a host and port such as amlen:${STOCK_PORT}.`;
    throw new Fault('config', 'ADDRESS_INVALID', `the address of Amlen is ${quote(address)}`, cure);
  }
  return { host, port };
}

/** `address` is the user's `host` or `host:port`, or blank. Throws a Fault if it is neither. */
export function chooseBroker(
  endpoints: ReadonlyMap<string, Saved>,
  address: string,
  adminUrl: string | undefined,
): BrokerChoice {
  const given = address.trim() === '' ? undefined : parseAddress(address);
  const [name, endpoint = {}] =
    [...endpoints]
      .filter(([, other]) => takesNative(other))
      .sort(([one], [other]) => (one < other ? -1 : 1))
      .find(([, other]) => !given?.port || textIn(other, 'Port') === given.port) ?? [];
  const knownHost = given?.host ?? (adminUrl && new URL(adminUrl).hostname.replace(/^\[|\]$/g, ''));
  const bound = textIn(endpoint, 'Interface').replace(/^(?:all|\*|0\.0\.0\.0)$|^\[|\]$/gi, '');
  const knownPort = given?.port ?? textIn(endpoint, 'Port');
  const [host, port] = [knownHost ?? (bound || 'localhost'), Number(knownPort) || STOCK_PORT];
  return {
    properties: {
      name: 'Amlen',
      host,
      port,
      protocol: 'native',
      ...(adminUrl && name !== undefined && { adminUrl, adminEndpoint: name }),
    },
    address: `${host.includes(':') ? `[${host}]` : host}:${port}`,
    isGuess: knownHost === undefined || knownPort === '',
    endpoint:
      name === undefined ? undefined : { name, isSecured: textIn(endpoint, 'SecurityProfile') !== '' },
  };
}

/** True if two connections have the same queue manager and channel, and an address in common. */
export function isSameRoute(one: Saved, other: Saved): boolean {
  const [ours, theirs] = [readConnection(one).settings, readConnection(other).settings];
  return (
    ours.channel === theirs.channel && sharesAddress(connectionAddresses(ours), connectionAddresses(theirs))
  );
}

function labelOf({ RuleType, Source, Destination }: Rule): string {
  const type = ruleTypeOf(RuleType);
  if (!type) return 'A rule without a valid type';
  const brief = (name: unknown): string =>
    typeof name !== 'string'
      ? '?'
      : name.length > MAX_LABEL_NAME
        ? `${name.slice(0, MAX_LABEL_NAME)}…`
        : name;
  const label = `${describeEnd(type.from)} ${brief(Source)} → ${describeEnd(type.to)} ${brief(Destination)}`;
  return `Type ${type.number}: ${label}`;
}

/**
 * Makes the nodes to add to a flow, which it leaves as it is. Each rule is made in a flow of just what it
 * needs, so that the time grows only in step with their number.
 */
export class Assembly {
  readonly #tabs: SavedNode[] = [];
  readonly #servers: SavedNode[] = [];
  readonly #rows: SavedNode[] = [];
  readonly #connections = new Map<string, string>();
  readonly #taken: Set<string>;
  /** The frame of the last row. */
  #last: SavedNode | undefined;
  readonly #existing: readonly SavedNode[];
  readonly #stateQueue: string;

  /** `stateQueue` is for the connections that it makes. */
  constructor(existing: readonly SavedNode[], stateQueue: string) {
    this.#stateQueue = stateQueue;
    this.#existing = existing;
    this.#taken = new Set(existing.map(({ id }) => id));
  }

  get nodes(): SavedNode[] {
    return [...this.#tabs, ...this.#servers, ...this.#rows];
  }

  /**
   * One that the flow has for the same address and protocol, or else a new one. A guessed address yields to
   * the broker of an earlier import, which the user may have corrected.
   */
  broker({ properties, isGuess }: BrokerChoice): SavedNode {
    const wanted = readBroker(properties).settings;
    const brokers = this.#global(SERVER_NODES.amlen).filter(
      (node) => readBroker(node).settings.protocol === wanted.protocol,
    );
    const same =
      brokers.find((node) =>
        sharesAddress(brokerAddresses(readBroker(node).settings), brokerAddresses(wanted)),
      ) ?? brokers.find(({ name }) => isGuess && name === wanted.name);
    if (same) return same;
    const node = this.#make(SERVER_NODES.amlen, 'Amlen', { version: SAVED_VERSION, ...properties });
    this.#servers.push(node);
    return node;
  }

  /**
   * The flow's connection of the same name, or else a new one. If it `isNeeded` by a new rule, the flow's must not
   * name another queue manager, which would get that rule's messages.
   */
  connection(connection: Connection, isNeeded = true): SavedNode {
    const properties = { stateQueue: this.#stateQueue };
    const [made] = putConnection([], connection, { taken: this.#taken, properties }) as [SavedNode];
    const wanted = readConnection(made).settings;
    const named = this.#global(SERVER_NODES.mq).filter(
      (node) => readConnection(node).settings.name === wanted.name,
    );
    const mayBeMeant = ({ queueManager = CONNECTION_FIELDS.queueManager.default }: SavedNode): boolean =>
      queueManager === wanted.queueManager || isVariable(queueManager);
    const same =
      named.find((node) => isSameRoute(node, made)) ?? named.find((node) => !isNeeded || mayBeMeant(node));
    if (!same) this.#servers.push(...this.#keep([made]));
    if (!this.#connections.has(connection.Name)) this.#connections.set(connection.Name, (same ?? made).id);
    return same ?? made;
  }

  /** Uses the flow's connection of this name, if there is one. */
  adopt(name: string): boolean {
    const node = this.#global(SERVER_NODES.mq).find((other) => other.name === name);
    if (node) this.#connections.set(name, node.id);
    return node !== undefined;
  }

  hasConnection(name: string): boolean {
    return this.#connections.has(name);
  }

  /** Adds a framed row for the rule, and gives the id of its node. Its connections must have been given. */
  rule(rule: Rule, broker: string, properties: Saved): string {
    const last = this.#last && Number(this.#last.y) < TAB_HEIGHT ? this.#last : undefined;
    const tab = last?.z ?? this.#addTab();
    const before = last ? [last] : [];
    const options = { broker, tab, properties, taken: this.#taken, connections: this.#connections };
    const row = this.#keep(putRule(before, rule, options).filter((node) => !before.includes(node)));

    const name = labelOf(rule);
    const frame = this.#make('group', rule.Name, {
      z: tab,
      name,
      style: { label: true },
      nodes: row.map(({ id }) => id),
      ...frameAround(row),
    });
    this.#rows.push((this.#last = frame), ...row.map((node) => ({ ...node, g: frame.id })));
    return row.find(({ type }) => type === RULE_NODE)?.id ?? '';
  }

  #global(type: string): SavedNode[] {
    return this.#existing.filter((node) => node.type === type && !node.z && !node.d);
  }

  #addTab(): string {
    const labels = [...this.#existing, ...this.#tabs]
      .filter(({ type }) => type === 'tab')
      .map(({ label }) => label);
    let label = TAB;
    for (let count = 2; labels.includes(label); count++) label = `${TAB} ${count}`;
    const tab = this.#make('tab', label, { label, disabled: false, info: '' });
    this.#tabs.push(tab);
    return tab.id;
  }

  #make(type: string, identity: string, properties: Saved): SavedNode {
    const node = new Draft([], this.#taken).add(type, identity, properties);
    this.#taken.add(node.id);
    return node;
  }

  #keep(nodes: SavedNode[]): SavedNode[] {
    for (const { id } of nodes) this.#taken.add(id);
    return nodes;
  }
}
