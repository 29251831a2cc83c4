// The program of an MQ process: it runs its parent's calls, one at a time, on any number of connections.
// Its one argument is the driver's name; secrets come only by IPC.
import { loadSandboxDriver } from '../../../../../sandbox/driver/driver';
import { pack } from '../../codec/mqmd';
import type { RawMessage } from '../../session';
import { Channel } from '../channel';
import { liveAsLongAsParent } from '../child-setup';
import { loadIbmmqDriver } from '../drivers/ibmmq';
import type { Driver } from '../drivers/verbs';
import {
  resultFor,
  type Answer,
  type DriverName,
  type Holds,
  type Polls,
  type Request,
  type Response,
  type Result,
} from '../protocol';
import { Connection } from './connection';

const DRIVERS: Record<DriverName, () => Driver | Promise<Driver>> = {
  ibmmq: loadIbmmqDriver,
  sandbox: loadSandboxDriver,
};

/** A slower one is answered at once, so that several do not count against one deadline. */
const SLOW_POLL_MS = 5;

const connections = new Map<number, Connection>();
const channel = new Channel<Response, Request | Polls>(process, (request) =>
  Array.isArray(request) ? poll(request) : respond(perform(request)),
);
/** Not yet answered. */
const emptyPolls: { ms: number; holds: Holds }[] = [];
let newVerbs: Driver;

function answerEmptyPolls(): void {
  if (emptyPolls.length > 0) channel.send({ type: 'empty', polls: emptyPolls.splice(0) });
}

function respond(response: Response): void {
  answerEmptyPolls();
  channel.send(response);
}

const sendPart = (part: RawMessage[]): void => respond({ type: 'part', messages: pack(part) });

function poll(polls: Polls): void {
  for (const request of polls) {
    const answer = perform(request);
    const { ms, holds } = answer;
    const isEmpty = answer.type === 'value' && (answer.value as RawMessage[]).length === 0;
    if (isEmpty && ms < SLOW_POLL_MS) emptyPolls.push({ ms, holds });
    else respond(answer);
  }
  answerEmptyPolls();
}

function perform({ connection: id, name, args }: Request): Answer {
  const start = performance.now();
  const connection = connections.get(id) ?? new Connection(newVerbs(), sendPart);
  let result: Result;
  try {
    result = { type: 'value', value: connection.run(name, args) };
  } catch (error) {
    result = resultFor(error);
  }
  if (connection.isOpen) connections.set(id, connection);
  else connections.delete(id);
  return { ...result, ms: performance.now() - start, holds: connection.holds };
}

async function load(driver: DriverName): Promise<Result> {
  liveAsLongAsParent();
  newVerbs = await DRIVERS[driver]();
  // The binding makes several errors for each verb, in case it needs one. No stack ever leaves this process.
  Error.stackTraceLimit = 0;
  return { type: 'value', value: undefined };
}

void load(process.argv[2] as DriverName)
  .catch(resultFor)
  .then((result) => channel.send({ ...result, ms: 0, holds: 'nothing' }));
