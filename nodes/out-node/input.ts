import type { FlowMessage } from '../../lib/message/flow-message';
import type { TraceEntry } from '../../lib/trace/entry';
import type { Caller } from '../runtime/caller';
import type { Done } from '../runtime/red';
import { withoutGivenIds } from '../../lib/message/given-ids';

/** On a message that may be saved: when its deadline began. */
const WAITING_SINCE = '_waitingSince';

/** One message at an out-node. */
export class Input {
  /** When its deadline began, in milliseconds since 1970. Undefined if it has none. */
  since: number | undefined;
  /** False if an operator sent it to a destination of their own. */
  passesOn = true;
  /** The name of the rule that addressed it. */
  rule: string | undefined;
  /** Only for a message that another node gave to a rule. A source's message has its entry in its delivery. */
  traced: TraceEntry | undefined;

  /** See `Committed` for `isSaved` and `deploys`. */
  constructor(
    readonly msg: FlowMessage,
    readonly done: Done,
    readonly caller: Caller | undefined,
    readonly isSaved: boolean,
    readonly deploys: number,
  ) {}

  /** The message, with what keeps its deadline running while it is saved. */
  toSave(): FlowMessage {
    const msg = withoutGivenIds(this.msg);
    return this.since === undefined ? msg : { ...msg, [WAITING_SINCE]: this.since };
  }
}

/** Removes what `toSave` added. */
export function takeWaitingSince(msg: FlowMessage): number | undefined {
  const since = msg[WAITING_SINCE];
  Reflect.deleteProperty(msg, WAITING_SINCE);
  return typeof since === 'number' ? since : undefined;
}
