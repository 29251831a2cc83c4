import { error, quote, warning, type Finding } from '../../common/diagnostics';
import type { End } from '../../rules/rule-types';
import {
  CHANGING_NAMES,
  DESCRIPTOR_FIELDS,
  DESCRIPTOR_PREFIX,
  JMS_NAMES,
} from '../../rules/selector/mq-names';
import { MAX_SELECTOR_LENGTH, parseSelector, type ParsedSelector } from '../../rules/selector/parser';
import { SelectorError, tokensOf } from '../../rules/selector/tokens';

const EXAMPLE = "Write a condition such as region = 'north' AND JMSPriority > 4.";

/** Amlen accepts more than JMS does, so it checks the syntax itself. This rejects only what could crash it. */
function checkForAmlen(selector: string): Finding | undefined {
  // An integer division by zero ends Amlen's process, and a message's properties could supply the zero.
  const divides = selector.replace(/'[^']*'/g, '').includes('/');
  const cure = 'Multiply the other side instead.';
  return divides ? error('SELECTOR_DIVIDES', 'divides, which can crash Amlen', cure) : undefined;
}

function checkNames(names: readonly string[], isTaken: boolean): Finding | undefined {
  const field = names.find(
    (name) =>
      /^root\.mqmd\./i.test(name) && !DESCRIPTOR_FIELDS.some((one) => DESCRIPTOR_PREFIX + one === name),
  );
  if (field) {
    const cure = `Spell it as MQ does, such as ${DESCRIPTOR_PREFIX}Priority.`;
    return error('SELECTOR_INVALID', `names ${quote(field)}, which is no field of the descriptor`, cure);
  }
  // A message that is backed out is got again by its id, through the same selector.
  const changing = isTaken && names.find((name) => CHANGING_NAMES.includes(name));
  if (changing) {
    const reason = `names ${changing}, which MQ changes, so a message could be left behind or repeated`;
    return error('SELECTOR_UNSTABLE', reason, 'Test that field in a switch node instead.');
  }
  const header = names.find((name) => /^JMS(?!_)/.test(name) && !JMS_NAMES.some((one) => one === name));
  if (!header) return undefined;
  const cure = 'Spell it as JMS does, such as JMSCorrelationID.';
  return warning('SELECTOR_NAME_UNKNOWN', `names ${quote(header)}, which is no JMS header`, cure);
}

/** MQ accepts each of these, and then gives no message. */
function checkMistakes(selector: string, names: readonly string[]): Finding | undefined {
  const ofMsg = names.find(
    (name) => /^(msg|payload|userProperties|jms|mqmd)\./.test(name) && !/^jms\.[A-Z]/.test(name),
  );
  if (ofMsg) {
    const reason = `names ${quote(ofMsg)}, but MQ sees neither msg nor the body`;
    const cure = `Name a message property, such as region, or a field such as ${DESCRIPTOR_PREFIX}Priority.`;
    return warning('SELECTOR_NAME_UNKNOWN', reason, cure);
  }
  const id = names.find((name) => name === 'MsgId' || name === 'CorrelId');
  if (id) {
    const reason = `names a property ${id}, and not the descriptor's field`;
    return warning('SELECTOR_NAME_UNKNOWN', reason, `For the field, write ${DESCRIPTOR_PREFIX}${id}.`);
  }
  const word = unquotedWordIn(selector);
  if (word === undefined) return undefined;
  const cure = `For text, write '${word}'. For the property, write (${word}).`;
  return warning('SELECTOR_TEXT_UNQUOTED', `compares with a property named ${quote(word)}`, cure);
}

/** The `north` of `region = north`. */
function unquotedWordIn(selector: string): string | undefined {
  const words = tokensOf(selector, 'mq').map((token) => ('text' in token ? token : undefined));
  return words.find(
    (word, index) =>
      word?.kind === 'identifier' &&
      words[index - 2]?.kind === 'identifier' &&
      ['=', '<>'].includes(words[index - 1]?.text ?? ''),
  )?.text;
}

/** `isTaken` if it picks what is got from a queue, and not what is browsed or published. */
export function checkMqSelector(selector: string, isTaken: boolean): Finding | undefined {
  if (selector.trim() === '') return undefined;
  let parsed: ParsedSelector;
  try {
    parsed = parseSelector(selector, 'mq');
  } catch (thrown) {
    if (!(thrown instanceof SelectorError)) throw thrown;
    return error('SELECTOR_INVALID', `is not valid: ${thrown.message}`, EXAMPLE);
  }
  if (parsed.names.length === 0 && !parsed.matches(() => null))
    return error('SELECTOR_INVALID', 'can match no message', EXAMPLE);
  return checkNames(parsed.names, isTaken) ?? checkMistakes(selector, parsed.names);
}

export function checkSelector(selector: string, { side, kind }: End): Finding | undefined {
  if (selector.length <= MAX_SELECTOR_LENGTH)
    return side === 'mq' ? checkMqSelector(selector, kind === 'queue') : checkForAmlen(selector);
  const cure = `Use at most ${MAX_SELECTOR_LENGTH}.`;
  return error('VALUE_TOO_LONG', `has ${selector.length} characters`, cure);
}
