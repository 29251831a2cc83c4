import { hostname } from 'node:os';
import path from 'node:path';
import { quote } from '../lib/common/diagnostics';
import { fingerprint } from '../lib/common/fingerprint';
import { isRecord } from '../lib/common/records';
import { MIB } from '../lib/common/sizes';
import { oneLine } from '../lib/common/words';
import { isLocalAddress } from '../lib/config/schemas/hosts';
import { SANDBOX_FAULTS } from '../lib/config/schemas/sandbox';
import type { Subscription } from '../lib/config/subscription';
import { Requesters } from '../lib/connectors/mq/replies';
import type { StateEntry } from '../lib/exactly-once/entries';
import { StateRegistry } from '../lib/exactly-once/registry';
import { Pauses } from '../lib/state/pauses';
import type { Label, Owner } from '../lib/state/saved/label';
import { recordOfReceived } from '../lib/state/saved/records';
import { DEFAULT_LIMIT_MIB, SavedStore } from '../lib/state/saved/store';
import { SessionHosts } from '../lib/state/session-hosts';
import type { SubscriptionServers } from '../lib/state/subscription-ending';
import { SubscriptionFile } from '../lib/state/subscription-file';
import { SubscriptionRegistry } from '../lib/state/subscription-registry';
import { Traces } from '../lib/trace/traces';
import { Sandboxes } from './bridge-sandbox/runtime';
import { Answers } from './out-node/answers';
import { Deployer, type Facts } from './runtime/deployer';
import { Monitor } from './runtime/monitor';
import { instanceIdOf } from './runtime/node-red-internals';
import { LastSends } from './runtime/participant';
import type { Red } from './runtime/red';
import { RunningFlow } from './runtime/running-flow';
import { Servers } from './runtime/servers';
import { Handover } from './runtime/standby/handover';
import { Standby } from './runtime/standby/standby';
import { StatusReporters } from './runtime/status';
import { Topology } from './runtime/topology/topology';
import { Tracker } from './runtime/tracker';

const SUBSCRIPTION_FILE = 'amlen-mq-subscriptions.json';

function limitOf({ amlenMq }: Red['settings'], log: Red['log']): number {
  const given = isRecord(amlenMq) ? amlenMq.maxSavedMiB : undefined;
  const limit = Number(given ?? DEFAULT_LIMIT_MIB);
  if (limit > 0 && Number.isFinite(limit)) return limit;
  log.warn(
    `amlenMq.maxSavedMiB in settings.js is ${quote(given)}, so ${DEFAULT_LIMIT_MIB} applies. Give a number above 0.`,
  );
  return DEFAULT_LIMIT_MIB;
}

/** The name by which a share group knows this Node-RED, whatever its user directory. */
function memberNameOf({ amlenMq }: Red['settings'], log: Red['log']): string | undefined {
  const given = (isRecord(amlenMq) ? amlenMq.memberName : undefined) ?? process.env.AMLEN_MQ_MEMBER_NAME;
  if (typeof given === 'string' || typeof given === 'number') return String(given).trim() || undefined;
  if (given !== undefined)
    log.warn(
      `amlenMq.memberName in settings.js is ${quote(given)}, so the instance id applies. Give a text.`,
    );
  return undefined;
}

function openSavedStore(settings: Red['settings'], log: Red['log']): SavedStore {
  const { userDir } = settings;
  return new SavedStore({
    userDir,
    limitBytes: limitOf(settings, log) * MIB,
    info: log.info,
    error: log.error,
  });
}

function labelOf({ owner, reader, ownerName, name }: Subscription, isDeleted: boolean): Label {
  const kind = owner === reader ? 'in-node' : 'rule';
  const change = kind === 'rule' ? 'was deleted' : 'was deleted, or set to read for rules';
  return {
    owner: { id: owner, kind, name: ownerName ?? name },
    cause: isDeleted
      ? `they were waiting when the ${kind} ${change}`
      : 'they were waiting on its former subscription',
    isDue: !isDeleted,
  };
}

function openSubscriptionRegistry(
  { userDir }: Red['settings'],
  log: Red['log'],
  servers: SubscriptionServers,
  { saved, traces, locks }: { saved: SavedStore; traces: Traces; locks: Standby },
): SubscriptionRegistry {
  return new SubscriptionRegistry({
    file: userDir ? new SubscriptionFile(path.join(userDir, SUBSCRIPTION_FILE), log.warn) : undefined,
    servers,
    locks,
    info: log.info,
    warn: log.warn,
    backlogOf(subscription, isDeleted) {
      const label = labelOf(subscription, isDeleted);
      return {
        async save(batch) {
          await saved.save(
            label,
            batch.map((each) => recordOfReceived(each)),
          );
          traces.find(subscription.owner)?.noteSaved(batch, label.cause, false);
        },
        saveUnread: (batch) =>
          saved.trySave(
            label,
            batch.map((each) => recordOfReceived(each)),
          ),
      };
    },
  });
}

