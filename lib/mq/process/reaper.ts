import { spawn, type ChildProcess, type ChildProcessByStdio } from 'node:child_process';
import type { Writable } from 'node:stream';
import { childEnvironment } from './environment';

const RESTART_MS = 1000;

/**
 * Kills MQ processes that outlive this one. Stuck in a call, they could not notice, and would keep
 * their queues open. One small process does it for all, since a thread in each costs 8 MB. It learns
 * of our end from a pipe, which the system closes however we end, and runs only while it has wards.
 */
export class Reaper {
  private readonly wards = new Set<number>();
  private process: ChildProcessByStdio<Writable, null, null> | undefined;

  watch(child: ChildProcess): void {
    const { pid } = child;
    if (pid === undefined) return;
    this.wards.add(pid);
    this.brief();
    child.once('exit', () => {
      this.wards.delete(pid);
      this.brief();
    });
  }

  private brief(): void {
    if (this.wards.size > 0) {
      this.process ??= this.start();
      this.process?.stdin.write(`${JSON.stringify([...this.wards])}\n`);
    } else {
      this.process?.kill('SIGKILL');
      this.process = undefined;
    }
  }

  private start(): Reaper['process'] {
    const reaper = spawn(process.execPath, [require.resolve('./reaper-main')], {
      env: childEnvironment(process.env),
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    const replace = (): void => {
      if (this.process === reaper) this.process = undefined;
      if (!this.process && this.wards.size > 0) setTimeout(() => this.brief(), RESTART_MS).unref();
    };
    reaper.on('error', replace).on('exit', replace);
    if (reaper.pid === undefined) return undefined;
    // Writing fails only if it has died, which its exit tells.
    reaper.stdin.on('error', () => undefined);
    return reaper;
  }
}
