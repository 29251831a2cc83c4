import { Fault, type Explanation } from '../../../lib/common/errors';
import { isRecord } from '../../../lib/common/records';
import { RestClient, type AdminTarget } from '../../../lib/connectors/amlen/admin/rest-client';
import { withCommands } from '../../../lib/connectors/mq/admin/command-client';
import { readClusterQueueNames, readModelNames } from '../../../lib/connectors/mq/admin/inquiry';
import { explanationOf } from '../../../lib/queues/tally';
import type { Red } from '../red';
import type { Servers } from '../servers';
import { invalid } from './queue-arguments';
import { notRunning, type QueueConnection, type QueueConnections } from './queue-connections';
import { isTemporary, type KnownName, type KnownNames, type NameKind } from './queue-views';
import { addAdminRoute } from './route-support';

const NO_ADMIN_URL: Explanation = {
  code: 'NO_ADMIN_URL',
  reason: 'only the admin API of Amlen lists its queues, and the broker has no admin URL',
  cure: 'Give it one.',
};

type Reader = (connection: QueueConnection, signal: AbortSignal) => Promise<KnownNames>;

const readQueues: Reader = async (connection, signal) => {
  const { queues, problem } = await connection.list(signal);
  const names = queues
    .filter((queue) => !queue.problem && !isTemporary(queue.name))
    .map(({ name, type = 'local', isState, description = '' }): KnownName => ({
      name,
      type: isState ? 'state' : type,
      note: description,
    }));
  return { names, failure: problem };
};

const FROM_MQ: Record<NameKind, Reader> = {
  queue: readQueues,
  async destination(connection, signal) {
    const own = await readQueues(connection, signal);
    if (own.failure) return own;
    const shared = await connection.inTurn(signal, () =>
      withCommands(connection.target, signal, readClusterQueueNames),
    );
    return {
      names: own.names.concat(shared.map((name) => ({ name, type: 'cluster', note: 'Cluster queue' }))),
    };
  },
  async model(connection, signal) {
    const models = await connection.inTurn(signal, () =>
      withCommands(connection.target, signal, readModelNames),
    );
    return { names: models.map((name) => ({ name, type: 'model', note: '' })) };
  },
  async topic(connection, signal) {
    const { topics, problem } = await connection.inTurn(signal, () => connection.tools.topics(signal));
    return {
      names: topics.map(({ name, topicString }) => ({
        name: topicString,
        type: 'topic',
        object: name,
        note: name,
      })),
      failure: problem,
    };
  },
};

const isKind = (kind: string): kind is NameKind => Object.hasOwn(FROM_MQ, kind);

async function amlenQueues(admin: AdminTarget | undefined, signal: AbortSignal): Promise<KnownNames> {
  if (!admin) return { names: [], failure: NO_ADMIN_URL };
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
  async function read(id: string, kind: NameKind, signal: AbortSignal): Promise<KnownNames> {
    const server = servers.get(id);
    // A broker's topics are not objects, so there are none to list.
    if (server?.side === 'amlen' && kind === 'topic') return { names: [] };
    if (!server || !servers.isUsable(id)) throw notRunning();
    if (server.side === 'amlen') return amlenQueues(server.admin, signal);
    return FROM_MQ[kind](connections.get(id), signal);
  }

  addAdminRoute(red, {
    method: 'GET',
    path: 'names',
    access: 'read',
    answer({ query, signal }) {
      const kind = query.get('kind') ?? '';
      if (!isKind(kind)) throw invalid('kind', `Give one of ${Object.keys(FROM_MQ).join(', ')}.`);
      return read(query.get('server') ?? '', kind, signal).catch((error: unknown) => {
        if (!(error instanceof Fault)) throw error;
        return { names: [], failure: explanationOf(error) };
      });
    },
  });
}
