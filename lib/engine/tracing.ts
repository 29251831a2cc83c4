// What the engine tells a trace. `lib/trace` keeps the record.
import type { Fault } from '../common/errors';
import type { Address } from '../message/message';
import type { Attempt } from '../tracking/attempt';
import type { Counter } from './health';
import type { Received } from './source';

/** A message that an out-node has committed. All messages that it was made from share this. */
export interface TracedOutput extends Address {
  /** Its message id there. */
  readonly id: string | undefined;
  /** The name of the rule that addressed it. */
  readonly rule: string | undefined;
  /** Milliseconds since 1970. */
  readonly at: number;
}

/** The record of one message that a source has given. It copies what it needs, and keeps no argument but an output. */
export interface Traced {
  /** `after` is why the attempt before did not deliver it. */
  noteAttempt(after: Fault | undefined): void;
  /** A part or a batch that was made from it has its attempt of this number. */
  noteDerivedAttempt(number: number, after: Fault): void;
  noteOutput(output: TracedOutput, traceparent: string | undefined): void;
  /** An `mq-request` has put it, or may have. That does not deliver it. */
  noteRequest(request: TracedOutput): void;
  noteDelivered(attempt: Attempt, counter: Counter | undefined): void;
  noteHeld(why: Fault): void;
  noteRemoved(how: 'dead-lettered' | 'discarded' | 'saved', why: Fault, target?: string): void;
  /** Its delivery is over. If it has no outcome by now, it was given up unacknowledged. */
  noteFinished(received: Received, wasCommitting: boolean): void;
}

/** `Window` is asked about its unsettled messages only for a search, so that they cost nothing meanwhile. */
export interface Tracer<Window> {
  /** Undefined while tracing is off. `now` is in milliseconds since 1970. */
  begin(received: Received, now: number): Traced | undefined;
  watch(window: Window): void;
  unwatch(window: Window): void;
}
