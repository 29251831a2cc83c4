import type { StateRegistry } from '../../../lib/exactly-once/registry';
import { METRICS_TYPE, metricsOf } from '../../../lib/metrics/prometheus';
import type { SavedStore } from '../../../lib/state/saved/store';
import type { Traces } from '../../../lib/trace/traces';
import type { Facts } from '../deployer';
import type { Red } from '../red';
import type { RunningFlow } from '../running-flow';
import { DoubtOperations } from './doubt-operations';
import { serveHealth } from './health-route';
import { actionLogOf, Operations, type OperationParts } from './operations';
import { addAdminRoutes, argumentsOf, Content, type Answers } from './route-support';
import { SavedOperations } from './saved-operations';
import { searchTrace } from './trace-search';

interface RouteParts extends OperationParts {
  red: Red;
  log: Red['log'];
  flow: RunningFlow;
  facts: Facts;
  saved: SavedStore;
  states: StateRegistry;
  traces: Traces;
}

/** How long a caller waits for the servers. A scrape may have to wait for a new connection, and Prometheus allows 10 s. */
const WAIT_MS = { freshFigures: 300, backlogs: 1000, deadLetters: 3000 };

const argument = argumentsOf({
  rule: "a rule's name or node id",
  key: 'a key from amlen-mq/figures',
  to: 'the node id of the rule, in-node or out-node to send them to',
  server: 'the server of one of the "leftovers" in amlen-mq/figures',
  target: 'the queue or topic to move the message to',
});

/** Serves the figures, and what an operator can do from the sidebar. */
export function serveOperations(parts: RouteParts): void {
  const { red, flow, facts, monitor } = parts;
  const log = actionLogOf(parts.log);
  const operations = new Operations(parts, log);
  const saved = new SavedOperations(parts.saved, log, () => flow.plan);
  const doubts = new DoubtOperations(parts.states, log);

  const watching: Answers = {
    subscriptions: ({ mayWrite }) => ({ ...facts(), variables: mayWrite ? flow.variables() : {} }),
    figures: async ({ mayWrite, query }) => {
      // An answer that comes too late is there for the next call.
      const ms = WAIT_MS.freshFigures;
      if (query.has('fresh'))
        await Promise.all([monitor.refreshBacklogs(ms), monitor.refreshDeadLetterDepths(ms)]);
      else void monitor.refreshBacklogs(0);
      return monitor.figures(mayWrite);
    },
    metrics: async () => {
      // In this order, since a subscription's backout queue is learnt with its backlog.
      await monitor.refreshBacklogs(WAIT_MS.backlogs);
      await monitor.refreshDeadLetterDepths(WAIT_MS.deadLetters);
      return new Content(METRICS_TYPE, metricsOf(monitor.figures()));
    },
  };
  // These show message contents, so read permission, which a metrics scraper has, is not enough.
  const inspecting: Answers = {
    trace: ({ query, user }) => searchTrace(parts.traces, log, query, user),
    held: ({ query, user }) => operations.inspect(argument('key', query.get('key')), user),
    'held/data': ({ query, user }) =>
      new Content('application/octet-stream', operations.download(argument('key', query.get('key')), user)),
    saved: ({ query, user }) => saved.show(argument('key', query.get('key')), query.get('from') ?? '', user),
    'saved/data': ({ query, user }) =>
      new Content('application/jsonl', saved.download(argument('key', query.get('key')), user)),
  };
  const acting: Answers = {
    pause: ({ body, user }) => operations.pause(argument('rule', body.rule), user),
    resume: ({ body, user }) => operations.resume(argument('rule', body.rule), user),
    'held/retry': ({ body, user }) => operations.retry(argument('key', body.key), user),
    'held/move': ({ body, user }) =>
      operations.move(argument('key', body.key), argument('target', body.target), user),
    'held/discard': ({ body, user }) => operations.discard(argument('key', body.key), user),
    'saved/send': ({ body, user }) =>
      saved.send(argument('key', body.key), argument('to', body.to), body.destination, user),
    'saved/discard': ({ body, user }) => saved.discard(argument('key', body.key), body.count, user),
    'in-doubt/resolve': ({ body, user }) => doubts.resolve(argument('key', body.key), body, user),
    'leftovers/remove': ({ body, user }) => operations.removeLeftover(argument('key', body.key), user),
    'leftovers/forget': ({ body, user }) => operations.forgetServer(argument('server', body.server), user),
  };

  addAdminRoutes(red, { watching, inspecting, acting });
  serveHealth(red, monitor);
}
