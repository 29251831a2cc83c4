// The line of a rule's or an in-node's dialog that says which guarantee its present values give.
import { usesMqtt } from '../../lib/config/capabilities';
import { guaranteeOfNode, guaranteesAt } from '../../lib/config/guarantee';
import { sourceKindOf } from '../../lib/config/input-path';
import { NO_STATE_QUEUE } from '../../lib/config/path-obstacles';
import type { Plan } from '../../lib/config/plan';
import { isVariable } from '../../lib/config/schemas/fields';
import { runsAs } from './flows';
import type { Form } from './form';
import type { EditedFlow } from './node-spec';

export const DELIVERY_OPTIONS = {
  auto: 'Automatic: exactly once where possible',
  'exactly-once': 'Exactly once, or do not start',
  'at-least-once': 'At least once',
};

/** The name of the guarantee, which is shown in bold, and the rest. */
type Line = [string, string];

const UNKNOWN: Line = ['', 'The guarantee depends on an environment variable, which only the runtime knows.'];

/** A publication at QoS 1 has no id that outlasts its delivery. */
function noteOnMqtt(plan: Plan, id: string): string {
  const overMqtt = guaranteesAt(plan, id).filter((input) => usesMqtt(sourceKindOf(input), input.reader));
  if (overMqtt.length === 0) return '';
  return overMqtt.every(({ guarantee }) => 'path' in guarantee && guarantee.path.idempotencyKey !== '')
    ? ' Over MQTT, a message that is published at QoS 1 is recognised by its idempotency key.'
    : ' Over MQTT, publishers must use QoS 2, or an idempotency key is needed.';
}

function lineOf(plan: Plan, id: string): Line {
  if (isVariable(plan.propertiesOf(id).delivery)) return UNKNOWN;
  const guarantee = guaranteeOfNode(plan, id);
  if (guarantee.delivery === 'exactly-once') return ['Exactly once', `.${noteOnMqtt(plan, id)}`];
  const { code, reason, cure } = guarantee.why;
  if (code === 'VARIABLE_NOT_SET') return UNKNOWN;
  // The error above the line already gives the reason.
  const { problems = [] } = plan.rules.get(id) ?? plan.readers.get(id) ?? {};
  if (problems.some((problem) => problem.field === 'delivery' && problem.code === code))
    return ['Does not start', ', as it could deliver only at least once.'];
  const note = code === NO_STATE_QUEUE ? noteOnMqtt(plan, id) : '';
  return ['At least once', `, because ${reason}. ${cure}${note}`];
}

export function showGuarantee(form: Form, { plan, id }: EditedFlow): void {
  // In a subflow it runs once for each instance, and the weakest is shown.
  const ids = [...plan.rules.keys(), ...plan.readers.keys()].filter((each) => runsAs(id, each));
  const shown = ids.find((each) => guaranteeOfNode(plan, each).delivery === 'at-least-once') ?? ids[0];
  const [name, rest] = shown === undefined ? ['', ''] : lineOf(plan, shown);
  const line = form.part('guarantee');
  // A screen reader would otherwise repeat it at each keystroke.
  if (line.text() !== name + rest) line.empty().append($('<strong>').text(name), $('<span>').text(rest));
}
