import type { Plan } from '../../lib/flow/plan';
import { traceTarget } from '../../lib/flow/remote-queues';
import type { Bind } from '../../lib/settings/queue-routing';
import { describeHop, flawOf } from '../../lib/topology/trace';
import { runsAs } from './flows';
import type { Form } from './form';
import type { Options } from './node-spec';

export const BIND_OPTIONS: Options<Bind> = {
  asQueue: 'As the queue defines',
  onOpen: 'On open: keep to one instance',
  notFixed: 'Not fixed: spread over the instances',
};

/** Says where the flow's aliases take a put for the target. A dead end is shown as a problem instead. */
export function showTargetPreview(form: Form, target: string, flow?: { plan: Plan; id: string }): void {
  const way = flow && target ? wayOf(flow.plan, flow.id, target) : '';
  form
    .part('target-way')
    .text(way)
    .toggle(way !== '');
}

function wayOf(plan: Plan, id: string, target: string): string {
  const owner = [...plan.rules.values(), ...plan.writers.values()].find(({ node }) => runsAs(id, node.id));
  const [writer] = owner && 'writers' in owner ? owner.writers : [owner];
  if (writer?.side !== 'mq') return '';
  const trace = traceTarget(plan, writer, target);
  const isAliased = trace.hops.some(({ resolution }) => resolution.alias !== undefined);
  return isAliased && !flawOf(trace) ? trace.hops.map(describeHop).join(' ') : '';
}
