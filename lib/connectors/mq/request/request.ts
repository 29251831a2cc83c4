import { isDeepStrictEqual } from 'node:util';
import type { Fault } from '../../../common/errors';
import type { Cancellation } from '../../../engine/cancellation';
import type { Outgoing } from '../../../engine/sink';
import type { Descriptor, Message } from '../../../message/message';
import { MQC } from '../constants';
import { EXPIRY, jmsIdOf } from '../convert/descriptor';
import type { RawMessage, ReplyQueueName } from '../session';

/** A service that obeys these lets its reply expire with the request, and keeps it off the dead-letter queue. */
const REPORT = MQC.MQRO_PASS_DISCARD_AND_EXPIRY | MQC.MQRO_DISCARD_MSG;

/** One opening of a reply queue. */
export interface ReplyTo extends ReplyQueueName {
  /** Blank if the connection does not know its name. */
  queueManager: string;
}

/** `unwanted` if the one who asked has gone. */
export type Result = RawMessage | Fault | 'unwanted';

/** What a caller asks for. */
export interface Call extends Pick<Outgoing, 'message' | 'destination' | 'chosenByMessage' | 'bind'> {
  /** The message as its source gave it, if it has one. */
  read?: Message;
  /** By `performance.now()`. */
  deadline: number;
  size: number;
  /** At a limit it waits, and its timeout begins once there is room. */
  waitsForRoom?: boolean;
  /** Asked before the put, and at a stop. */
  isWanted(): boolean;
  /** MQ has the request, or may have. It can be called twice, or not at all if the result comes first. */
  onPut?(): void;
  /** Called once. */
  onResult(result: Result): void;
}

/** A call, from its arrival until its result. */
export class Request implements Cancellation {
  commitsBegun = 0;
  /** Where its latest put asked for the reply. */
  replyTo: ReplyTo | undefined;
  timer: NodeJS.Timeout | undefined;
  readonly key: string;
  readonly #isCancelled: (request: Request) => boolean;

  constructor(
    readonly id: Buffer,
    readonly call: Call,
    isCancelled: (request: Request) => boolean,
  ) {
    this.key = keyOf(id);
    this.#isCancelled = isCancelled;
  }

  isCancelled(): boolean {
    return this.#isCancelled(this);
  }
}

export const keyOf = (id: Buffer): string => id.toString('latin1');

/** A request is a new message. Of the descriptor that it was read with, only what the flow changed stays. */
function setByFlow({ message, read }: Call): Partial<Descriptor> {
  const fields = Object.entries(message.mqmd ?? {});
  return Object.fromEntries(
    fields.filter(([name, value]) => !isDeepStrictEqual(read?.mqmd?.[name as keyof Descriptor], value)),
  );
}

/** Its id is both its MsgId and its CorrelId, so that the reply has it whichever the service returns. */
export function messageOf({ id, call }: Request, replyTo: ReplyTo, keepCorrelId: boolean): Message {
  const { message, deadline } = call;
  const { Expiry, Report = 0, ...mqmd } = setByFlow(call);
  const now = Date.now();
  const expiresAt = Math.min(
    now + deadline - performance.now(),
    typeof Expiry === 'number' && Expiry > 0 ? now + Expiry * EXPIRY.unitMs : Infinity,
    message.headers.expiresAt ?? Infinity,
  );
  const { name, queueManager, isDynamic } = replyTo;
  return {
    ...message,
    // Most services give a reply the persistence of its request, and a temporary queue refuses a persistent one.
    persistent: message.persistent && !isDynamic,
    headers: {
      ...message.headers,
      correlationId: keepCorrelId ? message.headers.correlationId : jmsIdOf(id),
      replyTo: { kind: 'queue', name, queueManager },
      expiresAt,
    },
    mqmd: {
      ...mqmd,
      MsgType: MQC.MQMT_REQUEST,
      MsgId: id,
      CorrelId: keepCorrelId ? message.mqmd?.CorrelId : id,
      // Any other value is refused with the rest of the descriptor.
      Report: Number.isInteger(Report) ? Report | REPORT : Report,
      ReplyToQ: name,
      // The connection that puts can reach another queue manager of a group.
      ReplyToQMgr: queueManager,
    },
  };
}
