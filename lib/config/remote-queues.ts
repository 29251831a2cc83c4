import { warning } from '../common/diagnostics';
import { sharesAddress } from '../rules/names';
import { assumedDirectory, flawOf, tracePut, type Directory, type Trace } from '../topology/resolver';
import { capabilitiesOf } from './capabilities';
import type { Site } from './clusters';
import { aliasesIn, inForce } from './definitions';
import type { Plan, Planned, PlannedEnd } from './plan';
import type { OutSettings } from './schemas/out-node';
import { routingOf, type QueueRouting } from './schemas/queue-routing';
import { hasErrorAt, reportOnce } from './topic-checks';

/** Follows a put for `target` from `site` through the flow's aliases. */
export function traceTarget(plan: Plan, site: Site, target: string): Trace {
  const own = aliasesIn(plan, ({ addresses }) => sharesAddress(addresses, site.addresses));
  return traceFrom(plan, assumedDirectory(site.queueManager, own), target);
}

/** Follows a put from `start` through each queue manager that the flow uses or gives an alias. */
export function traceFrom(plan: Plan, start: Directory, target: string): Trace {
  const aliases = inForce(plan.aliases);
  const isKnown = (name: string): boolean =>
    [...aliases, ...plan.readers.values(), ...plan.writers.values()].some((one) => one.queueManager === name);
  return tracePut(start, target, (neighbour) => {
    // A cluster carries a put for an alias that it advertises to the queue manager that defines it.
    const host = aliases.find(({ settings }) => settings.alias === neighbour && settings.cluster !== '');
    const name = isKnown(neighbour) ? neighbour : host?.queueManager;
    if (name === undefined) return undefined;
    return assumedDirectory(
      name,
      aliasesIn(plan, (alias) => alias.queueManager === name),
    );
  });
}

/** The addresses of the flow's in-nodes on the queue manager where a put for `target` arrives. */
export function arrivalOf(plan: Plan, site: Site, target: string): readonly string[] {
  if (target === '') return site.addresses;
  const { end, queueManager } = traceTarget(plan, site, target);
  if (end === 'dead-end' || end === 'loop') return [];
  if (queueManager === site.queueManager) return site.addresses;
  return [...plan.readers.values()].flatMap((one) =>
    one.queueManager === queueManager ? one.addresses : [],
  );
}

function checkTarget(plan: Plan, owner: Planned<unknown>, site: Site, routing: QueueRouting): void {
  const { targetQueueManager: target, bind } = routing;
  if (!target || hasErrorAt(owner, 'targetQueueManager')) return;
  const trace = traceTarget(plan, site, target);
  const flaw = flawOf(trace);
  if (flaw) reportOnce(owner, 'targetQueueManager', warning('NO_ROUTE', 'leads nowhere', flaw));
  const last = trace.hops.at(-1)?.resolution;
  if (bind !== 'notFixed' || last?.kind !== 'local' || last.anyInstance) return;
  const cure = 'Clear the target, or name an alias whose remote queue manager is blank.';
  const reason = `spreads nothing, as every put goes to ${trace.queueManager}`;
  reportOnce(owner, 'bind', warning('NO_EFFECT', reason, cure));
}

/**
 * Warns of a target that the flow's aliases do not resolve, or that leaves a cluster no instance to
 * choose.
 */
export function checkTargets(plan: Plan): void {
  const puts = (writer: PlannedEnd<OutSettings>): boolean =>
    capabilitiesOf(writer).remoteQueues && !writer.node.disabled;
  for (const writer of plan.writers.values())
    if (puts(writer)) checkTarget(plan, writer, writer, writer.settings);
  for (const request of plan.requests.values())
    if (!request.node.disabled) checkTarget(plan, request, request, request.settings);
  for (const rule of plan.rules.values()) {
    const { targetQueueManager, bind } = rule.settings;
    // Routing that a rule leaves wholly to its out-node was checked with that node.
    if (rule.mapping?.type.to.kind !== 'queue' || (!targetQueueManager && bind === 'asQueue')) continue;
    for (const writer of rule.writers.filter((one) => puts(one) && one.settings.kind === 'rule'))
      checkTarget(plan, rule, writer, routingOf(rule.settings, writer.settings));
  }
}