function openStateRegistry(
  { userDir }: Red['settings'],
  log: Red['log'],
  {
    servers,
    saved,
    traces,
    instance,
    locks,
  }: { servers: Servers; saved: SavedStore; traces: Traces; instance: () => string; locks: Standby },
): StateRegistry {
  const ownerOf = ({ owner, reader, ownerName }: StateEntry): Owner => ({
    id: owner,
    kind: owner === reader ? 'in-node' : 'rule',
    name: ownerName,
  });
  return new StateRegistry({
    userDir,
    log,
    instance,
    locks,
    endsOf: (entry) => servers.endsOfState(entry),
    async setAside(entry, messages, why) {
      const label = {
        owner: ownerOf(entry),
        cause: 'they had left their source, and could not be sent',
        isDue: false,
      };
      const batch = messages.map((message) => ({ message, size: 0, redelivered: false }));
      await saved.save(
        label,
        batch.map((each) => recordOfReceived(each, why)),
      );
      traces.find(entry.owner)?.noteSaved(batch, why.reason, true);
    },
    saveUnread(entry, batch) {
      const label = {
        owner: ownerOf(entry),
        cause: 'they came while its work in doubt was settled',
        isDue: true,
      };
      return saved.trySave(
        label,
        batch.map((each) => recordOfReceived(each)),
      );
    },
  });
}

/** Ending a subscription would repeat, or lose, the messages that a former state has in doubt. */
function afterSettling(servers: SubscriptionServers, states: StateRegistry): SubscriptionServers {
  const settled = ({ name }: Subscription, signal: AbortSignal): Promise<void> =>
    states.settled(({ session }) => session === name, signal);
  return {
    open: (subscription, durable) => (context) =>
      settled(subscription, context.signal).then(() => servers.open(subscription, durable)(context)),
    remove: (subscription, signal) =>
      settled(subscription, signal).then(() => servers.remove(subscription, signal)),
    removeLimit: (subscription, signal) => servers.removeLimit(subscription, signal),
  };
}

/** Node-RED's log, with this package's prefix and one line to an entry. */
function logOf(red: Red): Red['log'] {
  const at = (level: keyof Red['log']) => (text: string) => red.log[level](oneLine(`[amlen-mq] ${text}`));
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

/** Builds what the nodes of one Node-RED share, grouped by who needs it. Only index.ts imports this. */
// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- each user declares the type of its group
export function buildParts(red: Red) {
  const log = logOf(red);
  const flow = new RunningFlow();
  const tracker = new Tracker(red, flow);
  const servers = new Servers();
  const standby: Standby = new Standby(
    servers,
    () => new Handover(subscriptions, states, pauses, sessionHosts),
    log,
  );
  const sessionHosts = new SessionHosts(red.settings.userDir, () => standby.saved());
  const topology = new Topology(servers, standby);
  const saved = openSavedStore(red.settings, log);
  const traces = new Traces(log.info);
  const memberName = memberNameOf(red.settings, log);
  const instance = (): string => fingerprint(memberName ?? instanceIdOf(red) ?? hostname()).slice(-8);
  const states = openStateRegistry(red.settings, log, { servers, saved, traces, instance, locks: standby });
  const subscriptions = openSubscriptionRegistry(red.settings, log, afterSettling(servers, states), {
    saved,
    traces,
    locks: standby,
  });
  const pauses = new Pauses(red.settings.userDir, log.warn);
  const sandboxes = new Sandboxes(
    (ports) => {
      const isEmptied = ({ addresses }: { addresses: string[] }): boolean =>
        addresses.every((each) => isLocalAddress(each, ports));
      subscriptions.forget(isEmptied);
      states.forget(isEmptied);
      topology.forget(isEmptied);
    },
    (faults) => red.comms.publish(SANDBOX_FAULTS, { faults }, true),
  );
  // One for all out-nodes: a reply can come back through any of them, and after a deploy.
  const requesters = new Requesters();
  const lastSends = new LastSends();
  const ruleReporters = new StatusReporters();
  const readerReporters = new StatusReporters();
  const writerReporters = new StatusReporters();
  const monitor = new Monitor({
    flow,
    topology,
    saved,
    subscriptions,
    states,
    pauses,
    servers,
    reporterOf: (id) => ruleReporters.get(id) ?? readerReporters.get(id) ?? writerReporters.get(id),
  });
  const facts: Facts = () => ({
    subscriptions: subscriptions.recorded,
    runningRules: subscriptions.runningRules,
    instance: instance(),
  });
  const state = { saved, subscriptions, states, pauses };
  const deployer = new Deployer({ red, log, flow, facts, servers, sandboxes, monitor, standby, ...state });
  // First, so that a node that opens a connection finds its definitions waiting to be applied.
  deployer.addParticipant(topology);
  // Before the nodes, which find their traces there.
  deployer.addParticipant(traces);
  const answers = new Answers(red, flow);
  deployer.addParticipant(answers);

  const tracking = { red, flow, tracker };
  return {
    deployer,
    servers,
    topology,
    sandboxes,
    tracker,
    forBrokers: { red, sessionHosts, standby },
    forInNodes: {
      ...tracking,
      ...state,
      standby,
      servers,
      monitor,
      traces,
      ruleReporters,
      readerReporters,
      writerReporters,
    },
    forOutNodes: {
      ...tracking,
      saved,
      standby,
      servers,
      monitor,
      ruleReporters,
      writerReporters,
      requesters,
      lastSends,
      answers,
      traces,
    },
    forRules: { ...tracking, servers, ruleReporters },
    forDuplicate: { ...tracking, saved, log, lastSends },
    forQueues: { red, log, flow, servers },
    forRestApi: { red, flow, facts, monitor },
    forOperations: { red, log, flow, facts, monitor, traces, ...state },
  };
}
