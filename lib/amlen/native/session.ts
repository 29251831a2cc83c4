import { Fault } from '../../delivery/fault';
import { pause } from '../../delivery/retry';
import type { BrokerTarget } from '../target';
import { flawOfString } from '../topic';
import { integerOf, MalformedError, maskPassword, RC } from './codec';
import { closedByUs, garbled, refused, unusableTls } from './faults';
import { Link } from './link';
import * as requests from './requests';

/** The broker needs a moment to free the client id of a connection that has just dropped. */
const LOGIN_TRIES = 3;
const LOGIN_PAUSE_MS = 100;

/** A connection that is logged in, and its one session. */
export interface Session {
  link: Link;
  id: number;
}

export interface SessionOptions {
  clientId: string;
  mode: Parameters<typeof requests.createSession>[0];
  signal: AbortSignal;
  /** False for a connection on which nothing is ever delivered. */
  started?: boolean;
}

function checkLogin({ user, password }: BrokerTarget, clientId: string): void {
  if (password && !user)
    throw new Fault('config', 'there is a password but no user', 'Give the user too; for a token, any name.');
  // The broker would report a reserved id as one in use, which passes.
  const flaw = clientId.startsWith('__') ? 'starts with "__"' : flawOfString(clientId);
  if (flaw) throw new Fault('config', `the client id ${flaw}`, 'Change the prefix or the name of the rule.');
}

function dial(target: BrokerTarget): Link {
  try {
    return new Link(target);
  } catch (error) {
    throw unusableTls(error);
  }
}

async function logIn(
  link: Link,
  { settings, user, password }: BrokerTarget,
  clientId: string,
): Promise<void> {
  const { fields } = await link.demand(requests.hello(settings.keepAlive), 'the connection');
  const time = fields[2];
  if (time?.type !== 'int64') throw new MalformedError('a greeting with no time');
  const maskedPassword = password && maskPassword(password, time.value);
  for (let tries = 1; ; tries++) {
    const { code } = await link.request(requests.connect({ clientId, user, maskedPassword }));
    if (code === RC.ok) return;
    if (code !== RC.clientIdInUse || tries === LOGIN_TRIES) throw refused(`the client "${clientId}"`, code);
    await pause(LOGIN_PAUSE_MS);
  }
}

/** Connects, and gives the session to `prepare`. Rejects with a Fault, leaving nothing open, if either fails or `signal` aborts. */
export async function openSession<Prepared>(
  target: BrokerTarget,
  { clientId, mode, signal, started = true }: SessionOptions,
  prepare: (session: Session) => Promise<Prepared>,
): Promise<Prepared> {
  checkLogin(target, clientId);
  if (signal.aborted) throw closedByUs();
  const link = dial(target);
  const abort = (): void => link.fail(closedByUs());
  signal.addEventListener('abort', abort);
  let loggedIn = false;
  try {
    await logIn(link, target, clientId);
    loggedIn = true;
    if (started) await link.demand(requests.start(), 'to start');
    const { fields } = await link.demand(requests.createSession(mode), 'a session');
    return await prepare({ link, id: integerOf(fields[1]) });
  } catch (error) {
    // An orderly end frees the client id before the next try.
    if (loggedIn) await link.close();
    else abort();
    throw error instanceof Fault ? error : garbled(target, error, true);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}
