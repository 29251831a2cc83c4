import type { Intake } from '../../lib/flow/intakes';
import { NON_DURABLE_LOSS } from '../../lib/flow/topic-findings';
import { quote } from '../../lib/rules/problem';
import type { Note } from './status-board';

/** For an intake that has fallen back to a non-durable subscription. */
export function nonDurableNote({ reader, input }: Intake): Note {
  const note = { text: 'non-durable: messages can be lost', details: { durable: false } };
  // Where the flow's own topics inhibit it, the plan has already warned.
  if (input.kind === 'queue' || input.durableInhibited) return note;
  const cause = `${quote(input.filter)} gets a non-durable subscription, as ${reader.queueManager} refuses a durable one.`;
  return { ...note, warning: `${cause} ${NON_DURABLE_LOSS} Allow them with ALTER TOPIC DURSUB(YES).` };
}
