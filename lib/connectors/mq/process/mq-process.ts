// One child process that holds MQ connections, as its parent sees it.
import { fork, type ChildProcess } from 'node:child_process';
import { Fault } from '../../../common/errors';
import { unpack } from '../codec/mqmd';
import { withClientLines } from '../reasons';
import type { RawMessage } from '../session';
import { Channel, CHANNEL_STDIO } from './channel';
import { childEnvironment } from './child-setup';
import { dataPathFault, installedDataPath, prepareClientFiles } from './client-files';
import { ClientLines } from './client-lines';
import type { ConnectOptions } from './drivers/verbs';
import type { Answer, DriverName, Polls, Request, Response } from './protocol';
import { Reaper } from './reaper';

/** Loading has its own limit, so that a slow machine does not look like a slow queue manager. */
const LOAD_LIMIT_MS = 60_000;
/** The client's messages for a folder that it could not make or write. */
const DATA_PATH_MESSAGE = /^AMQ(6300|6235)/;
const RECONNECTS = 'The bridge connects again by itself.';
export const SLOW_TLS =
  'TLS also waits for any OCSP responder that a certificate names. Let this host reach it, or see OCSPCheckExtensions in mqclient.ini.';
/** The longest that a resting connection waits to look for a message, or a new one for its turn. */
export const POLL_MS = 75;
const reaper = new Reaper();

export interface ProcessSetup {
  driver: DriverName;
  /** The deadline of a call. */
  limitMs: number;
  /** Seconds that the client may wait for one host to accept. */
  connectTimeout?: number;
}

/** MQ did not answer a request in time. */
export class Overdue extends Fault {}

export type OnPart = (part: RawMessage[]) => void;

/** An answer that leaves the process usable. */
type Usable = Exclude<Answer, { type: 'broken' }>;

/** A connection in a process. */
export interface Caller {
  /** Called as soon as the process dies or is killed, with the number of the connection whose call was running. */
  onProcessEnding(cause: Fault, running: number | undefined): void;
}

interface Pending {
  /** Absent for the child's first response, which reports that it has loaded. */
  request?: Request;
  limitMs: number;
  onPart?: OnPart;
  isPoll?: boolean;
  resolve(answer: Usable): void;
}

/** One MQ process. It runs one request at a time, each under a deadline, and lives while it has a connection. */
export class MqProcess {
  /** Like a call, it stays pending if the process ends. Its callers are told of that. */
  readonly loaded: Promise<Usable>;
  /** Resolves once the process is gone. */
  readonly ended: Promise<void>;

  readonly #child: ChildProcess;
  readonly #channel: Channel<Request | Polls, Response>;
  readonly #lines: ClientLines;
  readonly #limitMs: number;
  readonly #callers = new Set<Caller>();
  /** The first is running. The others wait in the pipe, so that the process need not wait for them. */
  readonly #pending: Pending[] = [];
  /** Not yet sent. */
  readonly #polls: (Pending & { request: Request })[] = [];
  #deadline: NodeJS.Timeout | undefined;
  #lastConnection = 0;
  #isEnding = false;

