// What goes wrong with a socket, in the same words for both protocols.
import { textOf, type FaultKind } from '../delivery/fault';
import { addressOf } from './socket';
import type { BrokerTarget } from './target';

/** The makings of a Fault, as each protocol has its own class of them. */
type Failure = readonly [kind: FaultKind, reason: string, cure: string];

/** How far a connection has come. */
export type Stage = 'dialling' | 'greeting' | 'connected';

export const CLOSED_BY_US: Failure = [
  'connection',
  'the bridge closed the connection',
  'Nothing needs to be done.',
];

export const CHECK_TLS_FILES =
  'Check that the certificate and key are PEM and belong together, and the passphrase.';

export function tlsFailure(error: unknown): Failure {
  return ['config', `the TLS configuration cannot be used (${textOf(error)})`, CHECK_TLS_FILES];
}

export function silence(target: BrokerTarget, seconds: number): Failure {
  const cure = 'Check that the broker is running and can be reached, or raise the keep-alive.';
  return ['connection', `${addressOf(target)} did not answer for ${seconds} s`, cure];
}

/** Why the socket closed. Once the broker has been reached, the cure depends on the protocol. */
export function closure(
  target: BrokerTarget,
  stage: Stage,
  error: NodeJS.ErrnoException | undefined,
  cures: { greeting: string; connected: string },
): Failure {
  const address = addressOf(target);
  const code = error?.code ?? 'closed';
  if (stage === 'connected') return ['connection', `${address} closed the connection`, cures.connected];
  const cureOfTls = target.tls && tlsCure(code);
  if (cureOfTls) return ['config', `TLS with ${address} failed (${code})`, cureOfTls];
  if (stage === 'greeting')
    return ['connection', `${address} closed the connection before answering`, cures.greeting];
  const cure = `Check the host and port, and that the broker is running${target.tls ? ' and speaks TLS there' : ''}.`;
  return ['connection', `cannot reach ${address} (${code})`, cure];
}

/** The cure for an error of TLS, or undefined for an error of the network. */
function tlsCure(code: string): string | undefined {
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return 'Use a host name that is in the certificate of the broker, or set the server name in the TLS configuration.';
  if (/^ERR_SSL_.*ALERT_.*(CERTIFICATE|UNKNOWN_CA)/.test(code))
    return 'Give the TLS configuration a client certificate and key that the broker trusts.';
  if (/CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/.test(code))
    return 'Give the TLS configuration the CA that signed the certificate of the broker, and check its dates.';
  if (/^ERR_(SSL|TLS)_|^EPROTO$/.test(code))
    return 'Check that this port speaks TLS, and whether it needs a client certificate.';
  return undefined;
}
