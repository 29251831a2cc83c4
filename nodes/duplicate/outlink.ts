import { quote } from '../../lib/common/diagnostics';
import { Fault } from '../../lib/common/errors';
import { oneLine } from '../../lib/common/words';
import { fullDeployDiff, type DeployDiff } from '../../lib/config/deploy-diff';
import { isConduit } from '../../lib/config/graph';
import type { OutLink } from '../../lib/config/schemas/duplicate';
import { Copy, CopyQueue, type CopyQueueHost } from '../../lib/duplicate/outlinks/copy-queue';
import { copyOf, type CopyTemplate } from '../../lib/duplicate/outlinks/template';
import { RUNNING, type Health } from '../../lib/engine/health';
import { Meter } from '../../lib/engine/meter';
import type { Received } from '../../lib/engine/source';
import { SavedConsumer } from '../../lib/state/saved/consumer';
import { recordOfMsg } from '../../lib/state/saved/records';
import type { Owner } from '../../lib/state/saved/label';
import type { Attempt } from '../../lib/tracking/attempt';
import { WiredDispatcher, type TrackingParts } from '../runtime/dispatcher';
import { sendFrom } from '../runtime/send-from';
import type { RedNode } from '../runtime/red';
import { msgOfSaved, type SavingParts } from '../runtime/saved-inputs';
import type { StatusReporter } from '../runtime/status';
import { identityOf, ownerFor, type OutlinkStore } from './outlink-store';

/** Puts one outlink's copies into the flow. */
class OutlinkDispatcher extends WiredDispatcher {
  /** While nodes are closing, wires deliver nothing, so copies are passed straight to their out-nodes. */
  isClosing = false;

  readonly #from: { node: RedNode; port: number };
  /** The out-nodes on its wires, if nothing else there leads to a commit. */
  #outNodes: RedNode[] = [];

  constructor(parts: TrackingParts, node: RedNode, port: number) {
    super(parts);
    this.#from = { node, port };
  }

  get isDirect(): boolean {
    return this.#outNodes.length > 0;
  }

  /** Reads the wiring of the flow that has just started. */
  follow(): void {
    const { node, port } = this.#from;
    const { flow, red } = this.parts;
    const { graph, writers } = flow.plan;
    const wires = graph.nodes.get(node.id)?.wires[port] ?? [];
    const next = graph.downstream(wires, isConduit).filter(({ id }) => graph.leadsToCommit(id));
    const isDirect = next.every((other) => !other.disabled && (isConduit(other) || writers.has(other.id)));
    this.trace(wires);
    this.path.push(node.id);
    this.#outNodes = isDirect
      ? next.flatMap((other) => (isConduit(other) ? [] : (red.nodes.getNode(other.id) ?? [])))
      : [];
  }

  send(attempt: Attempt, received: Received, redelivered: boolean): void {
    const { node, port } = this.#from;
    const { red } = this.parts;
    if (received instanceof Copy) received.attempt = attempt;
    const { msg, original } =
      received instanceof Copy
        ? copyOf(received.template.msg, red.util.cloneMessage, received.template.original)
        : msgOfSaved(red, received);
    if (redelivered) msg.redelivered = true;
    if ('attempt' in msg) msg.attempt = attempt.number;
    this.parts.tracker.begin(msg, attempt, received, original);
    attempt.passed(node.id);
    if (this.isClosing) for (const outNode of this.#outNodes) outNode.receive({ ...msg });
    else sendFrom(node, port, msg);
  }
}

const WAITING = 'they are copies, and were waiting at a stop or a deploy';
const UNDELIVERABLE = 'they are copies, and could not be delivered';
const DROP_CURE =
  'If its destination works, raise its Capacity: copies come in bursts of up to 500 for each rule.';

export interface OutlinkHost {
  parts: SavingParts;
  store: OutlinkStore;
  node: RedNode;
  reporter: StatusReporter;
  /** Its room or its counts have changed. */
  onChange(): void;
}

/** One outlink of a running node: its copies in memory, and those that are saved, which go first. */
export class Outlink implements CopyQueueHost {
  readonly queue: CopyQueue;
  readonly #host: OutlinkHost;
  readonly #port: number;
  readonly #dispatcher: OutlinkDispatcher;
  readonly #consumer: SavedConsumer;
  readonly #savedMeter = new Meter();
  #owner: Owner;
  /** Keeps `isBehindSaved` true through a deploy, in which the outlink and its saved copies can get a new owner id. */
  #wasBehindSaved = false;
  /** Its node is closing, and its copies cannot be committed in time. */
  #skipsFlush = false;

