import { Fault } from '../../delivery/fault';
import { pause } from '../../delivery/retry';
import { canonicalHost } from '../../settings/hosts';
import { limitPolicy, limitPolicyName, limitProperties, type Limit } from '../../settings/limit-policy';
import { Configuration, MOST_POLICIES_ON_ENDPOINT } from './configuration';
import { CODES, contested, endpointFull, hasCode, noSuchEndpoint } from './faults';
import { readSubscriptions, type SubscriptionFigures } from './monitor';
import { isOvertaken } from './precedence';
import { RestClient } from './rest-client';
import type { AdminTarget } from './target';
import { Turns } from './turns';

export interface Backlog extends SubscriptionFigures {
  /** False while another policy sets the limit: the client has not connected since its own came into force. */
  ours: boolean;
}

const MOST_ROUNDS = 8;
/** Time for a rival's write to land before ours is checked. Up to as much again is added, to break a tie. */
const SETTLE_MS = 50;

/** Reads, and corrects what is wrong. True if it is certain that nothing is left to do. */
type Round = (configuration: Configuration) => Promise<boolean>;

/** One for the process, since several configuration nodes can name one endpoint. */
const turns = new Turns();

/**
 * Amlen can only replace an endpoint's list whole, and on no condition. So this process takes turns,
 * and looks again after writing in case another has written over it.
 */
async function converge(admin: AdminTarget, name: string, signal: AbortSignal, round: Round): Promise<void> {
  const client = new RestClient(admin, signal);
  const configuration = new Configuration(client, admin.endpoint);
  const { hostname, port, pathname } = client.root;
  const key = JSON.stringify([canonicalHost(hostname), port, pathname, admin.endpoint]);
  for (let rounds = 0; rounds < MOST_ROUNDS; rounds++) {
    if (await turns.take(key, signal, () => round(configuration))) return;
    await pause(SETTLE_MS * (1 + Math.random()), signal);
  }
  throw contested(name);
}

async function listWithRoomFor(configuration: Configuration, name: string): Promise<string[]> {
  const list = await configuration.readList();
  if (!list) throw noSuchEndpoint(configuration.endpoint);
  if (!list.includes(name) && list.length >= MOST_POLICIES_ON_ENDPOINT) {
    throw endpointFull(configuration.endpoint, list.length);
  }
  return list;
}

/**
 * Keeps the policy of `limitPolicy(limit)` in force on the endpoint, and writes nothing if it is. Call it
 * before each connection: Amlen fixes a connection's policies when that is made. Rejects with a Fault.
 */
export async function ensureLimit(admin: AdminTarget, limit: Limit, signal: AbortSignal): Promise<void> {
  const { name, json, obstacle } = limitPolicy(limit);
  if (obstacle) throw new Fault('config', obstacle.reason, obstacle.cure);
  const wanted = Object.entries(limitProperties(limit));

  await converge(admin, name, signal, async (configuration) => {
    // Read first, so that no policy is left behind where it cannot be listed.
    const list = await listWithRoomFor(configuration, name);
    const policy = await configuration.readPolicy(name);
    const isStated = wanted.every(([property, value]) => policy?.[property] === value);
    if (!isStated) await configuration.writePolicy(name, json);

    const place = list.indexOf(name);
    if (place >= 0 && !(await isOvertaken(configuration, list.slice(0, place), limit.clientId)))
      return isStated;
    // Read afresh, to leave the least time for a change by someone else to be written over.
    const others = (await listWithRoomFor(configuration, name)).filter((other) => other !== name);
    await configuration.writeList([name, ...others]);
    return false;
  });
}

/** Takes the client's policy off the endpoint and deletes it, if it is there. Rejects with a Fault. */
export async function removeLimit(admin: AdminTarget, clientId: string, signal: AbortSignal): Promise<void> {
  const name = limitPolicyName(clientId);
  await converge(admin, name, signal, async (configuration) => {
    const list = (await configuration.readList()) ?? [];
    const wasListed = list.includes(name);
    if (wasListed) await configuration.writeList(list.filter((other) => other !== name));
    try {
      // Amlen deletes no policy that is listed and lists none that is deleted, so success needs no second look.
      await configuration.deletePolicy(name);
      return true;
    } catch (error) {
      if (wasListed && hasCode(error, CODES.stillInUse)) return false;
      throw error;
    }
  });
}

/** The client's durable subscription as it is now (the fullest, if several), or undefined. Rejects with a Fault. */
export async function readBacklog(
  admin: AdminTarget,
  clientId: string,
  signal: AbortSignal,
): Promise<Backlog | undefined> {
  const [fullest] = await readSubscriptions(new RestClient(admin, signal), clientId);
  return fullest && { ...fullest, ours: fullest.policy === limitPolicyName(clientId) };
}
