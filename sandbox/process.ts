import { fork } from 'node:child_process';
import { Fault } from '../lib/delivery/fault';
import { childEnvironment } from '../lib/mq/process/environment';
import type { ProcessOptions, StartReport } from './process-main';
import type { SandboxPorts } from './sandbox';

export interface SandboxProcess extends SandboxPorts {
  /** Its messages go with it. Repeatable. */
  stop(): Promise<void>;
  /** Resolves when the process ends, for whatever reason. */
  exited: Promise<void>;
}

const START_LIMIT_MS = 60_000;

/** Runs the sandbox in a process that ends with this one. Rejects with a `config` Fault if a port is taken. */
export async function startSandboxProcess({
  amlenPort,
  mqPort,
  amlenQueues,
}: ProcessOptions): Promise<SandboxProcess> {
  const child = fork(
    require.resolve('./process-main'),
    [JSON.stringify({ amlenPort, mqPort, amlenQueues })],
    {
      execArgv: [],
      env: childEnvironment(process.env),
      // Standard input is the lifeline.
      stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
    },
  );
  const exited = new Promise<void>((resolve) => {
    child.on('exit', () => resolve()).on('error', () => resolve());
  });
  function stop(): Promise<void> {
    if (child.pid !== undefined) child.kill('SIGKILL');
    return exited;
  }

  const limit = setTimeout(() => void stop(), START_LIMIT_MS);
  const report = await Promise.race([
    new Promise<StartReport>((resolve) => child.once('message', resolve)),
    exited,
  ]);
  clearTimeout(limit);
  if (report?.ready) return { amlenPort: report.amlenPort, mqPort: report.mqPort, stop, exited };

  await stop();
  if (report) throw new Fault(report.kind, report.reason, report.cure);
  throw new Fault(
    'connection',
    'the sandbox ended before it was ready',
    'Run "amlen-mq sandbox" in a terminal to see why.',
  );
}
