// One child process that holds an MQ connection, as its parent sees it.
import { fork, type ChildProcess } from 'node:child_process';
import { Fault } from '../../../common/errors';
import { unpack } from '../codec/mqmd';
import { withClientLines } from '../reasons';
import { MqError, type RawMessage } from '../session';
import { Channel, CHANNEL_STDIO } from './channel';
import { childEnvironment } from './child-setup';
import { dataPathFault, installedDataPath, prepareClientFiles } from './client-files';
import { ClientLines } from './client-lines';
import type { ConnectOptions } from './drivers/verbs';
import type { DriverName, Operations, Request, Response } from './protocol';
import { Reaper } from './reaper';

/** Loading has its own limit, so that a slow machine does not look like a slow queue manager. */
const LOAD_LIMIT_MS = 60_000;
/** The client's messages for a folder that it could not make or write. */
const DATA_PATH_MESSAGE = /^AMQ(6300|6235)/;
const RECONNECTS = 'The bridge connects again by itself.';
export const SLOW_TLS =
  'TLS also waits for any OCSP responder that a certificate names. Let this host reach it, or see OCSPCheckExtensions in mqclient.ini.';
const reaper = new Reaper();

export interface ProcessSetup {
  driver: DriverName;
  /** To hide in what the client prints. */
  secrets: readonly string[];
  /** Seconds that the client may wait for one host to accept. */
  connectTimeout?: number;
}

export async function startProcess(
  setup: ProcessSetup,
  signal: AbortSignal,
  onEnding?: (cause: Fault) => void,
): Promise<MqProcess> {
  const child = new MqProcess(setup, onEnding);
  await endingOnFailure(child, signal, child.loaded);
  return child;
}

/** Waits for a step of opening. If that fails or is cancelled, the process has ended before this rejects. */
export async function endingOnFailure<Result>(
  child: MqProcess,
  signal: AbortSignal,
  step: Promise<Result>,
): Promise<Result> {
  const cancel = (): void => void child.end();
  if (signal.aborted) cancel();
  signal.addEventListener('abort', cancel);
  try {
    const result = await step;
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await child.end();
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener('abort', cancel);
  }
}

/** MQ did not answer a request in time. */
export class Overdue extends Fault {}

export type OnPart = (part: RawMessage[]) => void;

interface Pending {
  /** Absent for the child's first response, which reports that it has loaded. */
  request?: Request;
  limitMs: number;
  onPart?: OnPart;
  /** The calls behind this one are sent only once it resolves. */
  resume?: Promise<void>;
  resolve(value: unknown): void;
  reject(error: Error): void;
}

/** One MQ process: one request at a time, each under a deadline. */
export class MqProcess {
  /** Rejects if the driver does not load. */
  readonly loaded: Promise<unknown>;
  /** Resolves, with the cause, once the process is gone. */
  readonly ended: Promise<Fault>;

  readonly #child: ChildProcess;
  readonly #channel: Channel<Request, Response>;
  readonly #lines: ClientLines;
  /** The first is in flight. */
  readonly #pending: Pending[] = [];
  #deadline: NodeJS.Timeout | undefined;
  #cause: Fault | undefined;
  #isPaused = false;
  readonly #onEnding: (cause: Fault) => void;

