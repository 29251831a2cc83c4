import { isRecord } from '../../basics/records';
import { lostInCrowd, notAmlen } from './faults';
import type { RestClient } from './rest-client';

/** The most that the monitor gives for one query. */
const MOST_ROWS = 100;
/** Amlen's query parser trips on these even when they are escaped, so they are asked for as wildcards. */
const UNASKABLE = /["\\&]|^ | $/g;

export interface SubscriptionFigures {
  /** Messages kept for the subscription, with those sent and not yet acknowledged. */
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
  const pattern = encodeURIComponent(clientId.replace(UNASKABLE, '*'));
  const query = `ClientID=${pattern}&SubType=Durable&StatType=BufferedMsgsHighest&ResultCount=${MOST_ROWS}`;
  const { Subscription: rows } = await client.call({
    method: 'GET',
    path: `monitor/Subscription?${query}`,
    purpose: 'show a subscription',
  });
  if (!Array.isArray(rows)) throw notAmlen(client.root, 'its monitor sent no list of subscriptions');
  const own = rows.filter(isRecord).filter((row) => row.ClientID === clientId);
  if (own.length === 0 && rows.length >= MOST_ROWS) throw lostInCrowd(clientId);
  return own.map((row) => figuresOf(row, client.root));
}
