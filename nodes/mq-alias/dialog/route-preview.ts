import { directoryIn, type Definitions } from '../../../lib/flow/definitions';
import { isVariable } from '../../../lib/settings/fields';
import type { Alias } from '../../../lib/topology/alias-attributes';
import { directoryOf, type QueueHoldings } from '../../../lib/topology/compare-alias';
import { assumedDirectory, withAliases, type Directory } from '../../../lib/topology/resolver';
import { describeHop, flawOf, tracePut, type Trace } from '../../../lib/topology/trace';
import type { Surroundings } from '../../editor/definition/surroundings';
import type { Form } from '../../editor/form';

/** The alias's own queue manager, as it will be with the alias. */
export function homeOf(alias: Alias, around: Surroundings<Alias>, holdings?: QueueHoldings): Directory {
  const aliases = [alias, ...around.applied];
  // What this user may not see would pass for a dead end.
  if (holdings && !holdings.isPartial) return withAliases(directoryOf(holdings), aliases);
  return assumedDirectory(around.queueManager || 'The queue manager', [...aliases, ...around.described]);
}

function outcomeOf(trace: Trace): string {
  const { end, queueManager, hops } = trace;
  if (end === 'delivered') return 'It arrives.';
  if (end === 'leaves') return `It is on its way to ${queueManager}. What lies beyond is not in this flow.`;
  if (end === 'loop') return `Dead end. ${flawOf(trace) ?? ''}`;
  return hops.length > 1
    ? 'Dead end: the put succeeds, but the message does not arrive.'
    : 'Dead end: the put fails.';
}

/** Shows each queue manager that a put passes: one to the name that is typed, or else to the alias. */
export function showRoute(form: Form, alias: Alias, home: Directory, flow: Definitions | undefined): void {
  const sample = form.part('target').attr('placeholder', alias.alias);
  const target = String(sample.val()).trim() || alias.alias;
  const isKnown = target !== '' && ![alias.alias, alias.rqmname, alias.xmitq, home.name].some(isVariable);
  sample.closest('.form-row').toggle(isKnown);
  if (!isKnown) return;

  const trace = tracePut(home, target, (name) => flow && directoryIn(flow, name));
  const lines = trace.hops.map((hop) => $('<li>').text(describeHop(hop)));
  form.part('hops').empty().append(lines);
  form
    .part('outcome')
    .text(outcomeOf(trace))
    .toggleClass('amlen-mq-dead-end', flawOf(trace) !== undefined);
  const unread = trace.hops.filter(({ at, resolution }) => at.assumed && resolution.kind === 'transmit');
  const names = [...new Set(unread.map(({ at }) => at.name))].join(' and ');
  form.part('assumed').text(names && `${names}: not read, so the transmission queue is taken to exist.`);
}
