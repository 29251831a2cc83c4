import { fork } from 'node:child_process';
import { Fault } from '../lib/common/errors';
import { childEnvironment } from '../lib/connectors/mq/process/child-setup';
import type { Request, Response } from './process-main';
import type { Contents, SandboxPorts } from './sandbox';

export interface SandboxProcess extends SandboxPorts {
  /** As `Sandbox.declare`. One call at a time. */
  declare(contents: Contents): Promise<string[][]>;
  /** Its messages go with it. Repeatable. */
  stop(): Promise<void>;
  /** Resolves when the process ends, for whatever reason. */
  exited: Promise<void>;
}

const ANSWER_LIMIT_MS = 60_000;

/** Runs the sandbox in a process that ends with this one. Rejects with a `config` Fault if a port is taken. */
export async function startSandboxProcess(first: Request): Promise<SandboxProcess> {
  const child = fork(require.resolve('./process-main'), {
    execArgv: [],
    env: childEnvironment(process.env),
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const exited = new Promise<void>((resolve) => {
    child.on('exit', () => resolve()).on('error', () => resolve());
  });
  function stop(): Promise<void> {
    if (child.pid !== undefined) child.kill('SIGKILL');
    return exited;
  }

  async function ask(request: Request): Promise<Response & { ready: true }> {
    const limit = setTimeout(() => void stop(), ANSWER_LIMIT_MS);
    const answered = new Promise<Response>((resolve) => child.once('message', resolve));
    // If sending fails, the process has ended.
    if (child.connected) child.send(request, () => undefined);
    const response = await Promise.race([answered, exited]);
    clearTimeout(limit);
    if (response?.ready) return response;
    if (response) throw Fault.from(response.kind, response);
    const cure = 'Run "amlen-mq sandbox" in a terminal to see why.';
    throw new Fault('connection', 'SANDBOX_ENDED', 'the sandbox ended before it was ready', cure);
  }

  try {
    const { amlenPort, mqPort, amqpPort } = await ask(first);
    const declare = async (contents: Contents): Promise<string[][]> =>
      (await ask({ ...contents, amlenPort, mqPort })).notes;
    return { amlenPort, mqPort, amqpPort, declare, stop, exited };
  } catch (error) {
    await stop();
    throw error;
  }
}