  constructor(host: OutlinkHost, port: number, settings: OutLink) {
    const { parts, node } = host;
    this.#host = host;
    this.#port = port;
    this.#owner = this.#ownerNow(settings.name);
    this.#dispatcher = new OutlinkDispatcher(parts, node, port);
    this.queue = new CopyQueue(this.#dispatcher, settings, this);
    this.#consumer = new SavedConsumer(parts.saved, {
      recipient: () => this.#owner,
      dispatcher: this.#dispatcher,
      policy: this.queue.policy,
      meter: this.#savedMeter,
      everything: () => fullDeployDiff(parts.flow.plan.graph),
      onHealth: (health) => this.#report('saved copies', health),
      onChange: () => this.queue.wake(),
      warn: (text) => node.warn(text),
    });
  }

  get counts(): CopyQueue['counts'] & { waiting: number } {
    const { counts, size } = this.queue;
    const { committed, counters } = this.#savedMeter;
    return {
      ...counts,
      sent: counts.sent + committed + counters.filtered + counters.unmatched,
      waiting: size + this.#host.parts.saved.countsFor(this.#owner.id).due,
    };
  }

  get isStalled(): boolean {
    return this.queue.isStalled || this.#consumer.isStalled;
  }

  get isBehindSaved(): boolean {
    return this.#wasBehindSaved || this.#consumer.isBusy;
  }

  get canFinishAtStop(): boolean {
    return !this.#skipsFlush && this.#dispatcher.isDirect && !this.isBehindSaved && !this.queue.isStalled;
  }

  prepare(deployDiff: DeployDiff): void {
    this.#wasBehindSaved = this.isBehindSaved;
    const changesPath = this.#dispatcher.isChangedBy(deployDiff);
    this.queue.consumer.cancelAffected(deployDiff, changesPath);
    this.#consumer.cancelAffected(deployDiff, changesPath);
  }

  start(): void {
    this.#owner = this.#ownerNow(this.queue.settings.name);
    this.#wasBehindSaved = false;
    this.#dispatcher.follow();
    this.#consumer.resume();
    void this.queue.consumer.resume();
  }

  /** As its node closes, sends what it can straight to its out-nodes. */
  flush(): void {
    this.#skipsFlush = !this.canFinishAtStop;
    if (this.#skipsFlush) return;
    this.#dispatcher.isClosing = true;
    void this.queue.consumer.resume();
  }

  async close(): Promise<void> {
    await Promise.all([
      this.#consumer.stop(),
      this.queue.close(fullDeployDiff(this.#host.parts.flow.plan.graph)),
    ]);
  }

  onChange(): void {
    this.#host.onChange();
  }

  onHealth(health: Health): void {
    this.#report('copies', health);
  }

  onFirstDrop(): void {
    const reason = `The outlink ${quote(this.#owner.name)} is full, and drops copies; the status counts them`;
    this.#host.node.warn(oneLine(`${reason}. ${DROP_CURE}`));
  }

  onReturned(templates: readonly CopyTemplate[], isOldest: boolean): void {
    this.#host.store.noteReturned(this.#owner, templates, isOldest);
  }

  save(templates: readonly CopyTemplate[], isOldest: boolean): void {
    this.#host.parts.saved.forceSave(
      { owner: this.#owner, cause: WAITING, isDue: true },
      templates.map(({ msg, original }) => recordOfMsg(msg, original)),
      { isOldest: isOldest && !this.#consumer.hasHandedOver },
    );
  }

  async saveUndeliverable({ template }: Copy, why: Fault, reported: boolean): Promise<void> {
    const { parts, node } = this.#host;
    const record = { ...recordOfMsg(template.msg, template.original), reason: why.disclosed.reason };
    await parts.saved.save({ owner: this.#owner, cause: UNDELIVERABLE, isDue: false }, [record]);
    if (reported) return;
    const reason = `A copy for ${quote(this.#owner.name)} cannot be delivered, so the sidebar lists it: ${why.reason}`;
    const fault = new Fault('message', 'COPY_UNDELIVERABLE', oneLine(reason), why.cure);
    node.error(fault, copyOf(template.msg, parts.red.util.cloneMessage).msg);
  }

  #ownerNow(name: string): Owner {
    const { parts, node } = this.#host;
    const wires = parts.flow.plan.graph.nodes.get(node.id)?.wires[this.#port] ?? [];
    return ownerFor(identityOf(node.id, this.#port, name, wires));
  }

  #report(part: string, health: Health): void {
    const destination = this.#owner.name;
    this.#host.reporter.report(`${part} ${this.#port}`, health.fault ? { ...health, destination } : RUNNING);
  }
}
