import { isError } from '../../lib/common/diagnostics';
import { BridgeError, Fault } from '../../lib/common/errors';
import { guaranteeOfNode } from '../../lib/config/guarantee';
import { canStart, type Plan, type PlannedRule } from '../../lib/config/plan';
import { isInService, type RuleSettings } from '../../lib/config/schemas/mapping-rule';
import { RULE_NODE } from '../../lib/config/schemas/node-types';
import { describeNode, neighboursOf } from '../../lib/config/wiring';
import { RUNNING, type Health } from '../../lib/engine/health';
import type { FlowMessage } from '../../lib/message/flow-message';
import { route } from '../../lib/rules/routing';
import { unenforcedNote } from '../in-node/backlog-notes';
import type { Deployer } from '../runtime/deployer';
import type { TrackingParts } from '../runtime/dispatcher';
import { gateInput, notInPlan, type DeployParticipant } from '../runtime/participant';
import { sendFrom } from '../runtime/send-from';
import type { Done, RedNode } from '../runtime/red';
import { serverProblems, type Servers } from '../runtime/servers';
import type { StatusReporter, StatusReporters } from '../runtime/status';
import { decline, HAND_BACK, markFor, WAITING_SINCE, type MappingMark, type Output } from './mapping';

interface RuleParts extends TrackingParts {
  servers: Servers;
  ruleReporters: StatusReporters;
}

const LIMIT = 'limit';

function standbyOf({ enabled }: RuleSettings): Health {
  const cure = `To cut over, ${enabled ? '' : 'tick Enabled and '}clear Standby on the rule, and deploy.`;
  return { state: 'standby', fault: new Fault('busy', 'RULE_ON_STANDBY', 'it reads nothing', cure) };
}

/** Shares a rule's messages among its outputs in turn, passing over those that are down. */
class Outputs {
  /** An output's producer is known only once that producer has handed a message back. */
  readonly #outputs = new Map<number, Output>();
  #last = -1;
  readonly #open: readonly boolean[];

  /** `open` tells, for each output, whether enabled nodes connect it to a destination. */
  constructor(open: readonly boolean[]) {
    this.#open = open;
  }

  /** With every output down, one that can recover by itself is the best place to wait. */
  next(): number {
    return (
      this.#nextWhere((port) => this.#isUp(port)) ?? this.#nextWhere((port) => this.#open[port] === true) ?? 0
    );
  }

  /** Another output for a message that `port` cannot commit, if one is up. */
  instead(port: number, output: Output): number | undefined {
    this.#outputs.set(port, output);
    return this.#nextWhere((other) => other !== port && this.#isUp(other));
  }

  #isUp(port: number): boolean {
    return this.#open[port] === true && this.#outputs.get(port)?.accepting !== false;
  }

  #nextWhere(suits: (port: number) => boolean): number | undefined {
    for (let step = 1; step <= this.#open.length; step++) {
      const port = (this.#last + step) % this.#open.length;
      if (suits(port)) return (this.#last = port);
    }
    return undefined;
  }
}

/** The behaviour of `mapping-rule`: marks each message that it takes with its destination. */
class RuleNode implements DeployParticipant {
  readonly #parts: RuleParts;
  readonly #node: RedNode;
  readonly #reporter: StatusReporter;
  readonly #openGate: () => void;
  #rule: PlannedRule | undefined;
  #runs = false;
  #outputs = new Outputs([]);

  constructor(parts: RuleParts, node: RedNode) {
    this.#parts = parts;
    this.#node = node;
    this.#reporter = parts.ruleReporters.create(node);
    this.#openGate = gateInput(node, (msg, done) => this.#take(msg, done));
  }

