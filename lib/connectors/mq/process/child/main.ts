// The program of an MQ process: it runs its parent's calls, one at a time, on any number of connections.
// Its one argument is the driver's name; secrets come only by IPC.
import { loadSandboxDriver } from '../../../../../sandbox/driver/driver';
import { pack } from '../../codec/mqmd';
import type { RawMessage } from '../../session';
import { Channel } from '../channel';
import { liveAsLongAsParent } from '../child-setup';
import { loadIbmmqDriver } from '../drivers/ibmmq';
import type { Driver } from '../drivers/verbs';
import { resultFor, type DriverName, type Request, type Response, type Result } from '../protocol';
import { Connection } from './connection';

const DRIVERS: Record<DriverName, () => Driver | Promise<Driver>> = {
  ibmmq: loadIbmmqDriver,
  sandbox: loadSandboxDriver,
};

const connections = new Map<number, Connection>();
const channel = new Channel<Response, Request>(process, (request) => channel.send(perform(request)));
let newVerbs: Driver;

const sendPart = (part: RawMessage[]): void => channel.send({ type: 'part', messages: pack(part) });

function perform({ connection: id, name, args }: Request): Response {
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
