import { Fault, textOf, type FaultKind } from '../../common/errors';
import type { Address } from '../../message/message';
import { SEE_BROKER_LOG, socketClosed, type Stage } from '../broker/faults';
import { addressOf, type BrokerTarget } from '../broker/target';
import { printable } from '../broker/topic';
import { generalCode, OversizedError, RC } from './codec';

const CHECK_PORT = 'Check that this is an Amlen endpoint that allows JMS, and whether it needs TLS.';

type Meaning = readonly [code: string, name: string, cure?: string];

const MEANINGS: Partial<Record<number, Meaning>> = {
  [RC.destinationFull]: [
    'AMLEN_DESTINATION_FULL',
    'the queue or a subscription is full',
    'Drain it, raise its MaxMessages, or remove a subscription that nobody reads.',
  ],
  [RC.rolledBack]: ['AMLEN_ROLLED_BACK', 'the transaction was rolled back'],
  [RC.destinationInUse]: [
    'AMLEN_DESTINATION_IN_USE',
    'the subscription has a consumer already',
    'Stop the other consumer.',
  ],
  [RC.heuristicCommit]: ['AMLEN_HEURISTIC_COMMIT', 'an administrator has committed the branch'],
  [RC.heuristicRollback]: ['AMLEN_HEURISTIC_ROLLBACK', 'an administrator has rolled the branch back'],
  [RC.branchInUse]: ['AMLEN_BRANCH_IN_USE', 'the branch exists already, or another session has it open'],
  [RC.invalidOperation]: ['AMLEN_WRONG_STAGE', 'the branch is at another stage, or still busy'],
  [RC.outOfMemory]: [
    'AMLEN_OUT_OF_MEMORY',
    'the broker is short of memory',
    'Drain its queues and subscriptions, or give it more.',
  ],
  [RC.storeFull]: [
    'AMLEN_STORE_FULL',
    'the store of the broker is full',
    'Drain its queues and subscriptions, or enlarge it.',
  ],
  [RC.notValidNow]: ['AMLEN_NOT_VALID_NOW', 'the request is not valid in this state'],
  [RC.notFound]: ['AMLEN_NOT_FOUND', 'there is no such subscription or branch'],
  [RC.clientIdMissing]: ['AMLEN_CLIENT_ID_MISSING', 'the client id is missing', 'Set a client id prefix.'],
  [RC.clientIdInUse]: [
    'AMLEN_CLIENT_ID_IN_USE',
    'the client id is in use',
    'After a network failure the broker frees it in about 75 s. If this lasts, give each Node-RED its own client id prefix.',
  ],
  [RC.destinationNotValid]: [
    'AMLEN_DESTINATION_NOT_VALID',
    'no such queue, or not a valid topic',
    'Create the queue in Amlen, or use a topic of at most 32 levels with no wildcard.',
  ],
  [RC.destinationMissing]: ['AMLEN_DESTINATION_MISSING', 'the name is empty', 'Name a queue or a topic.'],
  [RC.clientIdOwnedByMqtt]: [
    'AMLEN_CLIENT_ID_OWNED_BY_MQTT',
    'the client id belongs to an MQTT session',
    'Remove that session, or change the client id prefix.',
  ],
  [RC.tooManyConsumers]: ['AMLEN_TOO_MANY_CONSUMERS', 'the connection has had too many consumers'],
  [RC.notAuthorised]: [
    'AMLEN_NOT_AUTHORIZED',
    'not authorised',
    'Grant this user and client id the right, for the protocol JMS, in the policies of the endpoint.',
  ],
  [RC.notAuthenticated]: [
    'AMLEN_NOT_AUTHENTICATED',
    'the login failed, or one is needed',
    'Check the user and password.',
  ],
  [RC.singleConsumer]: [
    'AMLEN_SINGLE_CONSUMER',
    'the queue allows one consumer, and has one',
    'Stop the other consumer, or set ConcurrentConsumers on the queue.',
  ],
  [RC.sendNotAllowed]: [
    'AMLEN_SEND_NOT_ALLOWED',
    'the queue does not allow sends',
    'Set AllowSend on the queue.',
  ],
  [RC.sharedWithOtherFilter]: [
    'AMLEN_SHARED_WITH_OTHER_FILTER',
    'the shared subscription is in use with another topic or selector',
    'Give all its members the same ones, or choose another group name.',
  ],
  [RC.badSelector]: [
    'AMLEN_BAD_SELECTOR',
    'the selector is not valid',
    "Write it in JMS's syntax, such as: colour = 'red'.",
  ],
  [RC.tooLarge]: [
    'AMLEN_TOO_LARGE',
    'the message is too large',
    'Raise MaxMessageSize on the endpoint, or send less.',
  ],
  [RC.systemTopic]: [
    'AMLEN_SYSTEM_TOPIC',
    'a topic that starts with "$" is reserved',
    'Choose another topic.',
  ],
  [RC.otherSharingMode]: [
    'AMLEN_OTHER_SHARING_MODE',
    'the subscription exists, but is shared differently',
    'Remove it in Amlen, or choose another name.',
  ],
};

