// What a selector on MQ needs of the nodes around it.
import { error, quote, warning } from '../common/diagnostics';
import { sharesAddress } from '../rules/names';
import { inputSpecsOf, type InputSpec, type QueueInput } from './inputs';
import type { Plan } from './plan';
import { problemAt } from './schemas/fields';
import { isInService } from './schemas/mapping-rule';
import { GET_NODE } from './schemas/node-types';
import { describeNode } from './wiring';

type QueueSpec = InputSpec & { input: QueueInput };

const readsMqQueue = (spec: InputSpec): spec is QueueSpec =>
  spec.reader.side === 'mq' && spec.input.kind === 'queue' && (!spec.rule || isInService(spec.rule.settings));

const ownerOf = ({ reader, rule }: InputSpec): InputSpec['reader' | 'rule'] & object => rule ?? reader;
const selects = ({ input }: QueueSpec): boolean => input.selector.trim() !== '';
const picks = (spec: QueueSpec): boolean => selects(spec) || spec.reader.node.type === GET_NODE;

/** Readers that each want some of a queue's messages are meant to run together. */
function checkExclusiveUse(spec: QueueSpec, all: readonly QueueSpec[]): void {
  const { input, reader } = spec;
  const other = all.find(
    (one) =>
      one !== spec &&
      one.input.name === input.name &&
      sharesAddress(one.reader.addresses, reader.addresses) &&
      (picks(one) || picks(spec)),
  );
  if (!other || !input.exclusive) return;
  const reason = `is off, so this and ${describeNode(ownerOf(other).node)} cannot read ${quote(input.name)} at the same time`;
  const finding = warning('QUEUE_NOT_SHARED', reason, 'Turn it on for each reader of that queue.');
  ownerOf(spec).problems.push(problemAt('shareQueue', finding, 'Share the queue'));
}

export function checkMqSelectors(plan: Plan): void {
  const specs = [...plan.readers.values()]
    .flatMap((reader) => inputSpecsOf(plan, reader))
    .filter(readsMqQueue);
  for (const spec of specs) {
    checkExclusiveUse(spec, specs);
    if (!selects(spec) || !spec.input.logicalOrder) continue;
    const reason = 'could leave out members of a group, which is read in logical order';
    const cure = 'Clear it, or do not read groups in logical order.';
    ownerOf(spec).problems.push(problemAt('selector', error('SELECTOR_WITH_LOGICAL_ORDER', reason, cure)));
  }
  for (const { mapping, settings, readers, problems, node } of plan.rules.values()) {
    if (mapping?.type.from.side !== 'mq' || settings.selector.trim() === '' || readers.length > 0) continue;
    if (!plan.graph.upstream(node.id).some(({ id }) => plan.readers.has(id))) continue;
    const reason = 'has no effect, since the node before the rule has a source of its own';
    problems.push(problemAt('selector', warning('SELECTOR_UNUSED', reason, 'Give that node the selector.')));
  }
}
