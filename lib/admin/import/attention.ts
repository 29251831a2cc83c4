// What an Amlen configuration cannot bring along, and so is left to the user.
import { quote } from '../../rules/problem';
import { MAX_MESSAGES, type Rule } from '../../rules/rule';
import { ruleTypeOf, usesMaxMessages } from '../../rules/rule-types';
import { connectionNamesOf, MASKED_PASSWORD } from '../model/configuration';
import type { BrokerChoice } from './broker';
import { PASSWORD } from './fields';
import type { Entry } from './inventory';

/** Amlen's own mask, or what a person blanks a password with. */
const MASK = new RegExp(`^\\s*(?:${MASKED_PASSWORD}|\\*{3,})\\s*$`, 'i');

export function brokerAttention({ address, isGuess, endpoint }: BrokerChoice): string[] {
  const which = endpoint ? `, the endpoint ${quote(endpoint.name)}` : '';
  const guess = isGuess ? ' That is a guess: check the host and port in the broker node "Amlen".' : '';
  return [
    `The rules reach Amlen at ${address}${which}.${guess} Unlike Amlen's own bridge they are ordinary clients, so ` +
      'the endpoint must take JMS, and its policies must admit them. "amlen-mq check" lists the rights to ask for.',
    ...(endpoint?.isSecured
      ? ['That endpoint has a security profile. Give the broker node a TLS configuration, and any login.']
      : []),
  ];
}

/** Why the connection's password is not carried over, if it has one that is not. */
export function passwordObstacle(entry: Entry, keepsPasswords: boolean): string | undefined {
  const password = entry.values.get(PASSWORD);
  if (!password) return entry.values.get('ChannelUserName') ? 'is not in the configuration' : undefined;
  if (typeof password === 'string' && MASK.test(password)) return 'is masked';
  if (entry.isEncrypted) return 'is encrypted by Amlen';
  return keepsPasswords ? undefined : 'is left out, as a flow file is no place for it';
}

export function connectionAttention(entry: Entry, keepsPasswords: boolean): string[] {
  const obstacle = passwordObstacle(entry, keepsPasswords);
  const cipher = entry.values.get('SSLCipherSpec');
  const repository =
    `The connection ${quote(entry.name)} uses TLS (${quote(cipher)}), and its rules do not start without a key ` +
    "repository. Copy the key database and stash file of Amlen's MQCertificate to the machine of Node-RED, and give " +
    'their path in the connection node.';
  const login = `The password of ${entry.title} ${obstacle ?? ''}. Enter it in the connection node, and check the user.`;
  return [...(obstacle ? [login] : []), ...(cipher ? [repository] : [])];
}

export function doubtAttention({ title }: Entry): string {
  return `Part of ${title} could not be read, so its node is disabled. Correct it, and enable the node.`;
}

export function rulesAttention(rules: readonly Rule[]): string[] {
  const typed = rules.flatMap((rule) => {
    const type = ruleTypeOf(rule.RuleType);
    return type ? [{ rule, type, names: connectionNamesOf(rule) }] : [];
  });
  const limited = typed
    .filter(({ type }) => usesMaxMessages(type))
    .map(({ rule }) => `${quote(rule.Name)} (${quote(rule.MaxMessages ?? MAX_MESSAGES.default)})`);
  const repeating = typed
    .filter(
      ({ type: { from }, names }) =>
        from.side === 'mq' && from.kind !== 'queue' && new Set(names).size < names.length,
    )
    .map(({ rule }) => quote(rule.Name));
  const limits =
    `Maximum Messages is not in force for ${limited.join(', ')}: the topic policy of the endpoint limits each ` +
    'backlog instead. To keep the limit, give the broker node an admin URL, and tick "Enforce it on Amlen" on the rule.';
  const repeats =
    `A connection is listed twice by ${repeating.join(', ')}, for which Amlen subscribes twice and sends each ` +
    'publication twice. Here the second in-node is disabled, so each crosses once.';
  return [...(limited.length > 0 ? [limits] : []), ...(repeating.length > 0 ? [repeats] : [])];
}

export const BRIDGE_OFF =
  'MQConnectivityEnabled is false, so Amlen runs none of these rules now. Check that you want each enabled one to run.';

export const NO_STANDBY =
  'The rules are not on standby, so deploying starts every enabled one at once. First take the steps that come ' +
  'before the deploy for all of them, or import them on standby to move one at a time.';
