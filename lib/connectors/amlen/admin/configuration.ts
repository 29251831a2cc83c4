import { quote } from '../../../common/diagnostics';
import { isRecord } from '../../../common/records';
import { isLimitPolicyName } from '../../../config/schemas/limit-policy';
import { MESSAGE_ID, hasMessageId, ambiguousClientId, notAmlen } from './faults';
import type { RestClient } from './rest-client';

/** Amlen refuses a list of 100. */
export const MAX_POLICIES_ON_ENDPOINT = 99;

/** The most rows that the monitor returns for one query. */
const MAX_ROWS = 100;
/** Amlen's query parser fails on these even when they are escaped, so they are replaced by wildcards. */
const UNSAFE_IN_QUERY = /["\\&]|^ | $/g;

type Properties = Record<string, unknown>;

/** A server's topic policies, and the list of them on one of its endpoints. Every call rejects with a Fault. */
export class Configuration {
  readonly #client: RestClient;

  constructor(
    client: RestClient,
    readonly endpoint: string,
  ) {
    this.#client = client;
  }

  readPolicy(name: string): Promise<Properties | undefined> {
    return this.#read('TopicPolicy', name);
  }

  /** Creates the policy, or changes only the properties that are in `json`. */
  async writePolicy(name: string, json: string): Promise<void> {
    const purpose = `write the policy ${quote(name)}`;
    await this.#client.call({ method: 'POST', path: 'configuration', json, purpose });
  }

  /** Succeeds if there is no such policy. Amlen refuses while any endpoint lists it. */
  async deletePolicy(name: string): Promise<void> {
    const path = `configuration/TopicPolicy/${encodeURIComponent(name)}`;
    try {
      await this.#client.call({ method: 'DELETE', path, purpose: `delete the policy ${quote(name)}` });
    } catch (error) {
      if (!hasMessageId(error, MESSAGE_ID.nothingToDelete)) throw error;
    }
  }

  /** The endpoint's topic policies in the order that Amlen tries them, or undefined if there is no such endpoint. */
  async readList(): Promise<string[] | undefined> {
    const endpoint = await this.#read('Endpoint', this.endpoint);
    if (!endpoint) return undefined;
    const list = endpoint.TopicPolicies ?? '';
    if (typeof list !== 'string') throw notAmlen(this.#client.root, 'its TopicPolicies are not text');
    return list
      .split(',')
      .map((name) => name.trim())
      .filter(Boolean);
  }

  /**
   * Replaces the whole list unconditionally, or does nothing if one of `names` has been deleted
   * meanwhile. So only reading the list again shows the result.
   */
  async writeList(names: readonly string[]): Promise<void> {
    const json = JSON.stringify({ Endpoint: { [this.endpoint]: { TopicPolicies: names.join(',') } } });
    const purpose = `change the endpoint ${quote(this.endpoint)}`;
    try {
      await this.#client.call({ method: 'POST', path: 'configuration', json, purpose });
    } catch (error) {
      if (!hasMessageId(error, MESSAGE_ID.noSuchObject)) throw error;
    }
  }

  async #read(type: 'Endpoint' | 'TopicPolicy', name: string): Promise<Properties | undefined> {
    // A blank name would ask for every object of the type.
    if (name === '') return undefined;
    const path = `configuration/${type}/${encodeURIComponent(name)}`;
    try {
      const body = await this.#client.call({
        method: 'GET',
        path,
        purpose: `show the ${type} ${quote(name)}`,
      });
      const found = isRecord(body[type]) ? body[type][name] : undefined;
      if (isRecord(found)) return found;
      throw notAmlen(this.#client.root, `it left out the ${type} ${quote(name)}`);
    } catch (error) {
      if (hasMessageId(error, MESSAGE_ID.noSuchObject)) return undefined;
      throw error;
    }
  }
}

/**
 * Compares only the text before the first wildcard and after the last, so it gives false positives but no
 * false negatives.
 */
function mayMatch(pattern: string, clientId: string): boolean {
  const parts = pattern.split('*');
  if (parts.length === 1) return pattern === '' || pattern === clientId;
  return clientId.startsWith(parts[0] ?? '') && clientId.endsWith(parts.at(-1) ?? '');
}

function mayApply({ ActionList: actions, ClientID: pattern }: Properties, clientId: string): boolean {
  return /subscribe/i.test(String(actions)) && (typeof pattern !== 'string' || mayMatch(pattern, clientId));
}

/** Amlen gives a subscription to the first policy that allows it. True if one of `ahead` might. */
export async function isShadowed(
  configuration: Configuration,
  ahead: readonly string[],
  clientId: string,
): Promise<boolean> {
  // The limit policies of other rules each name another client, and need not be read.
  for (const name of ahead.filter((other) => !isLimitPolicyName(other))) {
    const policy = await configuration.readPolicy(name);
    if (policy && mayApply(policy, clientId)) return true;
  }
  return false;
}

export interface SubscriptionFigures {
  /** Messages buffered for the subscription, including those sent and not yet acknowledged. */
  buffered: number;
  limit: number;
  /** Messages refused for lack of room since Amlen started. */
  rejected: number;
  /** The name of the policy that sets `limit`. */
  policy: string;
}

function figuresOf(row: Record<string, unknown>, root: URL): SubscriptionFigures {
  const { BufferedMsgs: buffered, MaxMessages: limit, RejectedMsgs: rejected, MessagingPolicy: policy } = row;
  if (typeof buffered !== 'number' || typeof limit !== 'number' || typeof rejected !== 'number') {
    throw notAmlen(root, 'its monitor left out the figures of a subscription');
  }
  return { buffered, limit, rejected, policy: typeof policy === 'string' ? policy : '' };
}

/** The durable subscriptions of one client as they are now, fullest first. Rejects with a Fault. */
export async function readSubscriptions(
  client: RestClient,
  clientId: string,
): Promise<SubscriptionFigures[]> {
  const pattern = encodeURIComponent(clientId.replace(UNSAFE_IN_QUERY, '*'));
  const query = `ClientID=${pattern}&SubType=Durable&StatType=BufferedMsgsHighest&ResultCount=${MAX_ROWS}`;
  const { Subscription: rows } = await client.call({
    method: 'GET',
    path: `monitor/Subscription?${query}`,
    purpose: 'show a subscription',
  });
  if (!Array.isArray(rows)) throw notAmlen(client.root, 'its monitor sent no list of subscriptions');
  const own = rows.filter(isRecord).filter((row) => row.ClientID === clientId);
  if (own.length === 0 && rows.length >= MAX_ROWS) throw ambiguousClientId(clientId);
  return own.map((row) => figuresOf(row, client.root));
}

/** The number of messages on a queue, or undefined if the monitor does not list it. Rejects with a Fault. */
export async function readQueueDepth(client: RestClient, name: string): Promise<number | undefined> {
  const pattern = encodeURIComponent(name.replace(UNSAFE_IN_QUERY, '*'));
  const { Queue: rows } = await client.call({
    method: 'GET',
    path: `monitor/Queue?Name=${pattern}&StatType=BufferedMsgsHighest&ResultCount=${MAX_ROWS}`,
    purpose: `show the queue ${quote(name)}`,
  });
  if (!Array.isArray(rows)) throw notAmlen(client.root, 'its monitor sent no list of queues');
  const row = rows.filter(isRecord).find(({ Name }) => Name === name);
  if (!row || typeof row.BufferedMsgs === 'number') return row?.BufferedMsgs as number | undefined;
  throw notAmlen(client.root, 'its monitor left out the figures of a queue');
}
