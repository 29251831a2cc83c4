import path from 'node:path';
import { error } from '../../lib/common/diagnostics';
import { oneLine } from '../../lib/common/words';
import { connectionAddresses, readConnection } from '../../lib/config/schemas/connection';
import { problemAt, type Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES } from '../../lib/config/schemas/node-types';
import { amqpSink } from '../../lib/connectors/amqp/sink';
import { amqpSource, removeAmqpSubscription } from '../../lib/connectors/amqp/source';
import { openMqInput } from '../../lib/connectors/mq/adapters';
import { PendingRequests } from '../../lib/connectors/mq/pending-requests';
import { setUserDirectory } from '../../lib/connectors/mq/process/client-files';
import { allowLogin } from '../../lib/connectors/mq/process/login-gate';
import type { MqTarget } from '../../lib/connectors/mq/session';
import { mqSink } from '../../lib/connectors/mq/sink';
import { removeMqSubscription } from '../../lib/connectors/mq/source';
import type { Deployer } from '../runtime/deployer';
import { runningTlsOptions } from '../runtime/node-red-internals';
import type { Red, RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';
import type { Topology } from '../runtime/topology/topology';

const ADDRESS_FILE = 'amlen-mq-return-addresses.jsonl';

const UNUSABLE_TLS = error(
  'TLS_CONFIG_INVALID',
  'names a tls-config that is missing, disabled or cannot read its files',
  'Correct it, or pick another.',
);

function overAmqp(target: MqTarget): Pick<Server, 'source' | 'sink' | 'removeSubscription'> {
  return {
    source: (input) => amqpSource(target, input),
    sink: ({ settings }) => amqpSink(target, settings),
    removeSubscription: ({ name, filter }, signal) =>
      removeAmqpSubscription(target, { session: name, filter }, signal),
  };
}

function createConnection(
  red: Red,
  node: RedNode,
  saved: Saved,
  requests: PendingRequests,
  topology: Topology,
): Server {
  const { user, password, token, keyRepositoryPassword } = node.credentials ?? {};
  const secrets = { user, password, token, keyRepositoryPassword };
  const { settings, problems } = readConnection(saved, secrets);
  const tls = settings.tls ? runningTlsOptions(red, settings.tls) : undefined;
  if (settings.tls && !tls) problems.push(problemAt('tls', UNUSABLE_TLS));
  const target = { settings, secrets, tls };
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
    ...(settings.driver === 'amqp' && overAmqp(target)),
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
  deployer.defineServer(
    SERVER_NODES.mq,
    (node, saved) => createConnection(red, node, saved, requests, topology),
    {
      user: { type: 'text' },
      password: { type: 'password' },
      token: { type: 'password' },
      keyRepositoryPassword: { type: 'password' },
    },
  );
}
