import { isDeepStrictEqual } from 'node:util';
import type { Fault } from '../../lib/common/errors';
import type { PlannedRule } from '../../lib/config/plan';
import { BufferLimit } from '../../lib/engine/buffer-limit';
import { RUNNING, STARTING, type Health } from '../../lib/engine/health';
import { Meter } from '../../lib/engine/meter';
import { Producer } from '../../lib/engine/producer';
import type { OpenSink, Outgoing } from '../../lib/engine/sink';
import type { Basis } from '../../lib/message/mapping-basis';
import type { Address, ResolvedNames } from '../../lib/message/message';
import { editedRule } from '../mapping-rule/mapping';
import type { Monitor } from '../runtime/monitor';
import type { RunningFlow } from '../runtime/running-flow';
import type { Standby } from '../runtime/standby/standby';
import type { Note, StatusReporter, StatusReporters } from '../runtime/status';
import { Probe } from './probe';

export interface ProducerParts {
  flow: RunningFlow;
  monitor: Monitor;
  ruleReporters: StatusReporters;
  standby: Standby;
}

/** A status line has room for no more. */
const MAX_SHOWN = 4;
const MAX_KNOWN = 64;

/** The places other than its own queues to which MQ has sent the puts of one producer, or one out-node. */
class Resolutions {
  readonly #places = new Map<string, ResolvedNames>();
  readonly #queueManager: string;

  constructor(queueManager: string) {
    this.#queueManager = queueManager;
  }

