import { error, quote, warning, type Finding } from '../../common/diagnostics';
import { checkBytes, checkMqName } from '../../rules/names';
import { USE_CLIENT } from '../capabilities';
import {
  choice,
  flag,
  integer,
  readFields,
  text,
  type Reading,
  type Report,
  type Saved,
  type ValuesOf,
} from './fields';
import { canonicalHost } from './hosts';

export const CONNECTION_FIELDS = {
  name: text(),
  driver: choice('ibmmq', 'sandbox', 'amqp'),
  queueManager: text('QM1'),
  connectionName: text('localhost(1414)'),
  channel: text('DEV.APP.SVRCONN'),
  /** When set, the table gives the channel, its hosts and its CipherSpec. */
  ccdtUrl: text(),
  cipherSpec: text(),
  keyRepository: text(),
  certificateLabel: text(),
  peerName: text(),
  /** For AMQP: the id of a `tls-config`. */
  tls: text(),
  /** For AMQP: waits for each put's answer before the next, so that a refused message is not overtaken. */
  keepOrder: flag(true),
  /** A file that holds a JWT, in place of a token that never changes. */
  tokenFile: text(),
  /** The prefix of every subscription name. Blank: made from the node's id. */
  subscriptionPrefix: text(),
  /** Seconds that a call to MQ may take before its process is ended. */
  callTimeout: integer(30, 1, 3600),
  /** How many processes the sources and sinks of one queue manager share. With 0, each has its own. */
  maxProcesses: integer(12, 0, 256),
  /** Puts a batch asynchronously, and has MQ confirm it before the commit. */
  pipelinePuts: flag(true),
  /** The model from which the queue for PCF replies is made. Blank: MQ's default one. */
  modelQueue: text(),
  /** Amlen's `Force`. It has no effect, and is kept for the REST API to give back. */
  force: flag(false),
  /** The local queue on which exactly-once rules keep their state. */
  stateQueue: text(),
  /** The local queue that the active one of several instances holds open. */
  lockQueue: text(),
};

export type ConnectionSettings = ValuesOf<typeof CONNECTION_FIELDS>;

/** Kept in Node-RED's credentials. */
export interface ConnectionSecrets {
  user?: string;
  password?: string;
  /** A JWT, in place of a user and password. */
  token?: string;
  keyRepositoryPassword?: string;
}

export interface HostAndPort {
  host: string;
  port: number;
}

const DEFAULT_PORT = 1414;
export const DEFAULT_AMQP_PORT = 5672;
export const MAX_CHANNEL_LENGTH = 20;
export const MAX_TOKEN_BYTES = 8192;
export const JAVA_KEY_STORE_NAME = /\.(jks|jceks)$/i;
/** The sizes of MQ's fields, which the binding would overrun or cut. */
const BYTE_LIMITS = {
  connectionName: 264,
  cipherSpec: 32,
  keyRepository: 256,
  certificateLabel: 64,
  peerName: 1024,
  subscriptionPrefix: 256,
  user: 1024,
  password: 256,
  token: MAX_TOKEN_BYTES,
  keyRepositoryPassword: 1024,
};

const FOR_TLS = 'Clear it, and pick a TLS configuration with PEM files in its place.';
const OR_CLIENT = `Clear it, or ${USE_CLIENT}.`;

/** The settings that only IBM's client can honour, with what AMQP lacks for each, and the cure. */
export const CLIENT_ONLY: Readonly<Record<string, [lack: string, cure: string]>> = {
  stateQueue: ['has no transactions, and so no exactly once', OR_CLIENT],
  lockQueue: ['cannot open a queue exclusively', OR_CLIENT],
  ccdtUrl: ['reads no channel table', 'Clear it, and list the hosts as the connection name.'],
  token: ['takes only a user and password', OR_CLIENT],
  tokenFile: ['takes only a user and password', OR_CLIENT],
  cipherSpec: ["uses Node.js's TLS", FOR_TLS],
  keyRepository: ["uses Node.js's TLS", FOR_TLS],
  keyRepositoryPassword: ["uses Node.js's TLS", FOR_TLS],
  certificateLabel: ["uses Node.js's TLS", FOR_TLS],
  peerName: ["uses Node.js's TLS", FOR_TLS],
};

/** Reads `a(1414),b,c:1415`. Undefined if any item is malformed. */
export function parseConnectionName(list: string, defaultPort = DEFAULT_PORT): HostAndPort[] | undefined {
  const hosts: HostAndPort[] = [];
  for (const item of list.split(',')) {
    const [, host, bracketed, afterColon] = /^([\w.-]+)(?:\((\d+)\)|:(\d+))?$/.exec(item.trim()) ?? [];
    const port = Number(bracketed ?? afterColon ?? defaultPort);
    if (host === undefined || port < 1 || port > 65535) return undefined;
    hosts.push({ host, port });
  }
  return hosts;
}

/** Empty if the connection name is malformed. */
export function hostsIn({ connectionName, driver }: ConnectionSettings): HostAndPort[] {
  return parseConnectionName(connectionName, driver === 'amqp' ? DEFAULT_AMQP_PORT : DEFAULT_PORT) ?? [];
}

