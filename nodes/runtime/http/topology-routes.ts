import { withCommands, type CommandClient } from '../../../lib/connectors/mq/admin/command-client';
import { readQueues, readTopics } from '../../../lib/connectors/mq/admin/inquiry';
import type { MqTarget } from '../../../lib/connectors/mq/session';
import type { Red } from '../red';
import type { Servers } from '../servers';
import type { Topology } from '../topology/topology';
import { notRunning } from './queue-connections';
import { addAdminRoute } from './route-support';

/** What the dialogs of `cluster-topic` and `mq-alias` ask. None of it does more than the deployed flow would. */
export function addTopologyRoutes(red: Red, servers: Servers, topology: Topology): void {
  function targetOf(id: string): MqTarget {
    const target = servers.isUsable(id) ? servers.get(id)?.target : undefined;
    if (target) return target;
    throw notRunning();
  }

  /** Each reading takes a process, so callers share the one that is under way. */
  function addReading(path: string, read: (client: CommandClient) => Promise<unknown>): void {
    const underWay = new Map<MqTarget, Promise<unknown>>();
    addAdminRoute(red, {
      method: 'GET',
      path: `topology/${path}`,
      access: 'read',
      answer({ query }) {
        const target = targetOf(query.get('connection') ?? '');
        const reading =
          underWay.get(target) ??
          withCommands(target, new AbortController().signal, read).finally(() => underWay.delete(target));
        underWay.set(target, reading);
        return reading;
      },
    });
  }

  addReading('topics', readTopics);
  addReading('queues', readQueues);
  addAdminRoute(red, { method: 'GET', path: 'topology', access: 'read', answer: () => topology.list() });
  addAdminRoute(red, {
    method: 'POST',
    path: 'topology/check',
    access: 'read',
    async answer({ body: { connection } }) {
      if (typeof connection === 'string') targetOf(connection);
      await topology.check(typeof connection === 'string' ? servers.get(connection) : undefined);
      return topology.list();
    },
  });
}