  apply(plan: Plan): void {
    const rule = (this.#rule = plan.rules.get(this.#node.id));
    if (!rule) return notInPlan(this.#reporter);
    const { outputs, name, destination } = rule.settings;
    this.#reporter.about({ rule: name, destination });
    this.#runs = isInService(rule.settings) && canStart(rule);
    this.#outputs = new Outputs(
      Array.from({ length: outputs }, (_, port) => plan.graph.isOpen(rule.node.wires[port] ?? [])),
    );
  }

  start(): void {
    const rule = this.#rule;
    // By now its in-nodes have reported, so it never shows as running before they have subscribed.
    if (rule) {
      const unenforced = canStart(rule) && unenforcedNote(rule);
      if (unenforced) this.#reporter.note(LIMIT, unenforced);
      else this.#reporter.forget(LIMIT);
      this.#reporter.setGuarantee(guaranteeOfNode(this.#parts.flow.plan, this.#node.id));
      this.#reporter.describe(this.#ownHealth(rule), rule.problems, this.#usesSandbox(rule));
    }
    this.#openGate();
  }

  close(): void {
    this.#runs = false;
    // Inputs that came before the flow had started are refused, so that their senders know.
    this.#openGate();
    this.#reporter.close();
  }

  #ownHealth(rule: PlannedRule): Health {
    const { flow, servers } = this.#parts;
    if (rule.settings.standby) return standbyOf(rule.settings);
    if (!rule.settings.enabled) {
      const drops = rule.settings.whenDisabled === 'remove' && rule.mapping?.type.from.kind !== 'queue';
      const backlog = drops
        ? 'its backlog is saved and its subscription removed, so publications are missed'
        : 'its backlog is kept';
      return {
        state: 'disabled',
        fault: new Fault('busy', 'RULE_DISABLED', backlog, 'Enable the rule, and deploy.'),
      };
    }
    const reads = rule.readers.some(
      (reader) =>
        !reader.node.disabled &&
        ![...reader.problems, ...serverProblems(reader, servers.get(reader.server))].some(isError) &&
        neighboursOf(flow.plan.graph, reader.node, { enabledOnly: true }).includes(rule.node),
    );
    const [reader] = rule.readers;
    if (reads || !reader) return RUNNING;
    const reason = `${describeNode(reader.node)} does not read for it`;
    return {
      state: 'waiting',
      fault: new Fault(
        'config',
        'IN_NODE_NOT_READING',
        reason,
        'Enable or correct that node and those between.',
      ),
    };
  }

  #usesSandbox(rule: PlannedRule): boolean {
    const { servers } = this.#parts;
    return [...rule.readers, ...rule.writers].some(({ server }) => servers.get(server)?.sandbox);
  }

  #take(msg: FlowMessage, done: Done): void {
    const { tracker, flow } = this.#parts;
    const rule = this.#rule;
    const ackHandle = tracker.ackHandleOf(msg);
    if (!rule) return done(new BridgeError('NOT_STARTED', 'This rule has not started', 'See its status.'));
    if (!this.#runs || !rule.mapping) {
      const fault = decline(rule, msg, ackHandle);
      // A tracked message is not failed here, since another rule may take it.
      return done(ackHandle.isCredited || tracker.isWithdrawn(msg) ? undefined : fault);
    }

    const topic = typeof msg.topic === 'string' ? msg.topic : '';
    const result = route(rule.mapping, topic);
    if (result.outcome === 'unmatched') {
      ackHandle.declinedByRule(this.#node.id);
      return done();
    }
    ackHandle.takenByRule(rule.settings, flow.plan.graph.leadsToAnyCommit(this.#node.id));
    if (result.outcome === 'undeliverable') return done(Fault.from('message', result));

    const mark = markFor(rule, topic, result.destination);
    msg.retain = mark.retain;
    if (rule.settings.outputs > 1) {
      this.#sendOneOf(msg, mark, this.#outputs.next());
    } else {
      msg.mapping = mark;
      this.#node.send(msg);
    }
    done();
  }

  /** Keeps `msg` untouched, so that another output does not get what this one's nodes made of it. */
  #sendOneOf(msg: FlowMessage, mark: MappingMark, port: number): void {
    let handedBack = false;
    const handBack: MappingMark[typeof HAND_BACK] = (output, waitingSince) => {
      const other = handedBack || !this.#runs ? undefined : this.#outputs.instead(port, output);
      if (other === undefined) return handedBack;
      this.#sendOneOf(msg, { ...mark, [WAITING_SINCE]: waitingSince }, other);
      return (handedBack = true);
    };
    const copy = this.#parts.red.util.cloneMessage(msg);
    // Not a spread: see `young`.
    copy.mapping = Object.assign({}, mark, { [HAND_BACK]: handBack });
    sendFrom(this.#node, port, copy);
  }
}

export function register(deployer: Deployer, parts: RuleParts): void {
  deployer.define(RULE_NODE, (node) => new RuleNode(parts, node));
}
