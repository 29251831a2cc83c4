import { textOf } from '../../lib/delivery/fault';
import type { SandboxSettings } from '../../lib/settings/sandbox';
import { startSandboxProcess } from '../../sandbox/process';
import type { RedNode } from './red';

type Running = Awaited<ReturnType<typeof startSandboxProcess>>;

/** Longer than the gap between a deploy's stop and its start. */
const START_EXPECTED_MS = 5000;

/** The sandboxes that nodes ask for. One outlives a deploy, since it keeps its messages only in memory. */
export class Sandboxes {
  readonly #wishes = new Map<RedNode, SandboxSettings>();
  readonly #running = new Map<string, Running>();
  #work: Promise<void> = Promise.resolve();
  #orphaning: NodeJS.Timeout | undefined;

  /** Nodes that ask for the same ports share one sandbox. */
  want(node: RedNode, settings: SandboxSettings): void {
    this.#wishes.set(node, settings);
    node.on('close', (done) => {
      this.#wishes.delete(node);
      done();
    });
  }

  /** Flows have stopped. If they do not start again, no sandbox is wanted. */
  expectStart(): void {
    clearTimeout(this.#orphaning);
    this.#orphaning = setTimeout(() => void this.reconcile(), START_EXPECTED_MS).unref();
  }

  /** Resolves when just the sandboxes that are wanted run, or have been reported as failing to. */
  reconcile(): Promise<void> {
    clearTimeout(this.#orphaning);
    return (this.#work = this.#work.then(() => this.#reconcile()));
  }

  async #reconcile(): Promise<void> {
    const wanted = new Map(
      [...this.#wishes].map(([node, ports]) => [`${ports.amlenPort} and ${ports.mqPort}`, { node, ports }]),
    );
    for (const [key, sandbox] of this.#running) {
      if (wanted.has(key)) continue;
      this.#running.delete(key);
      await sandbox.stop();
    }
    for (const [key, { node, ports }] of wanted) {
      if (this.#running.has(key)) continue;
      try {
        const sandbox = await startSandboxProcess(ports);
        this.#running.set(key, sandbox);
        node.log(`The sandbox is ready on ports ${key}.`);
        void sandbox.exited.then(() => {
          if (this.#running.get(key) !== sandbox) return;
          this.#running.delete(key);
          node.error('The sandbox has ended, and its messages with it. Deploy to start it again.');
        });
      } catch (error) {
        node.error(`The sandbox did not start: ${textOf(error)}`);
      }
    }
  }
}
