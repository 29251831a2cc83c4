import { Fault } from '../../common/errors';
import { pause } from '../../engine/retry';
import { closedByBridge } from '../broker/faults';
import { checkLogin, type BrokerTarget } from '../broker/target';
import { flawOfString } from '../broker/topic';
import { activeHostOf } from './active-host';
import { integerOf, MalformedError, maskPassword, RC } from './codec';
import { Connection } from './connection';
import { invalidFrame, ReturnCodeFault } from './faults';
import * as requests from './requests';

/** The broker needs a moment to free the client id of a connection that has just dropped. */
const LOGIN_TRIES = 3;
const LOGIN_PAUSE_MS = 100;

/** A connection that is logged in, and its one session. */
export interface Session {
  connection: Connection;
  id: number;
}

export interface SessionOptions {
  clientId: string;
  mode: Parameters<typeof requests.createSession>[0];
  signal: AbortSignal;
  /** False for a connection on which nothing is ever delivered. */
  started?: boolean;
}

async function logIn(
  connection: Connection,
  { settings, user, password }: BrokerTarget,
  clientId: string,
): Promise<void> {
  const { fields } = await connection.requestOrThrow(requests.hello(settings.keepAlive), 'the connection');
  const time = fields[2];
  if (time?.type !== 'int64') throw new MalformedError('a greeting with no time');
  const maskedPassword = password && maskPassword(password, time.value);
  for (let tries = 1; ; tries++) {
    const { code } = await connection.request(requests.connect({ clientId, user, maskedPassword }));
    if (code === RC.ok) return;
    if (code !== RC.clientIdInUse || tries === LOGIN_TRIES)
      throw new ReturnCodeFault(`the client "${clientId}"`, code);
    await pause(LOGIN_PAUSE_MS);
  }
}

/** Connects, and gives the session to `prepare`. Rejects with a Fault, leaving nothing open, if either fails or `signal` aborts. */
export async function openSession<Prepared>(
  target: BrokerTarget,
  { clientId, mode, signal, started = true }: SessionOptions,
  prepare: (session: Session) => Promise<Prepared>,
): Promise<Prepared> {
  // The broker would report a reserved id as being in use, which looks temporary.
  checkLogin(target, clientId.startsWith('__') ? 'starts with "__"' : flawOfString(clientId));
  const host = await activeHostOf(target, signal);
  if (signal.aborted) throw closedByBridge();
  const connection = new Connection(host);
  const abort = (): void => connection.fail(closedByBridge());
  signal.addEventListener('abort', abort);
  let loggedIn = false;
  try {
    await logIn(connection, target, clientId);
    loggedIn = true;
    if (started) await connection.requestOrThrow(requests.start(), 'to start');
    const { fields } = await connection.requestOrThrow(requests.createSession(mode), 'a session');
    return await prepare({ connection, id: integerOf(fields[1]) });
  } catch (error) {
    // A clean disconnect frees the client id before the next try.
    if (loggedIn) await connection.close();
    else abort();
    throw error instanceof Fault ? error : invalidFrame(host, error, true);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}
