// A broker with an exact client id has one connection: one source's, or one that all its out-nodes share.
import { error, quote } from '../common/diagnostics';
import { sharesAddress } from '../rules/names';
import { inputSpecsOf, slotOf, type InputSpec } from './inputs';
import type { Plan, Planned, PlannedEnd } from './plan';
import { problemAt } from './schemas/fields';
import { isInService } from './schemas/mapping-rule';
import { canResumeAs, isSameSlot } from './subscription';
import { describeNode } from './wiring';

const SECOND_ID = 'Give it an amlen-broker with another client id, or clear "Use exactly this ID".';

const ownerOf = ({ reader, rule }: InputSpec): InputSpec['reader' | 'rule'] & object => rule ?? reader;

const hasSameId = (one: PlannedEnd<unknown>, other: PlannedEnd<unknown>): boolean =>
  one.prefix === other.prefix && sharesAddress(one.addresses, other.addresses);

function refuse(owner: Planned<unknown>, field: string, reason: string, cure: string): void {
  const finding = error('EXACT_CLIENT_ID', reason, cure);
  owner.problems.push(problemAt(field, finding, 'Its broker has an exact client id,'));
}

function refuseQueue(owner: Planned<unknown>, field: string): void {
  refuse(owner, field, 'which is for MQTT, and a queue needs the native protocol', SECOND_ID);
}

function checkSource(spec: InputSpec, first: InputSpec | undefined): void {
  const owner = ownerOf(spec);
  const slot = slotOf(spec);
  if (!slot) return refuseQueue(owner, 'source');
  if (first && first !== spec)
    return refuse(owner, 'source', `and ${describeNode(ownerOf(first).node)} reads under it`, SECOND_ID);
  if (owner.settings.deadLetter || spec.reader.settings.deadLetter) {
    const cure = 'Clear the dead letter topic, and wire a catch node to an out-node and a settle node.';
    return refuse(owner, 'deadLetter', 'and dead letters need a second connection', cure);
  }
  const isDurable = owner.settings.durable;
  const old = spec.reader.recorded.find(
    ({ subscription }) => isSameSlot(subscription, slot) && !(isDurable && canResumeAs(subscription, slot)),
  );
  if (!old) return;
  const reason = `so nothing could collect messages while its subscription to ${quote(old.subscription.filter)} is replaced`;
  const cure =
    'Undo the edit. Or first end that subscription: delete the node that made it, and deploy. Messages published in between are missed.';
  refuse(owner, 'source', reason, cure);
}

/** `runningIds` are the rules that run now. They keep the id, and a newcomer is refused. */
export function checkExactClientIds(plan: Plan, runningIds: ReadonlySet<string>): void {
  const isExact = ({ exactClientId, node }: PlannedEnd<unknown>): boolean =>
    !!exactClientId && !node.disabled;
  const rank = (spec: InputSpec): number => (runningIds.has(ownerOf(spec).node.id) ? 0 : 1);
  const sources = [...plan.readers.values()]
    .filter(isExact)
    .flatMap((reader) => inputSpecsOf(plan, reader))
    .filter(({ rule }) => !rule || isInService(rule.settings))
    .sort((one, other) => rank(one) - rank(other));
  const sourceUnder = (end: PlannedEnd<unknown>): InputSpec | undefined =>
    sources.find(({ reader, input }) => input.kind === 'topic' && hasSameId(reader, end));
  for (const spec of sources) checkSource(spec, sourceUnder(spec.reader));

  const writers = [...plan.writers.values()].filter(isExact);
  for (const writer of writers) {
    const source = sourceUnder(writer);
    const first = writers.find((other) => hasSameId(other, writer)) ?? writer;
    if (writer.settings.kind === 'queue') refuseQueue(writer, 'broker');
    else if (source)
      refuse(writer, 'broker', `and ${describeNode(ownerOf(source).node)} reads under it`, SECOND_ID);
    else if (first.server !== writer.server) {
      const reason = `and ${describeNode(first.node)} has it through another amlen-broker`;
      refuse(writer, 'broker', reason, 'Give both nodes the same amlen-broker.');
    }
  }
  for (const rule of plan.rules.values()) {
    const needsQueue = rule.mapping?.type.to.side === 'amlen' && rule.mapping.type.to.kind === 'queue';
    if (needsQueue && rule.writers.some((writer) => writer.settings.kind === 'rule' && isExact(writer)))
      refuseQueue(rule, 'destination');
  }
}