  /** Gives a note for the status when a put has gone somewhere new. */
  add({ destination, resolved }: Outgoing): Note | undefined {
    if (!resolved || this.#places.size >= MAX_KNOWN) return undefined;
    const { queue, queueManager } = resolved;
    const isAsNamed = queue === destination.name && queueManager === this.#queueManager;
    if (isAsNamed && !destination.queueManager && this.#places.size === 0) return undefined;
    const place = `${queue} at ${queueManager}`;
    if (this.#places.has(place)) return undefined;
    this.#places.set(place, resolved);

    const places = [...this.#places.keys()].sort();
    const more = places.length > MAX_SHOWN ? ' and more' : '';
    const text = `to ${places.slice(0, MAX_SHOWN).join(', ')}${more}`;
    return { text, details: { resolved: [...this.#places.values()] } };
  }
}

type Kind = Address['kind'];

export interface Route {
  producer: Producer;
  untracked: BufferLimit;
  /** The id of its rule's node. */
  rule?: string;
  /** For messages that an operator sent to a destination of their own. */
  isForOperator?: boolean;
  /** One for each revision of a rule that has addressed its messages. */
  bases: Map<string, Basis>;
  health?: Health;
  resolutions?: Resolutions;
}

interface ProducersHost {
  parts: ProducerParts;
  id: string;
  server: string;
  queueManager: string;
  reporter: StatusReporter;
}

const [PROBE, DESTINATION, RESOLVED, LOCK] = ['probe', 'destination', 'resolved', 'lock'];

/** An out-node's producers: one for each rule and one for all other messages, by kind of destination. */
export class Producers {
  readonly #routes = new Map<string, Route>();
  /** Most messages take the route of the one before. */
  #latest: { route: Route; kind: Kind } | undefined;
  #probe: Probe | undefined;
  #probed: ReadonlyMap<string, Address> = new Map();
  #hasConnected = false;
  /** The ids of the running rules upstream, by name. */
  #rules = new Map<string, string>();
  #probeFault: Fault | undefined;
  #resolutions: Resolutions | undefined;
  #ending: Promise<unknown> = Promise.resolve();
  readonly #likelyKind: Kind;
  readonly #host: ProducersHost;
  readonly #sinkFor: (kind: Kind) => OpenSink;

  /** `likelyKind` is the kind of destination to try a connection for. */
  constructor(host: ProducersHost, sinkFor: (kind: Kind) => OpenSink, likelyKind: Kind) {
    this.#host = host;
    this.#sinkFor = sinkFor;
    this.#likelyKind = likelyKind;
  }

  /**
   * Closes the producers of rules that are not among these. `destinations` are opened before their first
   * message. Each is under its rule's id, or blank if it is the node's own.
   */
  setRules(rules: readonly PlannedRule[], destinations: ReadonlyMap<string, Address>): void {
    const fault = this.#probeFault;
    this.#showProbeOnRules(undefined);
    this.#rules = new Map(rules.map(({ settings, node }) => [settings.name, node.id]));
    this.#showProbeOnRules(fault);
    this.#probeFor(destinations);
    // A deploy may have changed a rule's target, or an alias.
    this.#resolutions = undefined;
    this.#host.reporter.forget(RESOLVED);
    for (const [key, route] of this.#routes) {
      route.resolutions = undefined;
      this.#host.parts.ruleReporters.get(route.rule ?? '')?.forget(`${this.#host.id} ${RESOLVED}`);
      if (route.rule === undefined || rules.some(({ node }) => node.id === route.rule))
        this.#show(key, route);
      else void this.#retire(key, route);
    }
  }

  /** Closes the producers that have messages from before their rule was edited. Those are then addressed again. */
  async closeOutdated(): Promise<void> {
    const { plan } = this.#host.parts.flow;
    const closing = [...this.#routes].flatMap(([key, route]) => {
      if (route.producer.inFlight === 0) route.bases.clear();
      const isOutdated = [...route.bases.values()].some((basis) => editedRule(plan, basis));
      return isOutdated ? this.#retire(key, route) : [];
    });
    await Promise.all(closing);
  }

  routeFor(ruleName: string | undefined, kind: Kind): Route {
    const rule = ruleName === undefined ? undefined : this.#rules.get(ruleName);
    this.#probe?.skip(rule !== undefined && this.#probed.has(rule) ? rule : '');
    if (this.#latest?.kind !== kind || this.#latest.route.rule !== rule)
      this.#latest = { route: this.#route(`${this.#host.id} ${kind} ${rule ?? ''}`, kind, rule), kind };
    return this.#latest.route;
  }

  /** A separate producer, so that a fault of this destination delays no other message. */
  routeForOperator(destination: Address): Route {
    const route = this.#route(this.#operatorKey(destination), destination.kind, undefined);
    route.isForOperator = true;
    return route;
  }

  /** Closes the producers that `routeForOperator` made for other destinations than these. */
  keepOperatorRoutes(destinations: readonly Address[]): void {
    const wanted = destinations.map((destination) => this.#operatorKey(destination));
    for (const [key, route] of this.#routes)
      if (route.isForOperator && !wanted.includes(key)) void this.#retire(key, route);
  }

  #operatorKey({ kind, name }: Address): string {
    return `${this.#host.id} operator ${kind} ${name}`;
  }

  #route(key: string, kind: Kind, rule: string | undefined): Route {
    const known = this.#routes.get(key);
    if (known) return known;
    const onHealth = (health: Health): void => {
      if (this.#routes.get(key) !== route) return;
      route.health = health;
      this.#show(key, route);
      this.#endConnectionProbe();
    };
    const meter = rule === undefined ? new Meter() : this.#meterOf(rule);
    const route: Route = {
      producer: new Producer(this.#sinkFor(kind), meter, onHealth),
      untracked: new BufferLimit(),
      bases: new Map(),
      rule,
    };
    this.#routes.set(key, route);
    return route;
  }

  /** Shows on this node, and on the route's rule, where MQ has sent a put. */
  noteResolved(route: Route, outgoing: Outgoing): void {
    const { parts, id, reporter, queueManager } = this.#host;
    const ofRule = (route.resolutions ??= new Resolutions(queueManager)).add(outgoing);
    if (!ofRule) return;
    parts.ruleReporters.get(route.rule ?? '')?.note(`${id} ${RESOLVED}`, ofRule);
    const ofNode = (this.#resolutions ??= new Resolutions(queueManager)).add(outgoing);
    if (ofNode) reporter.note(RESOLVED, ofNode);
  }

  async close(): Promise<void> {
    this.#probe?.stop();
    this.#endConnectionProbe();
    for (const [key, route] of this.#routes) void this.#retire(key, route);
    await this.#ending;
  }

  #meterOf(rule: string): Meter {
    return this.#host.parts.monitor.meter(rule, 'destination', this.#host.server);
  }

  /** Starts the probe anew if the destinations have changed. */
  #probeFor(byRule: ReadonlyMap<string, Address>): void {
    const { parts, id, reporter } = this.#host;
    const ofLock = parts.standby.healthOf(id);
    if (ofLock?.state === 'standby') reporter.report(LOCK, ofLock);
    else reporter.forget(LOCK);
    // On a standby it makes no connection until it is given a message.
    if (ofLock) {
      this.#probe?.stop();
      [this.#probe, this.#probed] = [undefined, new Map()];
      reporter.forget(PROBE);
      return this.#showProbeOnRules(undefined);
    }
    if (!this.#probe && !this.#hasConnected) reporter.report(PROBE, STARTING);
    const changed = [...byRule].filter(
      ([rule, address]) => !isDeepStrictEqual(address, this.#probed.get(rule)),
    );
    const former = this.#probe;
    for (const rule of this.#probed.keys()) if (!byRule.has(rule)) former?.skip(rule);
    this.#probed = byRule;
    // A fault must be shown again, since the rule's node may be new.
    if (former?.remaining.size === 0 && changed.length === 0) return;
    const destinations = new Map([...(former?.remaining ?? []), ...changed]);
    former?.stop();
    const probe = new Probe(this.#sinkFor, this.#likelyKind, destinations, !this.#hasConnected, {
      onConnection: (fault) => this.#showConnection(fault),
      onDestination: (rule, destination, fault) => this.#showDestination(rule, destination, fault),
    });
    this.#probe = probe;
    this.#ending = Promise.all([this.#ending, probe.finished]).then(() => undefined);
  }

  #showConnection(fault: Fault | undefined): void {
    // A producer's own connection says more.
    if ([...this.#routes.values()].some(({ health }) => health)) return;
    this.#hasConnected = !fault;
    this.#host.reporter.report(PROBE, fault ? { state: 'waiting', fault } : RUNNING);
    this.#showProbeOnRules(fault);
  }

  #showDestination(rule: string, { name: destination }: Address, fault: Fault | undefined): void {
    const { parts, id, server, reporter } = this.#host;
    const part = `${id} ${DESTINATION} ${rule}`;
    const ofRule = parts.ruleReporters.get(rule);
    if (!fault) return [reporter, ofRule].forEach((each) => each?.forget(part));
    const settings = parts.flow.plan.rules.get(rule)?.settings;
    if (settings) this.#meterOf(rule).fail(fault);
    const state = settings?.outputs === 1 ? 'waiting' : 'degraded';
    // Quiet, since the first message that meets the fault logs it.
    ofRule?.report(part, { state, fault, destination, server }, { quiet: true });
    reporter.report(part, { state: 'waiting', fault, destination, rule: settings?.name }, { quiet: true });
  }

  #endConnectionProbe(): void {
    this.#hasConnected = true;
    this.#probe?.skipConnection();
    this.#host.reporter.forget(PROBE);
    this.#showProbeOnRules(undefined);
  }

  /** Shows the probe's fault on the rules too, though no message of theirs has met it yet. */
  #showProbeOnRules(fault: Fault | undefined): void {
    const { parts, id, server } = this.#host;
    this.#probeFault = fault;
    for (const rule of this.#rules.values()) {
      const state = parts.flow.plan.rules.get(rule)?.settings.outputs === 1 ? 'waiting' : 'degraded';
      if (fault) this.#meterOf(rule).fail(fault);
      if (fault)
        parts.ruleReporters.get(rule)?.report(`${id} ${PROBE}`, { state, fault, server }, { quiet: true });
      else parts.ruleReporters.get(rule)?.forget(`${id} ${PROBE}`);
    }
  }

  #show(key: string, { rule, health }: Route): void {
    if (!health) return;
    const { parts, reporter, server } = this.#host;
    const name = parts.flow.plan.rules.get(rule ?? '')?.settings.name;
    parts.ruleReporters.get(rule ?? '')?.report(key, { ...health, server });
    // This node is down, even if its rule has other outputs.
    reporter.report(key, health.fault ? { ...health, state: 'waiting', rule: name } : health, {
      quiet: rule !== undefined,
    });
  }

  #retire(key: string, { producer, rule }: Route): Promise<void> {
    this.#routes.delete(key);
    this.#latest = undefined;
    this.#host.reporter.forget(key);
    for (const part of [key, `${this.#host.id} ${RESOLVED}`])
      this.#host.parts.ruleReporters.get(rule ?? '')?.forget(part);
    const closed = producer.close();
    this.#ending = Promise.all([this.#ending, closed]).then(() => undefined);
    return closed;
  }
}
