import { quote } from '../common/diagnostics';
import { oneLine } from '../common/words';
import {
  describeEnd,
  MAX_MESSAGES,
  ruleTypeOf,
  usesMaxMessages,
  type Rule,
  type RuleType,
} from '../rules/rule-types';
import type { BrokerChoice } from './assembly';
import { describeDiagnostic, type Diagnostic, type Entry } from './inventory';
import { connectionNamesOf, MASKED_PASSWORD, PASSWORD, RULE_TYPE } from './model/configuration';

/** How one rule passes from Amlen's bridge to this one, and back. */
export interface Move {
  title: string;
  /** What the order of the steps protects. */
  why: string;
  cutOver: string[];
  wayBack: string[];
}

type Steps = Omit<Move, 'title'>;

const STAND_BY = 'Tick Standby on the rule here, and deploy.';

function inAmlen({ Name }: Rule, Enabled: boolean): string {
  const body = JSON.stringify({ [RULE_TYPE]: { [Name]: { Enabled } } });
  return `${Enabled ? 'Enable' : 'Disable'} the rule in Amlen: POST ${body} to /ima/v1/configuration.`;
}

function idleSteps(standby: boolean): Steps {
  return {
    why: 'It is disabled in Amlen, and so it is here.',
    cutOver: [
      `When you want it, tick Enabled${standby ? ' and clear Standby' : ''} on the rule here, and deploy.`,
    ],
    wayBack: ['Leave it disabled in Amlen, and delete it here.'],
  };
}

function queueSteps(rule: Rule, start: string): Steps {
  return {
    why: 'The queue keeps its messages while neither bridge reads it. Two readers at once would break their order.',
    cutOver: [inAmlen(rule, false), start],
    wayBack: [STAND_BY, inAmlen(rule, true)],
  };
}

function topicSteps(rule: Rule, { from }: RuleType, start: string): Steps {
  const backlog =
    from.side === 'amlen'
      ? 'BufferedMsgs of its subscription, in GET /ima/v1/monitor/Subscription, has been 0'
      : "the queue of its subscription (DEST in MQSC's DISPLAY SUB) has been empty on each queue manager";
  return {
    why:
      "Disabling Amlen's rule deletes its subscription with its backlog, so that comes last. While both bridges " +
      'run, each message crosses twice: if that would do harm, stop the publishers until the last step is done.',
    cutOver: [
      `${start} It then has a subscription of its own, and forwards retained messages once more.`,
      `Wait until Amlen's rule has sent its backlog: ${backlog}.`,
      inAmlen(rule, false),
    ],
    wayBack: [
      inAmlen(rule, true),
      'Wait until the rule here has sent its backlog.',
      `${STAND_BY} That deletes its subscription with any backlog.`,
    ],
  };
}

/** Undefined for a rule without a valid type. */
export function moveOf(rule: Rule, standby: boolean): Move | undefined {
  const type = ruleTypeOf(rule.RuleType);
  if (!type) return undefined;
  const ends = `${describeEnd(type.from)} ${quote(rule.Source)} to ${describeEnd(type.to)} ${quote(rule.Destination)}`;
  const title = `${quote(rule.Name)}: ${ends}`;
  if (rule.Enabled === false) return { title, ...idleSteps(standby) };
  const deploy = standby ? 'Clear Standby on the rule here, deploy,' : 'Deploy the flow,';
  const start = `${deploy} and wait until the rule's status is "running".`;
  return { title, ...(type.from.kind === 'queue' ? queueSteps(rule, start) : topicSteps(rule, type, start)) };
}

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
export function whyNoPassword(entry: Entry, keepsPasswords: boolean): string | undefined {
  const password = entry.values.get(PASSWORD);
  if (!password) return entry.values.get('ChannelUserName') ? 'is not in the configuration' : undefined;
  if (typeof password === 'string' && MASK.test(password)) return 'is masked';
  if (entry.isEncrypted) return 'is encrypted by Amlen';
  return keepsPasswords ? undefined : 'is left out, as a flow file is no place for it';
}

