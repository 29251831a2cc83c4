import { isRecord } from '../../basics/records';
import { quote } from '../../rules/problem';
import { CODES, hasCode, notAmlen } from './faults';
import type { RestClient } from './rest-client';

/** Amlen refuses a list of 100. */
export const MOST_POLICIES_ON_ENDPOINT = 99;

export type Properties = Record<string, unknown>;

/** A server's topic policies, and the list of them on one of its endpoints. Every call rejects with a Fault. */
export class Configuration {
  constructor(
    private readonly client: RestClient,
    readonly endpoint: string,
  ) {}

  readPolicy(name: string): Promise<Properties | undefined> {
    return this.read('TopicPolicy', name);
  }

  /** Creates the policy, or changes just the properties that `json` holds. */
  async writePolicy(name: string, json: string): Promise<void> {
    const purpose = `write the policy ${quote(name)}`;
    await this.client.call({ method: 'POST', path: 'configuration', json, purpose });
  }

  /** Absent is success. Amlen refuses while any endpoint lists the policy. */
  async deletePolicy(name: string): Promise<void> {
    const path = `configuration/TopicPolicy/${encodeURIComponent(name)}`;
    try {
      await this.client.call({ method: 'DELETE', path, purpose: `delete the policy ${quote(name)}` });
    } catch (error) {
      if (!hasCode(error, CODES.nothingToDelete)) throw error;
    }
  }

  /** The endpoint's topic policies in the order that Amlen tries them, or undefined if there is no such endpoint. */
  async readList(): Promise<string[] | undefined> {
    const endpoint = await this.read('Endpoint', this.endpoint);
    if (!endpoint) return undefined;
    const list = endpoint.TopicPolicies ?? '';
    if (typeof list !== 'string') throw notAmlen(this.client.root, 'its TopicPolicies are not text');
    return list
      .split(',')
      .map((name) => name.trim())
      .filter(Boolean);
  }

  /**
   * Replaces the whole list, whatever it holds by now, or does nothing if one of `names` has been
   * deleted meanwhile. So only reading it again shows what came of this.
   */
  async writeList(names: readonly string[]): Promise<void> {
    const json = JSON.stringify({ Endpoint: { [this.endpoint]: { TopicPolicies: names.join(',') } } });
    const purpose = `change the endpoint ${quote(this.endpoint)}`;
    try {
      await this.client.call({ method: 'POST', path: 'configuration', json, purpose });
    } catch (error) {
      if (!hasCode(error, CODES.noSuchObject)) throw error;
    }
  }

  private async read(type: 'Endpoint' | 'TopicPolicy', name: string): Promise<Properties | undefined> {
    // A blank name would ask for every object of the type.
    if (name === '') return undefined;
    const path = `configuration/${type}/${encodeURIComponent(name)}`;
    try {
      const body = await this.client.call({
        method: 'GET',
        path,
        purpose: `show the ${type} ${quote(name)}`,
      });
      const found = isRecord(body[type]) ? body[type][name] : undefined;
      if (isRecord(found)) return found;
      throw notAmlen(this.client.root, `it left out the ${type} ${quote(name)}`);
    } catch (error) {
      if (hasCode(error, CODES.noSuchObject)) return undefined;
      throw error;
    }
  }
}
