import { capabilitiesOf } from '../../lib/config/capabilities';
import { TopicReach, topicUsesOf, type TopicUse } from '../../lib/config/clusters';
import { traceTarget } from '../../lib/config/remote-queues';
import type { Bind } from '../../lib/config/schemas/queue-routing';
import { labelOfValue, TOPIC_ATTRIBUTES } from '../../lib/topology/attributes';
import { isWithin } from '../../lib/topology/inheritance';
import { describeHop, describeUnread, flawOf } from '../../lib/topology/resolver';
import { flows, runsAs } from './flows';
import { NO_REFERENCE, type Form, type Options } from './form';
import type { EditedFlow } from './node-spec';

export const BIND_OPTIONS: Options<Bind> = {
  asQueue: 'As the queue defines',
  onOpen: 'On open: keep to one instance',
  notFixed: 'Not fixed: spread over the instances',
};

/** Says where the flow's aliases take a put for the target. A dead end is shown as a problem instead. */
export function showTargetPreview(form: Form, target: string, flow: EditedFlow): void {
  form.showText('target-way', target && routeOf(flow, target));
}

function routeOf({ plan, id }: EditedFlow, target: string): string {
  const owner = [...plan.rules.values(), ...plan.writers.values(), ...plan.requests.values()].find(
    ({ node }) => runsAs(id, node.id),
  );
  const [writer] = owner && 'writers' in owner ? owner.writers : [owner];
  if (!writer || !capabilitiesOf(writer).remoteQueues) return '';
  const trace = traceTarget(plan, writer, target);
  const isAliased = trace.hops.some(({ resolution }) => resolution.alias !== undefined);
  if (!isAliased || flawOf(trace)) return '';
  return [...trace.hops.map(describeHop), describeUnread(trace)].join(' ').trimEnd();
}

type Field = TopicUse['field'];

const PICK = 'clusterTopic';

/** Describes what a topic inherits from the topic objects above it. Problems are shown elsewhere. */
function summaryOf({ filter, field, site }: TopicUse): string {
  const reach = new TopicReach(filter, site?.topics ?? []);
  const { above, values } = reach;
  if (above.length === 0) return '';
  const { cluster, defprty, defpsist, defpresp } = values;
  const sharing = cluster.value ? `shared by the cluster ${cluster.value}` : 'in no cluster';
  const place = `Under ${above.map(({ topicName }) => topicName).join(', ')}; ${sharing}.`;
  if (field === 'source') return place;
  const persistence = labelOfValue(TOPIC_ATTRIBUTES.defpsist, defpsist.value).toLowerCase();
  const response =
    defpresp.value === 'ASYNC'
      ? ' Its asynchronous put response is overridden, so no failure is missed.'
      : '';
  return `${place} Defaults: priority ${defprty.value}, ${persistence}.${response}`;
}

/** The list of cluster topics in a dialog. It is shown before the field that picking one fills in. */
export class TopicPicker {
  readonly #form: Form;
  /** Undefined until the dialog has been shown. */
  #was: { pick: string; field: Field | undefined } | undefined;

  constructor(form: Form) {
    this.#form = form;
  }

  /** `field` is the one that names an MQ topic, if any does. */
  update(pick: string, field: Field | undefined, flow: EditedFlow): void {
    const was = this.#was;
    this.#was = { pick, field };
    if (field && field !== was?.field) this.#rowOf(field).before(this.#rowOf(PICK));
    const use = topicUsesOf(flow.plan).find(({ owner }) => runsAs(flow.id, owner.node.id));
    this.#form.showText('topic-summary', use ? summaryOf(use) : '');

    // Each of these is an edit of its own, to be validated after the present one.
    if (was?.field && was.pick && !field) queueMicrotask(() => this.#form.enter(PICK, NO_REFERENCE));
    if (was && field && pick && pick !== was.pick) queueMicrotask(() => this.#fill(field, was.pick, pick));
  }

  /** Keeps a topic that is already under the picked one. Otherwise keeps its levels below the earlier pick. */
  #fill(field: Field, former: string, pick: string): void {
    const [from, to] = [former, pick].map((id) => flows.current.find((node) => node.id === id)?.topicString);
    const typed = String(this.#form.input(field).val());
    if (typeof to !== 'string' || isWithin(typed, to)) return;
    const below =
      typeof from === 'string' && from !== '' && isWithin(typed, from) ? typed.slice(from.length) : '';
    this.#form.enter(field, to + below);
  }

  #rowOf(name: string): JQuery {
    return this.#form.input(name).closest('.form-row');
  }
}
