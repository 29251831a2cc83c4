import type { Plan } from '../../lib/flow/plan';
import { TopicReach } from '../../lib/flow/topic-reach';
import { topicUsesOf, type TopicUse } from '../../lib/flow/topic-uses';
import { labelOfValue } from '../../lib/topology/attribute';
import { isWithin } from '../../lib/topology/inheritance';
import { TOPIC_ATTRIBUTES } from '../../lib/topology/topic-attributes';
import { flows, runsAs } from './flows';
import { NO_REFERENCE, type Form } from './form';

type Field = TopicUse['field'];
type Flow = { plan: Plan; id: string } | undefined;

const PICK = 'clusterTopic';

/** What the topic objects above a use decide for it, as far as that is no problem. */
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

/** The list of cluster topics in a dialog. It stands before the field that a pick fills in. */
export class TopicPicker {
  readonly #form: Form;
  /** Undefined until the dialog has been shown. */
  #was: { pick: string; field: Field | undefined } | undefined;

  constructor(form: Form) {
    this.#form = form;
  }

  /** `field` is the one that holds an MQ topic, if any does. */
  update(pick: string, field: Field | undefined, flow: Flow): void {
    const was = this.#was;
    this.#was = { pick, field };
    if (field && field !== was?.field) this.#rowOf(field).before(this.#rowOf(PICK));
    const use = flow && topicUsesOf(flow.plan).find(({ owner }) => runsAs(flow.id, owner.node.id));
    const summary = use ? summaryOf(use) : '';
    this.#form
      .part('topic-summary')
      .text(summary)
      .toggle(summary !== '');

    // Each of these is an edit of its own, to be judged after the present one.
    if (was?.field && was.pick && !field) queueMicrotask(() => this.#form.enter(PICK, NO_REFERENCE));
    if (was && field && pick && pick !== was.pick) queueMicrotask(() => this.#fill(field, was.pick, pick));
  }

  /** Keeps a topic that is already within the pick, and the levels below the pick before. */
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
