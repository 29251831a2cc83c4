import path from 'node:path';
import { oneLine } from '../../lib/common/words';
import { connectionAddresses, readConnection } from '../../lib/config/schemas/connection';
import type { Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { openMqInput } from '../../lib/connectors/mq/adapters';
import { PendingRequests } from '../../lib/connectors/mq/pending-requests';
import { setUserDirectory } from '../../lib/connectors/mq/process/client-files';
import { allowLogin } from '../../lib/connectors/mq/process/login-gate';
import type { MqTarget } from '../../lib/connectors/mq/session';
import { mqSink } from '../../lib/connectors/mq/sink';
import { removeMqSubscription } from '../../lib/connectors/mq/source';
import type { Deployer } from '../runtime/deployer';
import type { Red, RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';
import type { Topology } from '../runtime/topology/topology';

const ADDRESS_FILE = 'amlen-mq-return-addresses.jsonl';

function createConnection(
  node: RedNode,
  saved: Saved,
  requests: PendingRequests,
  topology: Topology,
): Server {
  const { user, password, token, keyRepositoryPassword } = node.credentials ?? {};
  const secrets = { user, password, token, keyRepositoryPassword };
  const { settings, problems } = readConnection(saved, secrets);
  const target = { settings, secrets };
  allowLogin(target);
  const addresses = connectionAddresses(settings);
  const onceApplied = (filter?: string): MqTarget => ({
    ...target,
    ready: (signal) => topology.applied(addresses, signal, filter),
  });
  const mq = { target, onceApplied, requests };
  return {
    side: 'mq',
    addresses,
    target,
    problems,
    sandbox: settings.driver === 'sandbox',
    mq,
    source: (input) => (context) => openMqInput(mq, input, context),
    sink({ settings }) {
      const { rfh2, replyToQueue, conversion, deferPriority, deferPersistence } = settings;
      const { ccsid, format, lineFeedAsNel } = settings;
      const put = { rfh2, replyToQueue, conversion, deferPriority, deferPersistence };
      return mqSink(onceApplied(), { ...put, ccsid, format, lineFeedAsNel, requests });
    },
    removeSubscription: ({ name }, signal) => removeMqSubscription(target, name, signal),
  };
}

export function register(deployer: Deployer, red: Red, topology: Topology): void {
  const { log, settings } = red;
  setUserDirectory(settings.userDir);
  // A reply can come back through any connection, and after a deploy.
  const requests = new PendingRequests({
    path: settings.userDir && path.join(settings.userDir, ADDRESS_FILE),
    warn: (text) => log.warn(oneLine(`[amlen-mq] ${text}`)),
  });
  deployer.defineServer(SERVER_NODES.mq, (node, saved) => createConnection(node, saved, requests, topology), {
    user: { type: 'text' },
    password: { type: 'password' },
    token: { type: 'password' },
    keyRepositoryPassword: { type: 'password' },
  });
}
