import { error } from '../../common/diagnostics';
import { checkCcsid, checkFormat } from '../../rules/labels';
import { checkMqName } from '../../rules/names';
import {
  checkChosen,
  flag,
  integer,
  readFields,
  seconds,
  text,
  type Reading,
  type Saved,
  type ValuesOf,
} from './fields';
import { IN_FIELDS } from './in-node';
import { OUT_FIELDS } from './out-node';
import { checkQueueRouting, QUEUE_ROUTING_FIELDS } from './queue-routing';

const { rfh2, ccsid, format, lineFeedAsNel } = OUT_FIELDS.mq;
const { payloadAs, nelAsLineFeed } = IN_FIELDS.mq;

export const REQUEST_FIELDS = {
  name: text(),
  connection: text(),
  /** Blank: `msg.topic`. */
  destination: text(),
  /** Blank: a temporary queue, made from the connection's model. */
  replyQueue: text(),
  /** From a message's arrival until its reply. */
  timeout: seconds(30, 0.1, 86_400),
  payloadAs,
  ...QUEUE_ROUTING_FIELDS,
  maxWaiting: integer(20_000, 1, 1_000_000),
  /** For a service that gives the CorrelId a meaning, and answers with the MsgId. */
  keepCorrelId: flag(false),
  rfh2,
  ccsid,
  format,
  lineFeedAsNel,
  nelAsLineFeed,
};

export type RequestSettings = ValuesOf<typeof REQUEST_FIELDS>;

const SAME_QUEUE = error(
  'REPLY_QUEUE_IS_DESTINATION',
  'is the queue of the requests, so each would be taken for its own reply',
  'Name another queue, or leave it blank.',
);

export function readRequestNode(saved: Saved): Reading<RequestSettings> {
  return readFields(REQUEST_FIELDS, saved, (settings, report) => {
    const { destination, replyQueue, targetQueueManager } = settings;
    report('connection', checkChosen(settings.connection));
    if (destination) report('destination', checkMqName(destination));
    if (replyQueue) report('replyQueue', checkMqName(replyQueue));
    if (replyQueue && replyQueue === destination && !targetQueueManager) report('replyQueue', SAME_QUEUE);
    checkQueueRouting(settings, true, report);
    report('ccsid', checkCcsid(settings.ccsid));
    report('format', checkFormat(settings.format));
  });
}
