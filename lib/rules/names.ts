import { error, quote, warning, type Finding } from '../common/diagnostics';
import type { End } from './rule-types';

export const MAX_AMLEN_LEVELS = 32;
export const MAX_NAME_LENGTH = 256;
const MAX_MQ_NAME_LENGTH = 48;
const MAX_TOPIC_LENGTH = { amlen: 65535, mq: 10240 };

/** Each check returns the first problem, as the rest of a sentence that starts with the field's name. */
type Check = Finding | undefined;

// eslint-disable-next-line no-control-regex -- finding control characters is the purpose
const CONTROL = /[\x00-\x1f]/;
const WILDCARD_LEVEL = /(?:^|\/)([+#])(?=\/|$)/;
const RESERVED_IN_NAME = /[,"\\=]/;

export const HAS_CONTROL_CHARACTER = error(
  'CONTROL_CHARACTER',
  'holds a control character, such as a tab or a line break',
  'Remove it.',
);

function checkLength(text: string, limit: number): Check {
  if (text === '') return error('VALUE_MISSING', 'is empty', 'Fill it in.');
  // Amlen counts code points, of which there are never more than UTF-16 units.
  const length = text.length > limit ? Array.from(text).length : text.length;
  if (length <= limit) return undefined;
  return error('VALUE_TOO_LONG', `has ${length} characters`, `Use at most ${limit}.`);
}

function checkText(text: string, limit: number): Check {
  const wrongLength = checkLength(text, limit);
  if (wrongLength) return wrongLength;
  if (CONTROL.test(text)) return HAS_CONTROL_CHARACTER;
  if (text.startsWith(' ') || text.endsWith(' '))
    return error('OUTER_SPACE', 'starts or ends with a space', 'Remove it.');
  return undefined;
}

/** The name of a rule, a connection or an Amlen queue. */
export function checkObjectName(name: string): Check {
  const basic = checkText(name, MAX_NAME_LENGTH);
  if (basic) return basic;
  if (name < 'A') {
    const cure = 'Start it with a letter, or any other character from "A" on in Unicode, such as "_".';
    return error('NAME_INVALID', `starts with ${quote(name[0])}`, cure);
  }
  const reserved = RESERVED_IN_NAME.exec(name);
  const cure = 'Use no comma, double quote, backslash or equals sign.';
  return reserved ? error('NAME_INVALID', `holds ${quote(reserved[0])}`, cure) : undefined;
}

/** The name of an MQ queue, queue manager or channel. */
export function checkMqName(name: string, limit = MAX_MQ_NAME_LENGTH): Check {
  const other = /[^A-Za-z0-9._/%]/u.exec(name);
  if (other) {
    const cure = 'Use only A-Z, a-z, 0-9 and . _ / %';
    return error('MQ_NAME_INVALID', `holds ${quote(other[0])}, which MQ does not allow`, cure);
  }
  return checkText(name, limit);
}

/** Text that goes in a field of MQ's with a fixed size. */
export function checkBytes(text: string, limit: number): Check {
  const { length } = new TextEncoder().encode(text);
  return length > limit ? error('VALUE_TOO_LONG', `has ${length} bytes`, `MQ allows ${limit}.`) : undefined;
}

/** A subtree's root without the one trailing slash that it may be written with. */
export function rootOf(subtree: string): string {
  return subtree.endsWith('/') ? subtree.slice(0, -1) : subtree;
}

function checkLevels(topic: string, limit: number): Check {
  const levels = topic.split('/').length;
  if (levels <= limit) return undefined;
  return error('TOPIC_TOO_DEEP', `has ${levels} levels, and Amlen allows ${limit} here`, 'Use fewer levels.');
}

/** Only Amlen limits the levels of a topic. */
export function checkDepth(name: string, { side, kind }: End, role: 'source' | 'destination'): Check {
  if (side === 'mq' || kind === 'queue') return undefined;
  // Subscribing to a subtree adds the level "#".
  const isRoot = kind === 'subtree' && role === 'source';
  return checkLevels(isRoot ? rootOf(name) : name, MAX_AMLEN_LEVELS - (isRoot ? 1 : 0));
}

function checkTopic(topic: string, { side, kind }: End, role: 'source' | 'destination'): Check {
  const basic = checkText(topic, MAX_TOPIC_LENGTH[side]);
  if (basic) return basic;
  if (topic.startsWith('$SYS'))
    return error('TOPIC_RESERVED', 'starts with "$SYS", which is reserved', 'Choose another topic.');
  const wildcard = WILDCARD_LEVEL.exec(topic)?.[1];
  if (wildcard) {
    const cure =
      role === 'source' ? 'To take a whole branch, use a subtree and give only its root.' : 'Name one topic.';
    return error('TOPIC_HAS_WILDCARD', `has the wildcard level "${wildcard}"`, cure);
  }
  return side === 'mq' ? undefined : (checkDepth(topic, { side, kind }, role) ?? cautionFor(topic));
}

/** Warns of topics that Amlen accepts in a rule, though its manual or its MQTT side does not. */
function cautionFor(topic: string): Check {
  const cure = 'Choose another topic.';
  if (topic.startsWith('$'))
    return warning('TOPIC_RESERVED', 'starts with "$", which Amlen refuses at run time', cure);
  if (/[+#]/.test(topic))
    return warning('TOPIC_HAS_WILDCARD', 'holds "+" or "#", which MQTT refuses in a topic name', cure);
  const forbidden = /^[!%&()*\-./0-9:;<>?@]/.exec(topic) ?? RESERVED_IN_NAME.exec(topic);
  if (!forbidden) return undefined;
  const where = forbidden.index === 0 ? 'starts with' : 'holds';
  const reason = `${where} ${quote(forbidden[0])}, which Amlen accepts but its manual forbids`;
  return warning('TOPIC_DISCOURAGED', reason, 'Prefer a topic without it.');
}

/** A source or a destination, by its kind. */
export function checkEnd(name: string, end: End, role: 'source' | 'destination'): Check {
  if (end.kind !== 'queue') return checkTopic(name, end, role);
  return end.side === 'mq' ? checkMqName(name) : checkObjectName(name);
}

/** A topic that came from a message. Publishers may use more than a rule's fields allow, such as outer spaces. */
export function checkComputedTopic(topic: string, side: End['side']): Check {
  const tooLong = checkLength(topic, MAX_TOPIC_LENGTH[side]);
  if (tooLong || side === 'mq') return tooLong;
  const wildcard = WILDCARD_LEVEL.exec(topic)?.[1];
  if (wildcard) {
    const cure = 'Publish on a topic without one.';
    return error('TOPIC_HAS_WILDCARD', `has the wildcard level "${wildcard}"`, cure);
  }
  return checkLevels(topic, MAX_AMLEN_LEVELS);
}

/** A subscription's topic filter, in which "+" and "#" are wildcards. */
export function checkFilter(filter: string, side: End['side']): Check {
  const basic = checkText(filter, MAX_TOPIC_LENGTH[side]);
  if (basic || side === 'mq') return basic;
  const levels = filter.split('/');
  const misplaced = levels.some(
    (level, index) => /[+#]/.test(level) && level !== '+' && (level !== '#' || index < levels.length - 1),
  );
  const cure = 'Use "+" as a whole level, and "#" only as the last.';
  return misplaced ? error('WILDCARD_MISPLACED', 'has a misplaced wildcard', cure) : undefined;
}

const isWildcard = (level: string | undefined): boolean => level === '+' || level === '#';

/** The levels before the first wildcard, which is where MQ looks up a subscription's attributes. */
export function stemOf(filter: string): string {
  const levels = filter.split('/');
  const wild = levels.findIndex(isWildcard);
  return wild < 0 ? filter : levels.slice(0, wild).join('/');
}

export const subtreeFilter = (root: string): string => `${root}/#`;

/**
 * True if some topic matches both filters, as MQ reads them: "+" is one level, and "#" any number of
 * levels, also in the middle.
 */
export function overlap(one: string, other: string): boolean {
  const [ours, theirs] = [one.split('/'), other.split('/')];
  // `row[j]`: whether what is left of ours overlaps theirs from level j on. It is filled from the ends.
  let after: boolean[] = [];
  for (let i = ours.length; i >= 0; i--) {
    const row = new Array<boolean>(theirs.length + 1);
    for (let j = theirs.length; j >= 0; j--) {
      const [a, b] = [ours[i], theirs[j]];
      if (a === '#' || b === '#') row[j] = after[j] === true || row[j + 1] === true;
      else if (a === undefined || b === undefined) row[j] = a === b;
      else row[j] = (a === b || a === '+' || b === '+') && after[j + 1] === true;
    }
    after = row;
  }
  return after[0] === true;
}

/** True if two lists of a server's addresses have one in common, and so name the same server. */
export const sharesAddress = (some: readonly string[], others: readonly string[]): boolean =>
  some.some((address) => others.includes(address));
