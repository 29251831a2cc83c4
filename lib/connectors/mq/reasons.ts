import { Fault, faultOf, SetAside } from '../../common/errors';
import { MQC } from './constants';
import { REASON_GROUPS, type ReasonClass } from './reason-groups';
import { MqError, type MqFailure } from './session';

interface Reason {
  name: string;
  class: ReasonClass;
  cure: string;
}

const RECONNECTS =
  "The bridge reconnects by itself; if this recurs, check the network and the queue manager's log.";
const STOPPING = 'The queue manager is stopping. The bridge reconnects once it is back.';
const REOPENS = 'The bridge reconnects and opens it again.';
const SPACE = 'Free disk space or memory on the queue manager; its log says which.';
const ROUTE = 'Check the remote queue or alias definition and its transmission queue.';
const HEADER = "Correct the message's headers or properties.";
const DESCRIPTOR = 'Correct msg.mqmd.';
const RECREATE = 'Use another subscription name, or delete the old one and its backlog with DELETE SUB.';
const HEARTBEAT =
  "After a network fault the holder can be the bridge's own old connection, which MQ ends once it misses the heartbeat. That takes about 6 minutes by default, and 1 with HBINT(30) on the channel.";
const REFUSED_LOGIN =
  "Check the login, the channel's CHLAUTH rules and the connect authority. The queue manager's log says which it was.";

/** A refused login with a password, which is not sent again before `nextTry`. */
export class RefusedPassword extends MqError {
  constructor(
    { verb, mqcc, mqrc, clientLines }: MqError,
    readonly nextTry: Date,
  ) {
    super(verb, mqcc, mqrc, clientLines);
  }
}

function loginCure(error: MqError): string {
  if (!(error instanceof RefusedPassword)) return REFUSED_LOGIN;
  const time = error.nextTry.toISOString().slice(11, 19);
  return `The next try is after ${time} UTC, so that the account is not locked. To try now, press Test connection in the connection's dialog, or choose Restart Flows. ${REFUSED_LOGIN}`;
}

