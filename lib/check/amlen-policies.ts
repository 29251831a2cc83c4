// The least rights that a flow's clients need on Amlen, as the body of a POST to its configuration.
import { fingerprint } from '../common/fingerprint';
import { topicPattern } from '../config/schemas/limit-policy';
import { rootOf } from '../rules/names';
import { isMessaging, protocolOf, type Need, type Read, type Write } from './needs';

type Properties = Record<string, string | number>;

/** Each type of messaging policy, with the property that names what it covers. */
const SUBJECTS = { TopicPolicy: 'Topic', QueuePolicy: 'Queue', SubscriptionPolicy: 'Subscription' };

interface Right {
  type: keyof typeof SUBJECTS;
  pattern: string;
  actions: string;
  maxMessages?: number;
}

interface AmlenPolicies {
  /** By type, then by name. */
  policies: Record<string, Record<string, Properties>>;
  notes: string[];
}

const PROTOCOLS = { mqtt: 'MQTT', native: 'JMS' };
const SHARED = /^\$(?<style>share|SharedSubscription)\/(?<group>[^/]+)\/(?<topic>.+)$/s;
/** A policy's `ClientID` and `UserID` have no escapes. */
const isLiteral = (text: string): boolean => !/\*|\$\{/.test(text);

function rightsToRead(need: Read): Right[] {
  const { input, maxMessages } = need;
  if (input.kind === 'queue')
    return [{ type: 'QueuePolicy', pattern: topicPattern(input.name), actions: 'Receive' }];
  const { style, group = '', topic = input.filter } = SHARED.exec(input.filter)?.groups ?? {};
  const pattern = topicPattern(topic);
  const subscribe: Right = { type: 'TopicPolicy', pattern, actions: 'Subscribe', maxMessages };
  const shared = (name: string): Right[] => [
    subscribe,
    { type: 'SubscriptionPolicy', pattern: name, actions: 'Receive,Control' },
  ];
  if (style) return shared(topicPattern(style === 'share' ? `${group}/${topic}` : group));
  if (!input.shareGroup) return [subscribe];
  return shared(
    protocolOf(need) === 'mqtt' ? topicPattern(`${input.shareGroup}/${topic}`) : `${input.shareGroup}-*`,
  );
}

function rightsToWrite({ kind, name }: Write): Right[] {
  if (name === '') return [];
  const exact = topicPattern(name);
  if (kind === 'queue') return [{ type: 'QueuePolicy', pattern: exact, actions: 'Send' }];
  const patterns = kind === 'subtree' ? [exact, `${topicPattern(rootOf(name))}/*`] : [exact];
  return patterns.map((pattern) => ({ type: 'TopicPolicy', pattern, actions: 'Publish' }));
}

/** Amlen's names have no comma, quote or "=", and start with a letter. */
function nameOf(readable: string, identity: unknown): string {
  const start = readable.replace(/\W+/g, '-').slice(0, 40).replace(/-$/, '');
  return `bridge-${start}-${fingerprint(JSON.stringify(identity)).slice(-8)}`;
}

export function amlenPolicies(allNeeds: readonly Need[], user: string | undefined): AmlenPolicies {
  const needs = allNeeds.filter(isMessaging);
  const prefix = needs[0]?.planned.prefix ?? '';
  const clients: Properties = {
    ...(isLiteral(prefix) && { ClientID: `${prefix}-*` }),
    ...(user && isLiteral(user) && { UserID: user }),
  };
  if (Object.keys(clients).length === 0) {
    const cure = 'Take "*" and "${" out of the client id prefix, or log in as a user.';
    return { policies: {}, notes: [`No policy can name just these clients. ${cure}`] };
  }

  const protocols = new Set(needs.map((need) => PROTOCOLS[protocolOf(need)]));
  const policies: AmlenPolicies['policies'] = {
    ConnectionPolicy: {
      [nameOf('connect', clients)]: { ...clients, Protocol: [...protocols].sort().join() },
    },
  };
  for (const need of needs) {
    if (need.action === 'qos2') continue;
    const Protocol = PROTOCOLS[protocolOf(need)];
    const rights = need.action === 'read' ? rightsToRead(need) : rightsToWrite(need);
    for (const { type, pattern, actions, maxMessages } of rights) {
      const policy: Properties = { ...clients, Protocol, [SUBJECTS[type]]: pattern, ActionList: actions };
      const name = nameOf(`${actions.toLowerCase()} ${pattern}`, policy);
      const ofType = (policies[type] ??= {});
      const most = Math.max(maxMessages ?? 0, Number(ofType[name]?.MaxMessages ?? 0));
      ofType[name] = most > 0 ? { ...policy, MaxMessages: most } : policy;
    }
  }
  const lists = Object.keys(policies).map((type) => type.replace(/y$/, 'ies'));
  const notes = [
    `POST this to /ima/v1/configuration, then add the names to the endpoint's ${lists.join(', ')}.`,
  ];
  if (needs.some((need) => need.action === 'write' && need.name === ''))
    notes.push('Destinations that messages name are not listed. Each needs Publish, or Send for a queue.');
  if (needs.some(({ action }) => action === 'qos2'))
    notes.push(
      `Exactly once over MQTT publishes at QoS 2 in a durable session, as ${prefix}-once-<16 hex digits>. Leave AllowDurable and AllowPersistentMessages true. Any other broker's ACL must admit that id too.`,
    );
  return { policies, notes };
}
