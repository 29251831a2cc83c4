// The faults of a connection that do not depend on its protocol.
import { Fault, textOf } from '../../common/errors';
import { addressOf, type BrokerTarget } from './target';

export const SEE_BROKER_LOG = 'The bridge tries again by itself; if this lasts, see the log of the broker.';
export const CHECK_TLS_FILES =
  'Check that the certificate and key are PEM and belong together, and the passphrase.';

/** By Node.js's error code. The first match counts. */
const TLS_ERRORS: readonly [nodeCodes: RegExp, code: string, cure: string][] = [
  [
    /^ERR_TLS_CERT_ALTNAME_INVALID$/,
    'TLS_HOST_MISMATCH',
    'Use a host name that is in the certificate of the broker, or set the server name in the TLS configuration.',
  ],
  [
    /^ERR_SSL_.*ALERT_.*(CERTIFICATE|UNKNOWN_CA)/,
    'TLS_CLIENT_NOT_TRUSTED',
    'Give the TLS configuration a client certificate and key that the broker trusts.',
  ],
  [
    /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/,
    'TLS_SERVER_NOT_TRUSTED',
    'Give the TLS configuration the CA that signed the certificate of the broker, and check its dates.',
  ],
  [
    /^ERR_(SSL|TLS)_|^EPROTO$/,
    'TLS_HANDSHAKE_FAILED',
    'Check that this port speaks TLS, and whether it needs a client certificate.',
  ],
];

export function isTlsError(nodeCode: string): boolean {
  return TLS_ERRORS.some(([nodeCodes]) => nodeCodes.test(nodeCode));
}

export function closedByBridge(): Fault {
  const reason = 'the bridge closed the connection';
  return new Fault('connection', 'CLOSED_BY_BRIDGE', reason, 'Nothing needs to be done.');
}

export function unusableTls(error: unknown): Fault {
  const reason = `the TLS configuration cannot be used (${textOf(error)})`;
  return new Fault('config', 'TLS_CONFIG_INVALID', reason, CHECK_TLS_FILES);
}

export class TimeoutFault extends Fault {
  constructor(
    reason: string,
    cure: string,
    /** Something accepted the connection. */
    readonly wasEstablished: boolean,
  ) {
    super('connection', 'BROKER_TIMEOUT', reason, cure);
  }
}

export function timedOut(target: BrokerTarget, seconds: number, wasEstablished: boolean): Fault {
  const reason = `${addressOf(target)} did not answer for ${seconds} s`;
  const cure = 'Check that the broker is running and can be reached, or raise the keep-alive.';
  return new TimeoutFault(reason, cure, wasEstablished);
}

/** `handshake` lasts from when the socket is established until the broker's first reply. */
export type Stage = 'connecting' | 'handshake' | 'connected';

/** Once the broker has been reached, the cure depends on the protocol. */
export function socketClosed(
  target: BrokerTarget,
  stage: Stage,
  error: NodeJS.ErrnoException | undefined,
  cures: { handshake: string; connected: string },
): Fault {
  if (error instanceof Fault) return error;
  const address = addressOf(target);
  const closed = `${address} closed the connection`;
  if (stage === 'connected') return new Fault('connection', 'CLOSED_BY_BROKER', closed, cures.connected);
  const nodeCode = error?.code ?? 'closed';
  const ofTls = target.tls && TLS_ERRORS.find(([nodeCodes]) => nodeCodes.test(nodeCode));
  if (ofTls) return new Fault('config', ofTls[1], `TLS with ${address} failed (${nodeCode})`, ofTls[2]);
  if (stage === 'handshake')
    return new Fault('connection', 'CLOSED_IN_HANDSHAKE', `${closed} before answering`, cures.handshake);
  const cure = `Check the host and port, and that the broker is running${target.tls ? ' and speaks TLS there' : ''}.`;
  return new Fault('connection', 'BROKER_UNREACHABLE', `cannot reach ${address} (${nodeCode})`, cure);
}
