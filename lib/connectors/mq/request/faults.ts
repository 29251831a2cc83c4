import { quote } from '../../../common/diagnostics';
import { Fault, SetAside, TransientFault, type Explanation } from '../../../common/errors';
import { MQC } from '../constants';
import { REASONS } from '../reasons';

/** MQ does not have the request and never will, so sending it again repeats nothing. */
export class NotSent extends TransientFault {}

/** The service may have acted on the request. */
export class NoReply extends TransientFault {}

/** The service has answered, so another attempt would only repeat its work. */
export class BadReply extends SetAside {}

export function notSent(seconds: number, why: Explanation | undefined): Fault {
  const reason = `the request was not put within its timeout of ${seconds} s${why ? `: ${why.reason}` : ''}`;
  return new NotSent('REQUEST_NOT_SENT', reason, why?.cure ?? 'Raise Timeout, or send fewer at once.');
}

export function tooManyWaiting(limit: string, cure: string): Fault {
  return new NotSent('TOO_MANY_REQUESTS', `the request was not put, as ${limit} wait already`, cure);
}

export const STOPPED = new NotSent(
  'REQUEST_STOPPED',
  'the request was not put, as the node was stopped or removed',
  'Send it again.',
);

export const INTERRUPTED = new NoReply(
  'REQUEST_INTERRUPTED',
  'the request was put, and the flows stopped before its reply came',
  'The service may have acted on it, so check before you send it again.',
);

export function timedOut(seconds: number, isTemporary: boolean, why: Explanation | undefined): Fault {
  const persistence = isTemporary
    ? ' A temporary queue refuses a persistent reply, so name a Reply queue for a service that sends one.'
    : '';
  const cure = `Check that the service runs, and gives its reply the request's MsgId or CorrelId as CorrelId.${persistence}`;
  const reason = `no reply came within the timeout of ${seconds} s${why ? `: ${why.reason}` : ''}`;
  return new NoReply('REQUEST_TIMEOUT', reason, why?.cure ?? cure);
}

export function replyQueueLost({ reason }: Explanation): Fault {
  return new NoReply(
    'REPLY_QUEUE_LOST',
    `the temporary reply queue was lost before the reply came: ${reason}`,
    'Name a Reply queue, so that replies outlast a connection.',
  );
}

const FEEDBACK: Readonly<Record<number, string>> = {
  [MQC.MQFB_EXPIRATION]: 'MQFB_EXPIRATION',
  [MQC.MQFB_NAN]: 'MQFB_NAN',
};

export function reportedFailure(feedback: number): Fault {
  const known = REASONS.get(feedback);
  const name = known?.name ?? FEEDBACK[feedback];
  return new NoReply(
    'REQUEST_FAILED',
    `a report says that the request failed, with feedback ${feedback}${name ? ` ${name}` : ''}`,
    known?.cure ?? "See the service's log, and its dead-letter queue.",
  );
}

export const REPLY_TOO_LARGE = new BadReply(
  'REPLY_TOO_LARGE',
  'the reply is larger than the connection carries',
  "Raise the channel's MAXMSGL.",
);

export function unreadableReply({ code, reason, cure }: Explanation): Fault {
  const own = cure.replace(/the in-node('s output)?/, 'this node$1');
  return new BadReply(code, `the reply cannot be read: ${reason}`, own);
}

export function notAModel(name: string): Fault {
  return new Fault(
    'config',
    'NOT_A_MODEL_QUEUE',
    `${quote(name)} is not a model queue`,
    "Correct the connection's Model queue, or name a Reply queue.",
  );
}