  constructor({ driver, limitMs, connectTimeout }: ProcessSetup) {
    this.#limitMs = limitMs;
    const files = driver === 'ibmmq' ? prepareClientFiles(process.env, connectTimeout) : undefined;
    this.#lines = new ClientLines(files ? [files.dataPath, installedDataPath(process.env)] : []);
    const output = files ? 'pipe' : 'ignore';
    this.#child = fork(require.resolve('./child/main'), [driver], {
      // A small heap halves the memory of a busy child, and is collected sooner without waking helper threads.
      execArgv: ['--max-semi-space-size=2', '--single-threaded-gc', '--expose-gc'],
      env: { ...childEnvironment(process.env), ...files?.variables },
      stdio: ['ignore', output, output, ...CHANNEL_STDIO],
    });
    this.#lines.listen(this.#child.stdout);
    this.#lines.listen(this.#child.stderr);
    reaper.watch(this.#child);
    this.ended = new Promise((resolve) => {
      this.#child.on('exit', (code, signal) => {
        const how = signal ?? `exit code ${String(code)}`;
        // Its last output can be read after its exit, in the same turn of the event loop.
        setImmediate(() => {
          if (!this.#isEnding) this.#kill(died(how, this.clientLines()));
          resolve();
        });
      });
      this.#child.on('error', (error) => {
        this.#kill(
          failed(error.message, `${RECONNECTS} Check the limits on memory, processes and open files.`),
        );
        // A process that never started has no exit.
        if (this.#child.pid === undefined) resolve();
      });
    });
    this.#channel = new Channel(this.#child, (response) => this.#receive(response));
    this.loaded = new Promise((resolve) => this.#await({ limitMs: LOAD_LIMIT_MS, resolve }));
  }

  get size(): number {
    return this.#callers.size;
  }

  get isEnding(): boolean {
    return this.#isEnding;
  }

  /** Returns the new connection's number. */
  add(caller: Caller): number {
    this.#callers.add(caller);
    return ++this.#lastConnection;
  }

  has(caller: Caller): boolean {
    return this.#callers.has(caller);
  }

  /** Disconnects it, if it is still connected once its call has run. */
  remove(caller: Caller, connection: number): void {
    this.#callers.delete(caller);
    if (this.#callers.size === 0) this.#kill(failed('it is no longer used', ''));
    else void this.call({ connection, name: 'disconnect', args: [] }, this.#limitMs);
  }

  /** Rejects, having sent nothing, if the arguments cannot be serialised. */
  call(request: Request, limitMs: number, onPart?: OnPart): Promise<Usable> {
    return new Promise((resolve) => {
      this.#channel.send(request);
      this.#await({ request, limitMs, onPart, resolve });
    });
  }

  /** As `call`, but the get waits for up to `POLL_MS`, and is then sent with the others that have. */
  poll(request: Request, limitMs: number, onPart?: OnPart): Promise<Usable> {
    return new Promise((resolve) => {
      if (this.#polls.push({ request, limitMs, onPart, isPoll: true, resolve }) === 1)
        setTimeout(() => this.#sendPolls(), POLL_MS);
    });
  }

  /** Keeps these out of `clientLines`. */
  hide(secrets: readonly string[]): void {
    this.#lines.hide(secrets);
  }

  clientLines(): string[] {
    return this.#lines.of(this.#child.pid);
  }

  /** Only a kill interrupts a call to MQ. */
  #kill(cause: Fault): void {
    if (this.#isEnding) return;
    this.#isEnding = true;
    clearTimeout(this.#deadline);
    if (this.#child.pid !== undefined) this.#child.kill('SIGKILL');
    const [first] = this.#pending.splice(0);
    // Polls are answered together, so any of them may have been running.
    const running = first?.isPoll ? undefined : first?.request?.connection;
    for (const caller of [...this.#callers]) caller.onProcessEnding(cause, running);
  }

  #await(call: Pending): void {
    if (this.#pending.push(call) === 1) this.#startDeadline();
  }

  #sendPolls(): void {
    if (this.#isEnding) return;
    this.#channel.send(this.#polls.map(({ request }) => request));
    for (const poll of this.#polls.splice(0)) this.#await(poll);
  }

  #receive(response: Response): void {
    switch (response.type) {
      case 'broken':
        return this.#kill(failed(response.message, `${RECONNECTS} Report this if it recurs.`));
      case 'part':
        this.#pending[0]?.onPart?.(unpack(response.messages));
        break;
      case 'empty':
        for (const { ms, holds } of response.polls)
          this.#pending.shift()?.resolve({ type: 'value', value: [], ms, holds });
        break;
      default:
        this.#pending.shift()?.resolve(response);
    }
    // A part restarts it too. Otherwise a slow batch's first parts would be repeated at every try.
    this.#startDeadline();
  }

  #startDeadline(): void {
    clearTimeout(this.#deadline);
    const [call] = this.#pending;
    if (!call) return;
    const deadline = setTimeout(() => {
      // If this process's event loop was blocked, the response may already be here: let it be read first.
      setImmediate(() => {
        if (this.#pending[0] === call && this.#deadline === deadline) this.#kill(overdue(call));
      });
    }, call.limitMs);
    this.#deadline = deadline;
  }
}

function failed(why: string, cure: string): Fault {
  return new Fault('connection', 'MQ_PROCESS_FAILED', `the MQ process failed (${why})`, cure);
}

function died(how: string, lines: readonly string[]): Fault {
  const cure = `${RECONNECTS} If it recurs, check free memory and the MQ client's AMQERR01.LOG.`;
  const reason = `the MQ process ended (${how})`;
  const cause = dataFaultIn(lines) ?? {
    code: 'MQ_PROCESS_ENDED',
    reason,
    cure: withClientLines(cure, lines),
  };
  return Fault.from('connection', cause);
}

/** The client reports this as a broken connection, or crashes. */
export function dataFaultIn(lines: readonly string[]): Fault | undefined {
  if (!lines.some((line) => DATA_PATH_MESSAGE.test(line))) return undefined;
  const { kind, code, reason, cure } = dataPathFault("IBM's client cannot write its data folder");
  return new Fault(kind, code, reason, withClientLines(cure, lines));
}

export function overdue({
  request,
  limitMs,
}: {
  request?: Pick<Request, 'name' | 'args'>;
  limitMs: number;
}): Fault {
  const seconds = Math.round(limitMs / 1000);
  if (!request)
    return failed(`it did not start within ${seconds} s`, `${RECONNECTS} Check the machine's load.`);
  const cure = `${RECONNECTS} Check the queue manager and the network, or raise the connection's call timeout.`;
  const hasTls = request.name === 'connect' && (request.args[0] as ConnectOptions).keyRepository !== '';
  const reason = `MQ did not answer "${request.name}" within ${seconds} s`;
  return new Overdue('connection', 'MQ_CALL_TIMEOUT', reason, hasTls ? `${cure} ${SLOW_TLS}` : cure);
}
