import { Fault, type Explanation } from '../../../lib/common/errors';
import { isRecord } from '../../../lib/common/records';
import { RestClient, type AdminTarget } from '../../../lib/connectors/amlen/admin/rest-client';
import type { Red } from '../red';
import type { Servers } from '../servers';
import { notRunning, type QueueConnection, type QueueConnections } from './queue-connections';
import type { KnownName, KnownNames } from './queue-views';
import { addAdminRoute, HttpError } from './route-support';

const NO_ADMIN_URL: Explanation = {
  code: 'NO_ADMIN_URL',
  reason: 'only the admin API of Amlen lists its queues, and the broker has no admin URL',
  cure: 'Give it one.',
};

const namesOr = (names: KnownName[], failure?: Explanation): KnownNames =>
  names.length === 0 && failure ? { names, failure } : { names };

async function mqQueues(connection: QueueConnection, signal: AbortSignal): Promise<KnownNames> {
  const { queues, problem } = await connection.tools.list(connection.namedQueues(), signal);
  const names = queues
    .filter((queue) => !queue.problem)
    .map(({ name, type = 'local', description = '' }) => ({ name, type, note: description }));
  return namesOr(names, problem);
}

async function mqTopics({ tools }: QueueConnection, signal: AbortSignal): Promise<KnownNames> {
  const { topics, problem } = await tools.topics(signal);
  return namesOr(
    topics.map(({ name, topicString }) => ({ name: topicString, type: 'topic', object: name, note: name })),
    problem,
  );
}

async function amlenQueues(admin: AdminTarget | undefined, signal: AbortSignal): Promise<KnownNames> {
  if (!admin) return namesOr([], NO_ADMIN_URL);
  const call = { method: 'GET', path: 'configuration/Queue', purpose: 'list its queues' } as const;
  const { Queue: queues } = await new RestClient(admin, signal).call(call);
  const names = Object.entries(isRecord(queues) ? queues : {}).map(([name, queue]): KnownName => {
    const note = isRecord(queue) && typeof queue.Description === 'string' ? queue.Description : '';
    return { name, type: 'local', note };
  });
  return { names };
}

/** Serves the names that the fields of dialogs offer. A server that cannot tell is no fault of the request. */
export function serveNames(red: Red, servers: Servers, connections: QueueConnections): void {
  async function read(id: string, kind: 'queue' | 'topic', signal: AbortSignal): Promise<KnownNames> {
    const server = servers.get(id);
    // A broker's topics are not objects, so there are none to list.
    if (server?.side === 'amlen' && kind === 'topic') return { names: [] };
    if (!server || !servers.isUsable(id)) throw notRunning();
    if (server.side === 'amlen') return amlenQueues(server.admin, signal);
    return (kind === 'queue' ? mqQueues : mqTopics)(connections.get(id), signal);
  }

  addAdminRoute(red, {
    method: 'GET',
    path: 'names',
    access: 'read',
    answer({ query, signal }) {
      const kind = query.get('kind');
      if (kind !== 'queue' && kind !== 'topic')
        throw new HttpError(400, 'INVALID_ARGUMENT', 'The "kind" is not understood', 'Give queue or topic.');
      return read(query.get('server') ?? '', kind, signal).catch((error: unknown) => {
        if (!(error instanceof Fault)) throw error;
        return namesOr([], { code: error.code, reason: error.reason, cure: error.cure });
      });
    },
  });
}
