import { text } from 'node:stream/consumers';
import { quote } from '../../../lib/common/diagnostics';
import { faultOf } from '../../../lib/common/errors';
import { MIB } from '../../../lib/common/sizes';
import { counted } from '../../../lib/common/words';
import { bytesOfBody } from '../../../lib/message/body';
import { parseKeys } from '../../../lib/queues/keys';
import { messageOfLine } from '../../../lib/queues/lines';
import type { Queues, RunOptions } from '../../../lib/queues/queues';
import type { MessageSummary, Outcome, Selection } from '../../../lib/queues/views';
import type { Red } from '../red';
import type { RunningFlow } from '../running-flow';
import type { Servers } from '../servers';
import { serveNames } from './name-routes';
import { actionLogOf } from './operations';
import { argument, invalid, selectionIn, testMessageIn } from './queue-arguments';
import { QueueConnections } from './queue-connections';
import { QueueRuns } from './queue-runs';
import { originsOf, type Action, type Origins, type Run } from './queue-views';
import { addAdminRoutes, Content, type AdminRoute, type Answers } from './route-support';

interface QueueParts {
  red: Red;
  log: Red['log'];
  flow: RunningFlow;
  servers: Servers;
}

type Request = Parameters<AdminRoute['answer']>[0];

/** The queue that a request names. `place` describes it for the log. */
interface Subject {
  connection: string;
  tools: Queues;
  queue: string;
  place: string;
}

/** Room for the most keys, or for a test message. */
const BODY_LIMIT = 4 * MIB;
const SURVEY = { messages: 5000, ms: 3000, pageSize: 500 };

const MAX_LOGGED_IDS = 10;

/** Throws a Fault for a key that is none. */
function describeSelection(selection: Selection): string {
  if (!('keys' in selection)) return 'all messages';
  const ids = parseKeys(selection.keys).map(({ msgId }) => msgId.toString('hex'));
  const more = ids.length > MAX_LOGGED_IDS ? ' and more' : '';
  return `${counted(ids.length, 'selected message')} (${ids.slice(0, MAX_LOGGED_IDS).join(', ')}${more})`;
}

/** Looks only at the front of a long queue, since a user waits for it. */
async function survey({ tools, queue }: Subject, signal: AbortSignal): Promise<Origins> {
  const deadline = performance.now() + SURVEY.ms;
  const seen: Pick<MessageSummary, 'deadLetter'>[] = [];
  let from: string | undefined;
  do {
    const { messages, next } = await tools.page(queue, { from, limit: SURVEY.pageSize }, signal);
    seen.push(...messages.map(({ deadLetter }) => ({ deadLetter })));
    from = next;
  } while (from !== undefined && seen.length < SURVEY.messages && performance.now() < deadline);
  return originsOf(seen);
}

/** Waits for the first line, so that a queue that cannot be read gets a refusal and not a cut connection. */
async function begun(lines: AsyncGenerator<string>): Promise<AsyncIterable<string>> {
  const first = await lines.next();
  return (async function* all(): AsyncGenerator<string> {
    try {
      if (!first.done) yield first.value;
      yield* lines;
    } finally {
      await lines.return(undefined);
    }
  })();
}