export function readConnection(saved: Saved, secrets: ConnectionSecrets = {}): Reading<ConnectionSettings> {
  return readFields(CONNECTION_FIELDS, saved, (settings, report) => {
    const values = { ...settings, ...secrets };
    checkDriver({ ...saved, ...values }, report);
    for (const [field, limit] of Object.entries(BYTE_LIMITS))
      report(field, checkBytes(values[field as keyof typeof BYTE_LIMITS] ?? '', limit));
    checkRoute(settings, report);
    checkLogin(values, report);
    if (settings.modelQueue) report('modelQueue', checkMqName(settings.modelQueue));
    if (settings.stateQueue) report('stateQueue', checkMqName(settings.stateQueue));
    if (settings.lockQueue) report('lockQueue', checkLockQueue(settings));
    if (settings.driver !== 'amqp') checkTls(values, report);
  });
}

/** Ignoring any of these would weaken the connection in silence. */
function checkDriver(values: ConnectionSettings & Saved, report: Report): void {
  if (values.driver === 'amqp') {
    for (const [field, [lack, cure]] of Object.entries(CLIENT_ONLY))
      if (values[field])
        report(field, error('NEEDS_MQ_CLIENT', `cannot be used over AMQP, which ${lack}`, cure));
  } else if (values.tls) {
    const cure = 'Clear it, and give a cipher spec and a key repository in its place.';
    report('tls', error('NOT_APPLICABLE', 'is only for the AMQP driver', cure));
  }
}

function checkLockQueue({ lockQueue, stateQueue }: ConnectionSettings): Finding | undefined {
  if (lockQueue !== stateQueue) return checkMqName(lockQueue);
  return error('LOCK_QUEUE_IN_USE', 'is also the state queue', 'Choose a queue that nothing else uses.');
}

function checkRoute(settings: ConnectionSettings, report: Report): void {
  const { queueManager, connectionName, channel, ccdtUrl, driver } = settings;
  if (ccdtUrl) {
    // A leading "*" selects a group of queue managers from the table.
    if (queueManager !== '*') report('queueManager', checkMqName(queueManager.replace(/^\*/, '')));
    if (driver === 'sandbox')
      report('ccdtUrl', error('NOT_APPLICABLE', 'is set, but the sandbox reads no table', 'Clear it.'));
    return;
  }
  report('queueManager', checkMqName(queueManager));
  if (driver !== 'amqp') report('channel', checkMqName(channel, MAX_CHANNEL_LENGTH));
  if (!parseConnectionName(connectionName)) {
    const cure = 'Use host(port), or several with commas between. For IPv6, use a host name.';
    report('connectionName', error('ADDRESS_INVALID', `is ${quote(connectionName)}`, cure));
  }
}

function checkLogin(values: ConnectionSettings & ConnectionSecrets, report: Report): void {
  const { user, password, token, tokenFile } = values;
  if (tokenFile && (token || user || password)) {
    const cure = 'Keep one of the two.';
    report('tokenFile', error('LOGIN_CONFLICT', 'is set together with another login', cure));
  } else if (token && (user || password)) {
    const cure = 'Keep one of the two.';
    report('token', error('LOGIN_CONFLICT', 'is set together with a user or password', cure));
  } else if (password && !user) {
    const cure = 'Give the user, or clear the password.';
    report('user', error('VALUE_MISSING', 'is empty, but a password is set', cure));
  }
}

function checkTls(settings: ConnectionSettings & ConnectionSecrets, report: Report): void {
  const { ccdtUrl, cipherSpec, keyRepository, certificateLabel, peerName, keyRepositoryPassword } = settings;
  const incomplete = (step: string): Finding => {
    const cure = `${step}, or clear the other TLS settings.`;
    return error('TLS_INCOMPLETE', 'is empty, so TLS is only half set up', cure);
  };
  if (ccdtUrl) {
    const reason = "would be ignored, as the CCDT's channel decides it";
    const ignored = error('NOT_APPLICABLE', reason, 'Set it in the table and clear it here.');
    if (cipherSpec) report('cipherSpec', ignored);
    if (peerName) report('peerName', ignored);
  } else if (!cipherSpec && (keyRepository || certificateLabel || peerName || keyRepositoryPassword)) {
    report('cipherSpec', incomplete('Give one, such as ANY_TLS12_OR_HIGHER'));
  }
  if (!keyRepository && (cipherSpec || certificateLabel || keyRepositoryPassword)) {
    report('keyRepository', incomplete('Give the path of a .kdb or .p12 file'));
  }
  if (JAVA_KEY_STORE_NAME.test(keyRepository)) {
    const reason = "is named like a Java key store, which IBM's client cannot read";
    const cure = 'Convert it to a .p12 file with keytool -importkeystore.';
    report('keyRepository', warning('KEY_REPOSITORY_JAVA', reason, cure));
  }
  if (/\.p12$/i.test(keyRepository) && !keyRepositoryPassword) {
    report('keyRepositoryPassword', incomplete("Give the .p12 file's password"));
  }
}

/** Keys of which at least one is equal for two connections to one queue manager. */
export function connectionAddresses(settings: ConnectionSettings): string[] {
  const { queueManager, ccdtUrl, driver } = settings;
  if (ccdtUrl) return [`${queueManager} in ${ccdtUrl}`];
  // An AMQP client does not name its queue manager.
  const server = driver === 'amqp' ? 'AMQP' : queueManager;
  return hostsIn(settings).map(({ host, port }) => `${server} at ${canonicalHost(host)}(${port})`);
}