// prettier-ignore
const TABLE: Record<ReasonClass, [mqrc: number, name: string, cure: string][]> = {
  connection: [
    [2009, 'CONNECTION_BROKEN', RECONNECTS],
    [2018, 'HCONN_ERROR', RECONNECTS],
    [2019, 'HOBJ_ERROR', REOPENS],
    [2025, 'MAX_CONNS_LIMIT_REACHED', "Raise the queue manager's MaxChannels, or run fewer rules."],
    [2041, 'OBJECT_CHANGED', REOPENS],
    [2052, 'Q_DELETED', REOPENS],
    [2059, 'Q_MGR_NOT_AVAILABLE', 'Start the queue manager, and check its host and port.'],
    [2161, 'Q_MGR_QUIESCING', STOPPING],
    [2162, 'Q_MGR_STOPPING', STOPPING],
    [2195, 'UNEXPECTED_ERROR', 'Look for the cause in AMQERR01.LOG, on this host and on the queue manager.'],
    [2202, 'CONNECTION_QUIESCING', STOPPING],
    [2203, 'CONNECTION_STOPPING', STOPPING],
    [2537, 'CHANNEL_NOT_AVAILABLE', 'Start the channel, or raise its MAXINST and MAXINSTC.'],
    [2538, 'HOST_NOT_AVAILABLE', 'Check the connection name, and that the listener is running.'],
    [2543, 'STANDBY_Q_MGR', 'List the active instance in the connection name too.'],
    [2546, 'RECONNECT_QMID_MISMATCH', RECONNECTS],
    [2548, 'RECONNECT_FAILED', RECONNECTS],
    [2549, 'CALL_INTERRUPTED', RECONNECTS],
    [2556, 'RECONNECT_TIMED_OUT', RECONNECTS],
  ],
  busy: [
    [2003, 'BACKED_OUT', "MQ undid the batch, and the bridge repeats it. If this recurs, check the queue manager's log space."],
    [2017, 'HANDLE_NOT_AVAILABLE', 'Raise MAXHANDS with ALTER QMGR.'],
    [2016, 'GET_INHIBITED', 'Allow gets with ALTER QLOCAL GET(ENABLED).'],
    [2024, 'SYNCPOINT_LIMIT_REACHED', "The bridge goes on with smaller batches. Raise the queue manager's MAXUMSGS to avoid that."],
    [2042, 'OBJECT_IN_USE', `Another connection has the queue. ${HEARTBEAT} If it is another reader, stop it, or set both to share the queue.`],
    [2051, 'PUT_INHIBITED', 'Allow puts with PUT(ENABLED) on the queue, or PUB(ENABLED) on the topic.'],
    [2053, 'Q_FULL', "Start the queue's reader, or raise its MAXDEPTH."],
    [2056, 'Q_SPACE_NOT_AVAILABLE', SPACE],
    [2071, 'STORAGE_NOT_AVAILABLE', SPACE],
    [2102, 'RESOURCE_PROBLEM', SPACE],
    [2189, 'CLUSTER_RESOLUTION_ERROR', "Check the channels to the cluster's full repositories."],
    [2192, 'STORAGE_MEDIUM_FULL', SPACE],
    [2268, 'CLUSTER_PUT_INHIBITED', 'Allow puts on at least one instance of the cluster queue.'],
    [2429, 'SUBSCRIPTION_IN_USE', `In a share group, this instance stands by. ${HEARTBEAT} If it is another application, stop it.`],
    [2479, 'PUT_NOT_RETAINED', 'Make room on SYSTEM.RETAINED.PUB.QUEUE.'],
    [2502, 'PUBLICATION_FAILURE', "A subscriber's queue is full or inhibited. Empty it, or delete a forgotten subscription."],
    [2503, 'SUB_INHIBITED', 'Allow subscribing with ALTER TOPIC SUB(ENABLED).'],
    [2531, 'PUBSUB_INHIBITED', 'Allow publish/subscribe with ALTER QMGR PSMODE(ENABLED).'],
  ],
  message: [
    [2010, 'DATA_LENGTH_ERROR', "Raise the channel's MAXMSGL."],
    [2013, 'EXPIRY_ERROR', DESCRIPTOR],
    [2014, 'FEEDBACK_ERROR', DESCRIPTOR],
    [2026, 'MD_ERROR', DESCRIPTOR],
    [2027, 'MISSING_REPLY_TO_Q', 'Give a reply-to queue to a request, or to a message that asks for reports.'],
    [2029, 'MSG_TYPE_ERROR', DESCRIPTOR],
    [2030, 'MSG_TOO_BIG_FOR_Q', "Raise the queue's MAXMSGL."],
    [2031, 'MSG_TOO_BIG_FOR_Q_MGR', "Raise the queue manager's MAXMSGL."],
    [2047, 'PERSISTENCE_ERROR', DESCRIPTOR],
    [2048, 'PERSISTENT_NOT_ALLOWED', 'A temporary queue takes no persistent message. Send it at QoS 0, or use a permanent queue.'],
    [2050, 'PRIORITY_ERROR', DESCRIPTOR],
    [2061, 'REPORT_OPTIONS_ERROR', DESCRIPTOR],
    [2141, 'DLH_ERROR', HEADER],
    [2142, 'HEADER_ERROR', HEADER],
    [2218, 'MSG_TOO_BIG_FOR_CHANNEL', "Raise the channel's MAXMSGL."],
    [2334, 'RFH_ERROR', HEADER],
    [2421, 'RFH_FORMAT_ERROR', HEADER],
    [2442, 'PROPERTY_NAME_ERROR', HEADER],
    [2472, 'PROP_NUMBER_FORMAT_ERROR', HEADER],
    [2473, 'PROPERTY_TYPE_ERROR', HEADER],
    [2478, 'PROPERTIES_TOO_BIG', "Raise the queue manager's MAXPROPL."],
  ],
  destination: [
    [2035, 'NOT_AUTHORIZED', "Check the user and password, and grant the user this right. The queue manager's log names what is missing."],
    [2085, 'UNKNOWN_OBJECT_NAME', 'Define it on the queue manager, or correct the name. Names are case-sensitive.'],
    [2087, 'UNKNOWN_REMOTE_Q_MGR', 'Define a route to that queue manager, or correct its name.'],
    [2152, 'OBJECT_NAME_ERROR', 'Correct the name.'],
    [2425, 'TOPIC_STRING_ERROR', 'Correct the topic.'],
    [2045, 'OPTION_NOT_VALID_FOR_TYPE', 'Name a local queue: a remote queue cannot be read.'],
    [2082, 'UNKNOWN_ALIAS_BASE_Q', 'Define the queue that the alias points to.'],
    [2086, 'UNKNOWN_OBJECT_Q_MGR', ROUTE],
    [2091, 'XMIT_Q_TYPE_ERROR', ROUTE],
    [2092, 'XMIT_Q_USAGE_ERROR', ROUTE],
    [2184, 'REMOTE_Q_NAME_ERROR', 'That name is a queue manager alias. Give it as the target queue manager, and name a queue.'],
    [2196, 'UNKNOWN_XMIT_Q', ROUTE],
    [2197, 'UNKNOWN_DEF_XMIT_Q', ROUTE],
    [2198, 'DEF_XMIT_Q_TYPE_ERROR', ROUTE],
    [2199, 'DEF_XMIT_Q_USAGE_ERROR', ROUTE],
  ],
  config: [
    [2046, 'OPTIONS_ERROR', "Check that the queue manager's version is still supported."],
    [2058, 'Q_MGR_NAME_ERROR', "Correct the queue manager's name. It is case-sensitive."],
    [2063, 'SECURITY_ERROR', "Check the login; the queue manager's log has the cause."],
    [2064, 'TOKEN_TIMESTAMP_NOT_VALID', 'Renew the token, and check the clocks. A token file is read again at each connect.'],
    [2277, 'CD_ERROR', 'Check the channel and the connection name.'],
    [2381, 'KEY_REPOSITORY_ERROR', "Check the key repository's path, and its stash file or password."],
    [2391, 'SSL_ALREADY_INITIALIZED', 'Use one key repository for a connection.'],
    [2393, 'SSL_INITIALIZATION_ERROR', 'Check the CipherSpec and the certificates at both ends, and the OCSP and OutboundSNI settings of mqclient.ini. AMQERR01.LOG has the cause.'],
    [2394, 'Q_INDEX_TYPE_ERROR', 'On z/OS, reading in logical order needs INDXTYPE(GROUPID) on the queue.'],
    [2398, 'SSL_PEER_NAME_MISMATCH', "Make the peer name match the queue manager's certificate."],
    [2399, 'SSL_PEER_NAME_ERROR', 'Write the peer name as a distinguished name, such as CN=QM1.'],
    [2400, 'UNSUPPORTED_CIPHER_SUITE', 'Use a CipherSpec that the channel accepts.'],
    [2434, 'IDENTITY_MISMATCH', 'The subscription belongs to another user. Connect as that user, or use another name.'],
    [2436, 'DURABILITY_NOT_ALLOWED', 'Allow durable subscriptions with ALTER TOPIC DURSUB(YES), or clear Durable and miss what is published while it is not connected.'],
    [2440, 'SUB_NAME_ERROR', "Correct the subscription's name."],
    [2459, 'SELECTOR_SYNTAX_ERROR', 'Correct the selector.'],
    [2509, 'DURABILITY_NOT_ALTERABLE', RECREATE],
    [2510, 'TOPIC_NOT_ALTERABLE', RECREATE],
    [2512, 'SUBLEVEL_NOT_ALTERABLE', RECREATE],
    [2539, 'CHANNEL_CONFIG_ERROR', 'Use a SVRCONN channel, with the same TLS settings at both ends.'],
    [2540, 'UNKNOWN_CHANNEL_NAME', "Correct the channel's name, or define it."],
    [2594, 'PASSWORD_PROTECTION_ERROR', 'Use TLS, or check PasswordProtection at both ends.'],
    [2595, 'CSP_ERROR', 'Check the user, password or token.'],
    [2600, 'CCDT_URL_ERROR', "Check the CCDT's URL, and that this host can read it."],
  ],
};

