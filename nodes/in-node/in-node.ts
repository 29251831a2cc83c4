import { Fault } from '../../lib/common/errors';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import { guaranteeOfNode } from '../../lib/config/guarantee';
import { withDirectness } from '../../lib/config/input-path';
import { inputSpecsOf, type InputSpec } from '../../lib/config/inputs';
import type { Plan, PlannedEnd } from '../../lib/config/plan';
import type { InSettings } from '../../lib/config/schemas/in-node';
import { isInService } from '../../lib/config/schemas/mapping-rule';
import { neighboursOf } from '../../lib/config/wiring';
import { RUNNING, type Health } from '../../lib/engine/health';
import { notInPlan, type DeployParticipant } from '../runtime/participant';
import type { RedNode } from '../runtime/red';
import { serverProblems, type Server, type Servers } from '../runtime/servers';
import type { Standby } from '../runtime/standby/standby';
import type { StatusReporter, StatusReporters } from '../runtime/status';
import { InputRunner, signatureOf, type InputHost, type InputParts, type OwnReading } from './input-runner';

export interface InNodeParts extends InputParts {
  readerReporters: StatusReporters;
  standby: Standby;
}

const IDLE: Health = {
  state: 'disabled',
  fault: new Fault('busy', 'NO_RULE_RUNS', 'none of its rules runs', 'See the status of each rule.'),
};

function activeInputSpecs(plan: Plan, reader: PlannedEnd<InSettings>): InputSpec[] {
  const reached = neighboursOf(plan.graph, reader.node, { enabledOnly: true });
  return inputSpecsOf(plan, reader)
    .filter(({ rule }) => !rule || (isInService(rule.settings) && reached.includes(rule.node)))
    .map((inputSpec) => withDirectness(plan, inputSpec));
}

/** The behaviour of `amlen-in` and `mq-in`: one consumer for each rule, or one for the node itself. */
export class InNode implements DeployParticipant {
  readonly #host: InputHost;
  readonly #servers: Servers;
  /** By signature. */
  readonly #runners = new Map<string, InputRunner>();
  readonly #standby: Standby;
  readonly #leaveStandby: () => void;
  /** Those that show why they do not read. */
  readonly #waitingForLock = new Set<StatusReporter>();
  #server: Server | undefined;
  #retiring: Promise<unknown> = Promise.resolve();

  constructor(parts: InNodeParts, node: RedNode, own?: OwnReading) {
    this.#host = { parts, node, own, reporter: parts.readerReporters.create(node) };
    this.#servers = parts.servers;
    this.#standby = parts.standby;
    this.#leaveStandby = parts.standby.add(this);
  }

  prepare(deployDiff: DeployDiff): void {
    for (const runner of this.#runners.values()) runner.prepare(deployDiff);
  }

  async apply(plan: Plan): Promise<void> {
    const { node, reporter } = this.#host;
    const reader = plan.readers.get(node.id);
    if (!reader) {
      notInPlan(reporter);
      return;
    }
    this.#server = this.#servers.get(reader.server);
    const unreachable = serverProblems(reader, this.#server);
    const inputSpecs = unreachable.length > 0 ? [] : activeInputSpecs(plan, reader);

    const wanted = new Map(
      inputSpecs
        .filter((inputSpec) => !this.#lockHealthOf(inputSpec))
        .map((inputSpec) => [signatureOf(this.#host.parts, inputSpec), inputSpec]),
    );
    const obsolete = [...this.#runners.keys()].filter((signature) => !wanted.has(signature));
    for (const [signature, inputSpec] of wanted) {
      const runner = this.#runners.get(signature) ?? new InputRunner(this.#host, inputSpec);
      this.#runners.set(signature, runner);
      runner.follow(inputSpec);
    }
    const retired = this.#retire(obsolete);
    this.#showLocks(inputSpecs);

    reporter.setGuarantee(reader.settings.kind === 'rules' ? undefined : guaranteeOfNode(plan, node.id));
    reporter.describe(
      inputSpecs.length > 0 ? RUNNING : IDLE,
      [...reader.problems, ...unreachable],
      this.#server?.sandbox,
    );
    await retired;
  }

  start(): void {
    for (const runner of this.#runners.values()) if (this.#server) runner.start(this.#server);
  }

  async close(): Promise<void> {
    this.#host.reporter.close();
    this.#showLocks([]);
    await this.#retire([...this.#runners.keys()]);
    this.#leaveStandby();
  }

  standBy(isUrgent: boolean): Promise<unknown> {
    const lost = [...this.#runners].filter(([, { inputSpec }]) => this.#lockHealthOf(inputSpec));
    for (const [, { inputSpec }] of lost) this.#showLock(inputSpec);
    return this.#retire(
      lost.map(([signature]) => signature),
      isUrgent,
    );
  }

  #lockHealthOf({ rule, reader }: InputSpec): Health | undefined {
    return this.#standby.healthOf((rule ?? reader).node.id);
  }

  get #lockPart(): string {
    return `${this.#host.node.id} lock`;
  }

  #showLocks(inputSpecs: readonly InputSpec[]): void {
    const former = [...this.#waitingForLock];
    this.#waitingForLock.clear();
    for (const inputSpec of inputSpecs) this.#showLock(inputSpec);
    for (const reporter of former) if (!this.#waitingForLock.has(reporter)) reporter.forget(this.#lockPart);
  }

  #showLock(inputSpec: InputSpec): void {
    const health = this.#lockHealthOf(inputSpec);
    if (!health) return;
    const { reporter, parts } = this.#host;
    for (const one of [reporter, inputSpec.rule && parts.ruleReporters.get(inputSpec.rule.node.id)]) {
      if (!one) continue;
      // The lock has one line of its own in the log.
      one.report(this.#lockPart, health, { quiet: true });
      this.#waitingForLock.add(one);
    }
  }

  /** Resolves when these have stopped, and so have any that an earlier deploy left stopping. */
  #retire(signatures: readonly string[], isUrgent = false): Promise<unknown> {
    const stopping = signatures.map(async (signature) => {
      const runner = this.#runners.get(signature);
      this.#runners.delete(signature);
      await runner?.stop(isUrgent);
    });
    return (this.#retiring = Promise.all([this.#retiring, ...stopping]).then(() => undefined));
  }
}
