// Topics and strings, as both protocols limit them.
import { Fault } from '../../common/errors';
import { matchesFilter } from '../../rules/routing';

export const MAX_STRING_BYTES = 65535;

/** MQTT lets a broker close the connection on any of these, and Amlen and Mosquitto do. */
export const FORBIDDEN = /[\p{Cc}\p{Surrogate}\p{Noncharacter_Code_Point}]/gu;
const SHARED_PREFIX = /^\$(share|SharedSubscription)\/[^/]*\//;

export function hasForbidden(text: string): boolean {
  return text !== '' && text.search(FORBIDDEN) >= 0;
}

export function flawOfLength(text: string): string | undefined {
  // A UTF-16 unit takes at most three bytes, so most text need not be measured.
  const isTooLong = text.length * 3 > MAX_STRING_BYTES && Buffer.byteLength(text) > MAX_STRING_BYTES;
  return isTooLong ? `is longer than ${MAX_STRING_BYTES} bytes` : undefined;
}

/** Why `text` is not a valid MQTT string, as the end of a sentence. */
export function flawOfString(text: string): string | undefined {
  return (
    flawOfLength(text) ?? (hasForbidden(text) ? 'holds a control character or a non-character' : undefined)
  );
}

export function flawOfTopic(topic: string): string | undefined {
  if (topic === '') return 'is empty';
  return /[+#]/.test(topic) ? 'holds a wildcard character, "+" or "#"' : flawOfString(topic);
}

export function flawOfFilter(filter: string): string | undefined {
  if (filter === '') return 'is empty';
  return /[^/][+#]|\+[^/]|#./s.test(filter) ? 'has a misplaced wildcard' : flawOfString(filter);
}

/** A blank one is allowed, and means none. */
export function checkResponseTopic(topic: string): void {
  const flaw = topic && flawOfTopic(topic);
  const cure = 'Correct it, or leave it blank.';
  if (flaw) throw new Fault('config', 'RESPONSE_TOPIC_INVALID', `the response topic ${flaw}`, cure);
}

/** `text` cut to `length` and made fit for an MQTT string or a log. */
export function printable(text: string, length = 100): string {
  return text.slice(0, length).replace(FORBIDDEN, ' ');
}

/** As a broker matches: a share group is no part of the filter, and a leading wildcard skips "$" topics. */
export function filterMatches(filter: string, topic: string): boolean {
  const unshared = filter.startsWith('$') ? filter.replace(SHARED_PREFIX, '') : filter;
  return !(topic.startsWith('$') && /^[+#]/.test(unshared)) && matchesFilter(unshared, topic);
}
