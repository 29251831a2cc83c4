import { Delivery } from '../../lib/engine/delivery';
import type { WriteResult } from '../../lib/engine/producer';
import type { Outgoing } from '../../lib/engine/sink';
import type { TracedOutput } from '../../lib/engine/tracing';
import { basisOf } from '../../lib/message/mapping-basis';
import type { Why } from '../../lib/trace/entry';
import { traceparentIn } from '../../lib/trace/fields';
import { Outputs } from '../../lib/trace/outputs';
import type { Traces } from '../../lib/trace/traces';
import type { Attempt } from '../../lib/tracking/attempt';
import type { MappingMark } from '../mapping-rule/mapping';
import type { Input } from './input';

const STOPPED: Why = { code: 'NODE_STOPPED', reason: 'its out-node stopped before it was sent' };

function deliveryOf(attempt: Attempt | undefined): Delivery | undefined {
  const watcher = attempt?.watcher;
  return watcher instanceof Delivery ? watcher : undefined;
}

/** Tells the traces of a message that it was put as a request. */
export function noteRequest(source: Attempt | undefined, request: TracedOutput): void {
  const delivery = deliveryOf(source);
  const entries = delivery?.traced ? [delivery.traced] : delivery?.owner.traced;
  for (const traced of entries ?? []) traced.noteRequest(request);
}

/** Tells the traces where an out-node has sent their messages. */
export class OutputTracing {
  readonly #traces: Traces;
  readonly #outputs = new Outputs();

  constructor(traces: Traces) {
    this.#traces = traces;
  }

  /** A message that another node gave to a rule has no entry yet, so it gets one here. */
  begin(input: Input, source: Attempt | undefined, mark: MappingMark | undefined, outgoing?: Outgoing): void {
    const trace = mark && this.#traces.find(basisOf(mark)?.node ?? '');
    if (!trace) return;
    input.rule = trace.name;
    const delivery = deliveryOf(source);
    // A staged output may get no result, so nothing would end its entry.
    if (delivery?.traced || delivery?.owner.traced?.length || delivery?.source.isTransacted) return;
    input.traced = trace.beginAtOutNode(input.msg, outgoing?.message);
  }

  /** A commit counts also if its attempt has ended, since the message has arrived. */
  noteResult(
    { rule, traced: own }: Input,
    source: Attempt | undefined,
    outgoing: Outgoing,
    result: WriteResult,
  ): void {
    // The out-node tells the entry of a failure, which can also be a deadline's.
    if (result !== 'committed') {
      if (own?.endedAt !== 0 || typeof result !== 'string') return;
      return result === 'abandoned' && !source ? own.end('saved', STOPPED) : own.drop();
    }
    const delivery = deliveryOf(source);
    const only = own ?? delivery?.traced;
    const madeFrom = only ? undefined : delivery?.owner.traced;
    if (!only && !madeFrom?.length) return;
    const output = this.#outputs.describe(outgoing, rule);
    const traceparent = traceparentIn(outgoing.message);
    only?.noteOutput(output, traceparent);
    if (madeFrom) for (const traced of madeFrom) traced.noteOutput(output, traceparent);
    own?.end('committed');
  }
}
