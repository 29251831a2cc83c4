import { textOf } from '../../lib/delivery/fault';
import { amlenQueuesOf, type SandboxSettings } from '../../lib/settings/sandbox';
import { startSandboxProcess, type SandboxProcess } from '../../sandbox/process';
import type { ProcessOptions } from '../../sandbox/process-main';
import type { RedNode } from './red';

/** Longer than the gap between a deploy's stop and its start. */
const START_EXPECTED_MS = 5000;

/** The sandboxes that nodes ask for. One outlives a deploy, since it keeps its messages only in memory. */
export class Sandboxes {
  readonly #wishes = new Map<RedNode, SandboxSettings>();
  readonly #running = new Map<string, SandboxProcess>();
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

  /** By what they are to be, so that a change of any setting starts a new one. */
  #wanted(): Map<string, { node: RedNode; options: ProcessOptions }> {
    const byPorts = new Map<string, { node: RedNode; options: ProcessOptions }>();
    for (const [node, settings] of this.#wishes) {
      const { amlenPort, mqPort } = settings;
      const ports = `${amlenPort} ${mqPort}`;
      const own = Object.fromEntries(
        amlenQueuesOf(settings).map(({ name, maxMessages }) => [name, maxMessages]),
      );
      byPorts.set(ports, {
        node,
        options: { amlenPort, mqPort, amlenQueues: { ...byPorts.get(ports)?.options.amlenQueues, ...own } },
      });
    }
    return new Map([...byPorts.values()].map((wish) => [JSON.stringify(wish.options), wish]));
  }

  async #reconcile(): Promise<void> {
    const wanted = this.#wanted();
    for (const [key, sandbox] of this.#running) {
      if (wanted.has(key)) continue;
      this.#running.delete(key);
      await sandbox.stop();
    }
    for (const [key, { node, options }] of wanted) {
      if (this.#running.has(key)) continue;
      try {
        const sandbox = await startSandboxProcess(options);
        this.#running.set(key, sandbox);
        node.log(`The sandbox is ready on ports ${sandbox.amlenPort} and ${sandbox.mqPort}.`);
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