/** The codes that need a change of configuration. Any other may be temporary. */
const CONFIG_CODES: ReadonlySet<number> = new Set([
  RC.clientIdMissing,
  RC.destinationNotValid,
  RC.destinationMissing,
  RC.clientIdOwnedByMqtt,
  RC.notAuthorised,
  RC.notAuthenticated,
  RC.sharedWithOtherFilter,
  RC.badSelector,
  RC.systemTopic,
  RC.otherSharingMode,
]);

function kindOf(code: number): FaultKind {
  // The broker closes the socket after this one.
  if (code === RC.notValidNow) return 'connection';
  return CONFIG_CODES.has(generalCode(code)) ? 'config' : 'busy';
}

/** A request that the broker answered with a return code other than 0. `what` completes "the broker refused". */
export class ReturnCodeFault extends Fault {
  constructor(
    what: string,
    readonly returnCode: number,
    kind = kindOf(returnCode),
  ) {
    const [code, name, cure = SEE_BROKER_LOG] = MEANINGS[generalCode(returnCode)] ?? [
      'AMLEN_UNKNOWN_CODE',
      'an error',
    ];
    super(kind, code, `the broker refused ${what}: ${name} (rc ${returnCode})`, cure);
  }
}

export function hasReturnCode(error: unknown, returnCode: number): error is ReturnCodeFault {
  return error instanceof ReturnCodeFault && error.returnCode === returnCode;
}

export function describeAddress({ kind, name }: Address): string {
  return `the ${kind} "${printable(name)}"`;
}

/** An unknown or forbidden destination is blamed on whatever chose it: the message or the configuration. */
export function sendRefused(destination: Address, code: number, chosenByMessage: boolean): Fault {
  const kind = kindOf(code);
  const blamesMessage = code === RC.tooLarge || (kind === 'config' && chosenByMessage);
  const what = `a message for ${describeAddress(destination)}`;
  return new ReturnCodeFault(what, code, blamesMessage ? 'message' : kind);
}

export function unreadable(error: unknown): Fault {
  const reason = `it cannot be read, for it holds ${textOf(error)}`;
  return new Fault('message', 'MESSAGE_UNREADABLE', reason, 'Correct its sender.');
}

export function invalidFrame(target: BrokerTarget, error: unknown, hasReplied: boolean): Fault {
  const reason = `${addressOf(target)} sent ${textOf(error)}`;
  if (!hasReplied)
    return new Fault(
      'connection',
      'NOT_NATIVE_PROTOCOL',
      `${reason}, which is not Amlen's native protocol`,
      CHECK_PORT,
    );
  const [code, cure] =
    error instanceof OversizedError
      ? [
          'FRAME_TOO_LARGE',
          'Take that message away with another client, and keep MaxMessageSize on the endpoints to 100 MiB.',
        ]
      : ['FRAME_MALFORMED', 'The bridge reconnects by itself; report this if it recurs.'];
  return new Fault('connection', code, reason, cure);
}

export function connectionLost(target: BrokerTarget, stage: Stage, error: Error | undefined): Fault {
  const connected = 'The bridge reconnects by itself; if this recurs, see the log of the broker.';
  return socketClosed(target, stage, error, { handshake: CHECK_PORT, connected });
}
