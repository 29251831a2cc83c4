import { Fault, SetAside } from '../../common/errors';
import { InUse } from '../../engine/source';
import { printable } from '../broker/topic';
import { isTlsError } from '../broker/faults';
import { faultOfPut, mqrcOf } from '../mq/reasons';
import { MQC } from '../mq/constants';

/** As a server states it. */
export interface AmqpError {
  condition?: string;
  description?: string;
}

export const NOT_FOUND = 'amqp:not-found';
export const UNAUTHORIZED = 'amqp:unauthorized-access';

const MAX_DESCRIPTION = 300;
const SEE_LOG =
  "The bridge tries again by itself; if this lasts, see the log of the queue manager's AMQP service.";

function said({ condition = 'no reason given', description }: AmqpError): string {
  const words = description ? `${condition}: ${description}` : condition;
  return printable(words, MAX_DESCRIPTION);
}

/** Why a server refused a link to `object`, or a message for it. An error that is not known condemns no message. */
export function refusal(error: AmqpError | undefined, object: string, chosenByMessage: boolean): Fault {
  const { condition, description = '' } = error ?? {};
  const reason = `${object} was refused (${said(error ?? {})})`;
  // MQ names its own reason code in the description, which can also quote the object.
  const [code = ''] = /\bMQRC_[A-Z_]+/.exec(object.includes('MQRC_') ? '' : description) ?? [];
  const mqrc = mqrcOf(new Fault('busy', code, '', ''));
  if (mqrc !== undefined) {
    const fault = faultOfPut({ verb: 'AMQP', mqcc: MQC.MQCC_FAILED, mqrc }, object, chosenByMessage);
    return mqrc === MQC.MQRC_SUBSCRIPTION_IN_USE ? new InUse(fault) : fault;
  }
  const ofName = chosenByMessage ? 'message' : 'config';
  switch (condition) {
    case NOT_FOUND:
      return new Fault(ofName, 'AMQP_NOT_FOUND', reason, 'Define it on the server, or correct the name.');
    case UNAUTHORIZED:
      return new Fault(ofName, 'AMQP_NOT_AUTHORIZED', reason, 'Grant the user this right.');
    case 'amqp:resource-locked':
      return new InUse(new Fault('busy', 'AMQP_IN_USE', reason, 'Stop the other client that reads it.'));
    case 'amqp:resource-limit-exceeded':
      return new Fault('busy', 'AMQP_FULL', reason, 'Make room in it. The bridge tries again by itself.');
    case 'amqp:link:message-size-exceeded':
      return tooLarge(reason);
    case 'amqp:decode-error':
      return new SetAside('AMQP_MESSAGE_REFUSED', reason, "Check the message's properties and body.");
    default:
      return new Fault('busy', 'AMQP_REFUSED', reason, SEE_LOG);
  }
}

export const tooLarge = (reason: string): Fault =>
  new Fault('message', 'AMQP_MESSAGE_TOO_LARGE', reason, "Raise the channel's MAXMSGL.");

export function noCredit(object: string): Fault {
  const cure = 'Make room in it. The bridge tries again by itself.';
  return new Fault('busy', 'AMQP_NO_CREDIT', `${object} takes no messages at present`, cure);
}

export function notAQueue(object: string): Fault {
  const reason = `the server does not confirm that it takes ${object} for a queue, and not for a topic`;
  const cure = 'Use IBM MQ 9.2.1 or later, or the ibmmq driver.';
  return new Fault('config', 'AMQP_QUEUES_UNSUPPORTED', reason, cure);
}

export function closedByServer(host: string, error: AmqpError | undefined): Fault {
  const reason = `${host} closed the AMQP connection${error ? ` (${said(error)})` : ''}`;
  if (error?.condition !== 'amqp:link:stolen') return new Fault('connection', 'AMQP_CLOSED', reason, SEE_LOG);
  const cure = 'Give each Node-RED that uses this queue manager a Prefix of its own.';
  return new Fault('connection', 'AMQP_TAKEN_OVER', reason, cure);
}

export function timedOut(host: string, seconds: number): Fault {
  const cure = 'Check the network, and that this port is an AMQP channel. Or raise the call timeout.';
  return new Fault('connection', 'AMQP_TIMEOUT', `${host} did not answer for ${seconds} s`, cure);
}

export function brokeProtocol(host: string): Fault {
  const cure =
    "Check that this port is an AMQP channel's, and not an MQ listener's, and whether it needs TLS.";
  return new Fault('connection', 'AMQP_PROTOCOL_ERROR', `${host} sent what is not AMQP 1.0`, cure);
}

/** The socket ended before the connection was open. `nodeCode` is Node.js's error code. */
export function unreachable(host: string, nodeCode: string, usesTls: boolean): Fault {
  if (usesTls && isTlsError(nodeCode)) {
    const cure =
      "Check that the channel has an SSLCIPH, that the TLS configuration has the CA and the name of the server's certificate, and that the server trusts the client's.";
    return new Fault('config', 'AMQP_TLS_FAILED', `TLS with ${host} failed (${nodeCode})`, cure);
  }
  const cure = `Check the host and port, that the AMQP channel is started, and that it has ${usesTls ? 'an' : 'no'} SSLCIPH.`;
  return new Fault('connection', 'AMQP_UNREACHABLE', `cannot reach ${host} (${nodeCode})`, cure);
}