/** Serves the queue browser. All that reads or changes a message is logged with its user. */
export function serveQueues({ red, flow, servers, ...parts }: QueueParts): void {
  const log = actionLogOf(parts.log);
  const connections = new QueueConnections(servers, flow);
  const runs = new QueueRuns(log);

  function subjectOf({ body, query }: Request): Subject {
    const given = (name: 'connection' | 'queue'): string => argument(name, body[name] ?? query.get(name));
    const [connection, queue] = [given('connection'), given('queue')];
    const { tools, target } = connections.get(connection);
    const place = `the queue ${quote(queue)} on ${quote(target.settings.queueManager)} (connection ${connection})`;
    return { connection, tools, queue, place };
  }

  function start(
    action: Action,
    request: Request,
    to: string | undefined,
    work: (subject: Subject, selection: Selection, options: RunOptions) => Promise<Outcome>,
  ): Promise<Run> {
    const [subject, selection] = [subjectOf(request), selectionIn(request.body)];
    const { connection, queue, place } = subject;
    return runs.start(
      { action, connection, queue, to, user: request.user },
      { what: describeSelection(selection), place },
      async (options) => work(subject, selection, options),
    );
  }

  const watching: Answers = {
    queues({ query, signal }) {
      const connection = connections.get(argument('connection', query.get('connection')));
      return connection.list(signal, query.get('queue') ?? '');
    },
  };

  const inspecting: Answers = {
    async 'queues/messages'(request) {
      const { query, user, signal } = request;
      const { tools, queue, place } = subjectOf(request);
      const [from, search, limit] = ['from', 'search', 'limit'].map((name) => query.get(name) || undefined);
      if (limit && !/^[1-9]\d*$/.test(limit)) throw invalid('limit', 'Give a whole number above 0.');
      const page = await tools.page(
        queue,
        { from, search, limit: limit ? Number(limit) : undefined },
        signal,
      );
      // A long search asks many times, and its first request is logged.
      if (from && page.messages.length === 0) return page;
      // What was searched for can be as private as a message.
      const count = counted(page.messages.length, 'message');
      log(
        'info',
        user,
        search ? `searched ${place}, and was shown ${count}` : `browsed ${count} of ${place}`,
      );
      return page;
    },
    async 'queues/message'(request) {
      const { tools, queue, place } = subjectOf(request);
      const message = await tools.read(queue, argument('key', request.query.get('key')), request.signal);
      log('info', request.user, `read the message ${message.msgId} of ${place}`);
      return message;
    },
    async 'queues/body'(request) {
      const { tools, queue, place } = subjectOf(request);
      const selection = { keys: [argument('key', request.query.get('key'))] };
      const line = await text(tools.download(queue, selection, { signal: request.signal }));
      const { mqBody, body } = messageOfLine(line).message;
      log('info', request.user, `downloaded the body of ${describeSelection(selection)} of ${place}`);
      return new Content('application/octet-stream', mqBody?.data ?? bytesOfBody(body));
    },
    async 'queues/origins'(request) {
      const subject = subjectOf(request);
      const origins = await survey(subject, request.signal);
      log(
        'info',
        request.user,
        `read the origins of ${counted(origins.examined, 'message')} of ${subject.place}`,
      );
      return origins;
    },
    'queues/runs': () => runs.list(),
    'queues/run': ({ query }) => runs.watch(argument('id', query.get('id'))),
  };

  const acting: Answers = {
    async 'queues/data'(request) {
      const [{ tools, queue, place }, selection] = [subjectOf(request), selectionIn(request.body)];
      const lines = await begun(tools.download(queue, selection, { signal: request.signal }));
      log('info', request.user, `downloaded ${describeSelection(selection)} of ${place}`);
      return new Content('application/jsonl', lines);
    },
    async 'queues/put'(request) {
      const [{ tools, queue, place }, message] = [subjectOf(request), testMessageIn(request.body.message)];
      // A caller that goes away does not cancel it, or a put could be committed and not logged.
      const msgId = await tools.put(queue, message).catch((error: unknown) => {
        log('info', request.user, `tried to put a message on ${place} (${faultOf(error).code})`);
        throw error;
      });
      log('warn', request.user, `put the message ${msgId} on ${place}`);
      return { msgId };
    },
    'queues/move'(request) {
      const to = argument('to', request.body.to);
      return start('move', request, to, ({ tools, queue }, selection, options) =>
        tools.move(queue, selection, to, options),
      );
    },
    'queues/discard': (request) =>
      start('discard', request, undefined, ({ tools, queue }, selection, options) =>
        tools.discard(queue, selection, options),
      ),
    'queues/replay'(request) {
      const { to: given, republish = false } = request.body;
      const to = given === undefined ? undefined : argument('to', given);
      if (typeof republish !== 'boolean') throw invalid('republish', 'Give true or false.');
      return start('replay', request, to, ({ tools, queue }, selection, options) =>
        tools.replay(queue, selection, { ...options, to, republish }),
      );
    },
    'queues/stop': ({ body, user }) => runs.stop(argument('id', body.id), user),
  };

  addAdminRoutes(red, { watching, inspecting, acting }, BODY_LIMIT);
  serveNames(red, servers, connections);
}
