import { capitalised } from '../../lib/common/words';
import { describe, faultOf, textOf, type Explanation } from '../../lib/common/errors';
import { SANDBOX_NODE } from '../../lib/config/schemas/node-types';
import {
  amlenQueuesOf,
  readSandbox,
  type SandboxFault,
  type SandboxSettings,
} from '../../lib/config/schemas/sandbox';
import { startSandboxProcess, type SandboxProcess } from '../../sandbox/process';
import type { Contents } from '../../sandbox/sandbox';
import type { Deployer } from '../runtime/deployer';
import type { RedNode } from '../runtime/red';
import { invalidity } from '../runtime/status';

/** Longer than the gap between a deploy's stop and its start. */
const START_EXPECTED_MS = 5000;

interface SandboxRequest {
  node: RedNode;
  settings: SandboxSettings;
}

const ENDED: Explanation = {
  code: 'SANDBOX_ENDED',
  reason: 'the sandbox has ended, and its messages with it',
  cure: 'Deploy to start it again.',
};

function faultFor({ node, settings }: SandboxRequest, { code, reason, cure }: Explanation): SandboxFault {
  const { amlenPort, mqPort } = settings;
  const field = reason.includes(`port ${mqPort} `) ? 'mqPort' : 'amlenPort';
  return { id: node.id, amlenPort, mqPort, field, code, reason, cure };
}

/** The sandboxes that nodes ask for. One outlives a deploy, since it keeps its messages only in memory. */
export class Sandboxes {
  readonly #nodes = new Set<RedNode>();
  /** By node id: the last settings that were valid. */
  readonly #settings = new Map<string, SandboxSettings>();
  /** By their ports. */
  readonly #running = new Map<string, SandboxProcess>();
  #work: Promise<void> = Promise.resolve();
  #stopTimer: NodeJS.Timeout | undefined;
  #faults: SandboxFault[] = [];
  readonly #onEmptied: (ports: number[]) => void;
  readonly #onFaults: (faults: readonly SandboxFault[]) => void;

  /**
   * `onEmptied` is told when what was on these ports is gone: a sandbox has stopped, or a new one has them.
   * `onFaults` is given all that are wanted and not running, whenever that changes.
   */
  constructor(onEmptied: (ports: number[]) => void, onFaults: (faults: readonly SandboxFault[]) => void) {
    this.#onFaults = onFaults;
    this.#onEmptied = onEmptied;
  }

  /**
   * Nodes that ask for the same ports share one sandbox. Without settings, the node asks for what it did
   * before, so that a mistake in its dialog loses no messages. Returns false if it had no valid settings before.
   */
  request(node: RedNode, settings = this.#settings.get(node.id)): boolean {
    if (!settings) return false;
    this.#settings.set(node.id, settings);
    this.#nodes.add(node);
    node.on('close', (done) => {
      this.#nodes.delete(node);
      done();
    });
    return true;
  }

  /** Flows have stopped. If they do not start again, no sandbox is wanted. */
  expectStart(): void {
    clearTimeout(this.#stopTimer);
    this.#stopTimer = setTimeout(() => void this.reconcile(), START_EXPECTED_MS).unref();
  }

  /** Resolves when just the sandboxes that are wanted run, or have been reported as failing to. */
  reconcile(): Promise<void> {
    clearTimeout(this.#stopTimer);
    return (this.#work = this.#work.then(() => this.#reconcile()));
  }

  /** By their ports. Each list is in the order of the nodes' ids, which no kind of deploy changes. */
  #wanted(): Map<string, [SandboxRequest, ...SandboxRequest[]]> {
    const byPorts = new Map<string, [SandboxRequest, ...SandboxRequest[]]>();
    const nodes = new Map([...this.#nodes].map((node) => [node.id, node]));
    for (const [id, settings] of [...this.#settings].sort(([one], [other]) => (one < other ? -1 : 1))) {
      const node = nodes.get(id);
      const ports = `${settings.amlenPort} ${settings.mqPort} ${settings.amqpPort}`.trim();
      if (!node) this.#settings.delete(id);
      else if (!byPorts.get(ports)?.push({ node, settings })) byPorts.set(ports, [{ node, settings }]);
    }
    return byPorts;
  }

  async #reconcile(): Promise<void> {
    const wanted = this.#wanted();
    for (const [ports, sandbox] of this.#running) {
      if (wanted.has(ports)) continue;
      this.#running.delete(ports);
      await sandbox.stop();
      this.#onEmptied(ports.split(' ').map(Number));
    }
    const faults: SandboxFault[] = [];
    for (const [ports, requests] of wanted) {
      const [first] = requests;
      const contents = contentsOf(requests);
      try {
        const sandbox = this.#running.get(ports) ?? (await this.#start(ports, first, contents));
        const notes = await sandbox.declare(contents);
        requests.forEach(({ node }, index) => notes[index]?.forEach((note) => node.warn(note)));
      } catch (error) {
        first.node.error(`The sandbox did not start: ${textOf(error)}`);
        faults.push(...requests.map((request) => faultFor(request, faultOf(error))));
      }
    }
    this.#report(faults);
  }

  #report(faults: SandboxFault[]): void {
    if (faults.length > 0 || this.#faults.length > 0) this.#onFaults((this.#faults = faults));
  }

  async #start(
    ports: string,
    { node, settings }: SandboxRequest,
    contents: Contents,
  ): Promise<SandboxProcess> {
    const { amlenPort, mqPort } = settings;
    const amqpPort = settings.amqpPort || undefined;
    const sandbox = await startSandboxProcess({ amlenPort, mqPort, amqpPort, ...contents });
    this.#running.set(ports, sandbox);
    this.#onEmptied(ports.split(' ').map(Number));
    node.log(
      `The sandbox is ready on ports ${amlenPort} and ${mqPort}${amqpPort ? `, with AMQP on ${amqpPort}` : ''}.`,
    );
    void sandbox.exited.then(() => {
      if (this.#running.get(ports) !== sandbox) return;
      this.#running.delete(ports);
      node.error(capitalised(describe(ENDED)));
      this.#report([...this.#faults, faultFor({ node, settings }, ENDED)]);
    });
    return sandbox;
  }
}

/** An Amlen queue that several nodes name has the highest of their limits. */
function contentsOf(requests: readonly SandboxRequest[]): Contents {
  const queues = requests
    .flatMap(({ settings }) => amlenQueuesOf(settings))
    .sort((one, other) => one.maxMessages - other.maxMessages);
  return {
    amlenQueues: Object.fromEntries(queues.map(({ name, maxMessages }) => [name, maxMessages])),
    mqsc: requests.map(({ settings }) => settings.mqsc),
  };
}

export function register(deployer: Deployer, sandboxes: Sandboxes): void {
  deployer.define(SANDBOX_NODE, (node, saved) => {
    const { settings, problems } = readSandbox(saved);
    const invalid = invalidity(problems)?.fault;
    const isWanted = sandboxes.request(node, invalid ? undefined : settings);
    if (invalid) node.error(`${isWanted ? 'Left as it was' : 'Not started'}: ${invalid.message}`);
    return undefined;
  });
}