const reasonOf = (name: string, reasonClass: string, cure: string): Reason => ({
  name: `MQRC_${name}`,
  class: reasonClass as ReasonClass,
  cure,
});

/** Every reason code that the binding knows. */
export const REASONS: ReadonlyMap<number, Reason> = new Map([
  ...REASON_GROUPS.flatMap(([reasonClass, cure, names]) =>
    Object.entries(names).map(([mqrc, name]) => [Number(mqrc), reasonOf(name, reasonClass, cure)] as const),
  ),
  ...Object.entries(TABLE).flatMap(([reasonClass, rows]) =>
    rows.map(([mqrc, name, cure]) => [mqrc, reasonOf(name, reasonClass, cure)] as const),
  ),
]);

const LOOK_IT_UP = "Look the code up with IBM's mqrc command, and check the queue manager's log.";

/** Why MQ refused one message for `object`. Only a put failure can make a message undeliverable. */
export function faultOfPut({ mqrc }: MqFailure, object: string, chosenByMessage: boolean): Fault {
  const reason = REASONS.get(mqrc);
  // The message may not be at fault, so it is never discarded.
  if (!reason)
    return new SetAside(`MQRC_${mqrc}`, `${mqrc} (an unknown reason code) on ${object}`, LOOK_IT_UP);
  const chooser = chosenByMessage ? 'message' : 'config';
  const kind = reason.class === 'destination' ? chooser : reason.class;
  return new Fault(kind, reason.name, `${mqrc} ${reason.name} on ${object}`, reason.cure);
}

/** Any other failure while working on `object`, such as a connect, a get or a commit. */
export function faultOfMq(error: unknown, object: string): Fault {
  if (!(error instanceof MqError)) return faultOf(error);
  const { kind, code, reason, cure } = faultOfPut(error, object, false);
  const fullCure = withClientLines(isRefusedLogin(error) ? loginCure(error) : cure, error.clientLines);
  // After an unknown code the unit of work is unknown too, so start again on a new connection.
  if (!REASONS.has(error.mqrc)) return new Fault('connection', code, reason, fullCure);
  return new Fault(kind === 'message' ? 'config' : kind, code, reason, fullCure);
}

export function isRefusedLogin(error: unknown): boolean {
  return hasReason(error, MQC.MQRC_NOT_AUTHORIZED, MQC.MQRC_SECURITY_ERROR) && error.verb === 'MQCONNX';
}

export function withClientLines(cure: string, lines: readonly string[]): string {
  return lines.length > 0 ? `${cure} IBM's client says: ${lines.join(' ')}` : cure;
}

/** Undefined unless the fault's code is the name of a listed reason. */
export function mqrcOf({ code }: Fault): number | undefined {
  return [...REASONS].find(([, { name }]) => name === code)?.[0];
}

export function hasReason(error: unknown, ...reasons: number[]): error is MqError {
  return error instanceof MqError && reasons.includes(error.mqrc);
}
