// Amlen lets "+" and "#" stand inside a level of a topic. MQTT does not, so the verdict depends on the protocol.
import { error, isError } from '../common/diagnostics';
import { usesMqtt } from './capabilities';
import type { Plan, Planned, PlannedEnd } from './plan';
import { problemAt } from './schemas/fields';

const REFUSED = error(
  'TOPIC_HAS_WILDCARD',
  'holds "+" or "#", which MQTT refuses in a topic name',
  "Choose another topic, or use Amlen's native protocol.",
);

const isMqtt = (end: PlannedEnd<unknown>): boolean =>
  !end.node.disabled && end.addresses.length > 0 && usesMqtt('topic', end);

/** The error replaces the field's warning. */
function check<F extends string>({ settings, problems }: Planned<Record<F, string>>, field: F): void {
  const own = problems.filter((problem) => problem.field === field);
  if (!/[+#]/.test(settings[field]) || own.some(isError)) return;
  for (const problem of own) problems.splice(problems.indexOf(problem), 1);
  problems.push(problemAt(field, REFUSED));
}

/** Refuses each topic name that would be sent over MQTT, and that no broker would take. */
export function checkMqttTopics({ rules, readers, writers }: Plan): void {
  for (const rule of rules.values()) {
    // One that is not enabled keeps its warning, since Amlen's scripts expect to store it.
    if (!rule.mapping || !rule.settings.enabled) continue;
    const { from, to } = rule.mapping.type;
    if (from.kind !== 'queue' && rule.readers.some(isMqtt)) {
      check(rule, 'source');
      check(rule, 'deadLetter');
    }
    if (to.kind !== 'queue' && rule.writers.some((one) => one.settings.kind === 'rule' && isMqtt(one)))
      check(rule, 'destination');
  }
  for (const reader of readers.values())
    if (isMqtt(reader) && reader.settings.kind === 'topic') check(reader, 'deadLetter');
  for (const writer of [...writers.values()].filter(isMqtt)) {
    if (writer.settings.kind === 'topic') check(writer, 'destination');
    if (writer.settings.kind !== 'queue') check(writer, 'responseTopic');
  }
}
