import { RUNNING, type Condition } from '../../lib/delivery/condition';
import { Fault } from '../../lib/delivery/fault';
import { intakesOf, type Intake } from '../../lib/flow/intakes';
import type { Plan, PlannedEnd } from '../../lib/flow/plan';
import type { Upheaval } from '../../lib/flow/upheaval';
import { neighboursOf } from '../../lib/flow/wiring';
import type { InSettings } from '../../lib/settings/in-node';
import { isInService } from '../../lib/settings/mapping-rule';
import type { Bridge } from './bridge';
import { IntakeRunner, signatureOf, type IntakeHost } from './intake-runner';
import { notInPlan, type Member } from './member';
import type { RedNode } from './red';
import { serverProblems, type Server } from './server';
import { StatusBoard } from './status-board';

const IDLE: Condition = {
  state: 'disabled',
  fault: new Fault('busy', 'none of its rules runs', 'See the status of each rule.'),
};

function activeIntakes(plan: Plan, reader: PlannedEnd<InSettings>): Intake[] {
  const reached = neighboursOf(plan.graph, reader.node, { enabledOnly: true });
  return intakesOf(plan, reader).filter(
    ({ rule }) => !rule || (isInService(rule.settings) && reached.includes(rule.node)),
  );
}

/** The behaviour of `amlen-in` and `mq-in`: one feed for each rule, or one for the node itself. */
export class Reader implements Member {
  readonly #host: IntakeHost;
  /** By signature. */
  readonly #runners = new Map<string, IntakeRunner>();
  #server: Server | undefined;
  #retiring: Promise<unknown> = Promise.resolve();

  constructor(bridge: Bridge, node: RedNode) {
    this.#host = { bridge, node, board: new StatusBoard(node) };
    bridge.readerBoards.set(node.id, this.#host.board);
  }

  prepare(upheaval: Upheaval): void {
    for (const runner of this.#runners.values()) runner.prepare(upheaval);
  }

  async apply(plan: Plan): Promise<void> {
    const { bridge, node, board } = this.#host;
    const reader = plan.readers.get(node.id);
    if (!reader) {
      notInPlan(board);
      return;
    }
    this.#server = bridge.servers.get(reader.server);
    const unreachable = serverProblems(reader, this.#server);
    const intakes = unreachable.length > 0 ? [] : activeIntakes(plan, reader);

    const wanted = new Map(intakes.map((intake) => [signatureOf(intake), intake]));
    const obsolete = [...this.#runners.keys()].filter((signature) => !wanted.has(signature));
    for (const [signature, intake] of wanted) {
      const runner = this.#runners.get(signature) ?? new IntakeRunner(this.#host, intake);
      this.#runners.set(signature, runner);
      runner.follow(intake);
    }
    const retired = this.#retire(obsolete);

    board.describe(
      intakes.length > 0 ? RUNNING : IDLE,
      [...reader.problems, ...unreachable],
      this.#server?.sandbox,
    );
    await retired;
  }

  start(): void {
    for (const runner of this.#runners.values()) if (this.#server) runner.start(this.#server);
  }

  async close(): Promise<void> {
    this.#host.board.close();
    await this.#retire([...this.#runners.keys()]);
  }

  /** Resolves when these have stopped, and so have any that an earlier deploy left stopping. */
  #retire(signatures: readonly string[]): Promise<unknown> {
    const stopping = signatures.map(async (signature) => {
      const runner = this.#runners.get(signature);
      this.#runners.delete(signature);
      await runner?.stop();
    });
    return (this.#retiring = Promise.all([this.#retiring, ...stopping]).then(() => undefined));
  }
}