  /** `onEnding` is called once, as soon as the process dies or is killed. */
  constructor(
    { driver, secrets, connectTimeout }: ProcessSetup,
    onEnding: (cause: Fault) => void = () => undefined,
  ) {
    this.#onEnding = onEnding;
    const files = driver === 'ibmmq' ? prepareClientFiles(process.env, connectTimeout) : undefined;
    this.#lines = new ClientLines(files ? [files.dataPath, installedDataPath(process.env)] : [], secrets);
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
        setImmediate(() => resolve(this.#cause ?? this.kill(died(how, this.clientLines()))));
      });
      this.#child.on('error', (error) => {
        const cause = this.kill(
          failed(error.message, `${RECONNECTS} Check the limits on memory, processes and open files.`),
        );
        // A process that never started has no exit.
        if (this.#child.pid === undefined) resolve(cause);
      });
    });
    this.#channel = new Channel(this.#child, (response) => this.#receive(response));
    this.loaded = this.#enqueue(undefined, LOAD_LIMIT_MS);
  }

  call<Name extends keyof Operations>(
    request: Request<Name>,
    limitMs: number,
    onPart?: OnPart,
  ): Promise<ReturnType<Operations[Name]>> {
    return this.#enqueue(request, limitMs, onPart) as Promise<ReturnType<Operations[Name]>>;
  }

  /** As `call`, but later calls wait for `resume`, which must not reject. */
  async callAndPause(request: Request, limitMs: number, resume: Promise<void>): Promise<void> {
    await this.#enqueue(request, limitMs, undefined, resume);
  }

  clientLines(): string[] {
    return this.#lines.of(this.#child.pid);
  }

  /** Only a kill interrupts a call to MQ. Pending calls reject with the first cause, which is returned. */
  kill(cause: Fault): Fault {
    if (this.#cause) return this.#cause;
    this.#cause = cause;
    clearTimeout(this.#deadline);
    if (this.#child.pid !== undefined) this.#child.kill('SIGKILL');
    for (const call of this.#pending.splice(0)) call.reject(cause);
    this.#onEnding(cause);
    return cause;
  }

  /** Kills the process and waits until it is gone. */
  async end(): Promise<void> {
    this.kill(closedFault());
    await this.ended;
  }

  #enqueue(
    request: Request | undefined,
    limitMs: number,
    onPart?: OnPart,
    resume?: Promise<void>,
  ): Promise<unknown> {
    if (this.#cause) return Promise.reject(this.#cause);
    return new Promise((resolve, reject) => {
      if (this.#pending.push({ request, limitMs, onPart, resume, resolve, reject }) === 1) this.#sendNext();
    });
  }

  #sendNext(): void {
    const [call] = this.#pending;
    if (!call || this.#isPaused) return;
    this.#startDeadline(call);
    if (!call.request) return;
    try {
      this.#channel.send(call.request);
    } catch (error) {
      // The arguments could not be serialised, so the child has seen nothing.
      this.#finish()?.reject(error as Error);
    }
  }

  #receive(response: Response): void {
    switch (response.type) {
      case 'value':
        return this.#finish()?.resolve(response.value);
      case 'part':
        return this.#receivePart(unpack(response.messages));
      case 'mq-error':
        return this.#finish()?.reject(new MqError(response.verb, response.mqcc, response.mqrc));
      case 'fault':
        return this.#finish()?.reject(Fault.from(response.kind, response));
      case 'broken':
        this.kill(failed(response.message, `${RECONNECTS} Report this if it recurs.`));
    }
  }

  /** Each part restarts the deadline. Otherwise a slow batch's first parts would be repeated at every try. */
  #receivePart(part: RawMessage[]): void {
    const [call] = this.#pending;
    if (!call) return;
    this.#startDeadline(call);
    call.onPart?.(part);
  }

  #startDeadline(call: Pending): void {
    clearTimeout(this.#deadline);
    const deadline = setTimeout(() => {
      // If this process's event loop was blocked, the response may already be here: let it be read first.
      setImmediate(() => {
        if (this.#pending[0] === call && this.#deadline === deadline) this.kill(overdue(call));
      });
    }, call.limitMs);
    this.#deadline = deadline;
  }

  #finish(): Pending | undefined {
    clearTimeout(this.#deadline);
    const call = this.#pending.shift();
    this.#isPaused = call?.resume !== undefined;
    void call?.resume?.then(() => {
      this.#isPaused = false;
      this.#sendNext();
    });
    this.#sendNext();
    return call;
  }
}

export function closedFault(): Fault {
  return new Fault('connection', 'MQ_CONNECTION_CLOSED', 'the MQ connection is closed', 'Open a new one.');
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

export function overdue({ request, limitMs }: Pick<Pending, 'request' | 'limitMs'>): Fault {
  const seconds = Math.round(limitMs / 1000);
  if (!request)
    return failed(`it did not start within ${seconds} s`, `${RECONNECTS} Check the machine's load.`);
  const cure = `${RECONNECTS} Check the queue manager and the network, or raise the connection's call timeout.`;
  const hasTls = request.name === 'connect' && (request.args[0] as ConnectOptions).keyRepository !== '';
  const reason = `MQ did not answer "${request.name}" within ${seconds} s`;
  return new Overdue('connection', 'MQ_CALL_TIMEOUT', reason, hasTls ? `${cure} ${SLOW_TLS}` : cure);
}
