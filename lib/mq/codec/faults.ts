import { Fault } from '../../delivery/fault';

/** The message's bytes are not what its labels say, or pass a stated limit. */
export function damaged(reason: string): Fault {
  return new Fault('message', reason, 'Correct the application that put this message.');
}

/** The message holds something that MQ's formats cannot carry. */
export function unwritable(reason: string): Fault {
  return new Fault('message', reason, 'Correct the message in the flow or at its sender.');
}

const EXCERPT_LENGTH = 40;

/** A name from a message, quoted and short enough for a status. */
export function excerpt(name: string): string {
  return JSON.stringify(name.length > EXCERPT_LENGTH ? `${name.slice(0, EXCERPT_LENGTH)}…` : name);
}