export function connectionAttention(entry: Entry, keepsPasswords: boolean): string[] {
  const why = whyNoPassword(entry, keepsPasswords);
  const cipher = entry.values.get('SSLCipherSpec');
  const repository =
    `The connection ${quote(entry.name)} uses TLS (${quote(cipher)}), and its rules do not start without a key ` +
    "repository. Copy the key database and stash file of Amlen's MQCertificate to the machine of Node-RED, and give " +
    'their path in the connection node.';
  const login = `The password of ${entry.title} ${why ?? ''}. Enter it in the connection node, and check the user.`;
  return [...(why ? [login] : []), ...(cipher ? [repository] : [])];
}

export function partlyReadAttention({ title }: Entry): string {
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

/** The guarantee of the rules, and what it needs. */
export interface Delivery {
  notes: string[];
  /** Defines the state queues. It has only names that MQ allows. Blank if no rule needs one. */
  mqsc: string;
}

/** All text in it can quote a user's file. */
export interface Report {
  summary: string;
  problems: Diagnostic[];
  attention: string[];
  delivery: Delivery;
  moves: Move[];
}

export const diagnosticLine = (diagnostic: Diagnostic): string =>
  `${diagnostic.severity}: ${describeDiagnostic(diagnostic)}`;

/** How a report's pieces are written out. */
interface Style {
  text(text: string): string;
  heading(text: string): string;
  code(text: string): string;
}

const PLAIN: Style = {
  text: oneLine,
  heading: (text) => `${text}\n${'-'.repeat(text.length)}`,
  code: (text) => text,
};
const MARKDOWN: Style = {
  // As character references, a user's marks can make no link, image or tag.
  text: (text) =>
    oneLine(text).replace(/[\\`*_[\]<>&~|#!:@]|(?<=www)\./gi, (mark) => `&#${mark.charCodeAt(0)};`),
  heading: (text) => `### ${text}`,
  code: (text) => `~~~\n${text}\n~~~`,
};

const bullets = (lines: readonly string[], style: Style): string =>
  lines.map((line) => `- ${style.text(line)}`).join('\n');
const steps = (lines: readonly string[], style: Style): string =>
  lines.map((line, index) => `${index + 1}. ${style.text(line)}`).join('\n');
const section = (title: string, body: string, style: Style): string[] =>
  body === '' ? [] : [style.heading(title), body];

function deliverySection({ notes, mqsc }: Delivery, style: Style): string[] {
  return [...section('Delivery', bullets(notes, style), style), ...(mqsc ? [style.code(mqsc)] : [])];
}

function moveText({ title, why, cutOver, wayBack }: Move): string {
  const lists = `Cut-over:\n${steps(cutOver, PLAIN)}\nWay back:\n${steps(wayBack, PLAIN)}`;
  return `Rule ${oneLine(title)}\n${why}\n${lists}`.replaceAll('\n', '\n  ');
}

export function reportText({ summary, problems, attention, delivery, moves }: Report): string {
  return [
    summary,
    ...section('Problems', problems.map(diagnosticLine).join('\n'), PLAIN),
    ...section('Needs attention', bullets(attention, PLAIN), PLAIN),
    ...deliverySection(delivery, PLAIN),
    ...section('Cut-over and way back', moves.map(moveText).join('\n\n'), PLAIN),
  ].join('\n\n');
}

/** For the description of the tab, which the editor shows as Markdown. */
export function tabInfo(attention: readonly string[], delivery: Delivery): string {
  const pointer = 'The description of each rule gives its cut-over steps and its way back.';
  return [
    pointer,
    ...section('Needs attention', bullets(attention, MARKDOWN), MARKDOWN),
    ...deliverySection(delivery, MARKDOWN),
  ].join('\n\n');
}

export function ruleInfo({ why, cutOver, wayBack }: Move): string {
  return [
    why,
    ...section('Cut-over', steps(cutOver, MARKDOWN), MARKDOWN),
    ...section('Way back', steps(wayBack, MARKDOWN), MARKDOWN),
  ].join('\n\n');
}
