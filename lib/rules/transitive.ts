import { rootOf } from './names';
import { isWithin, mapName, takes, type Mapping } from './routing';
import type { End } from './rule-types';

/** One way in which a rule moves messages between servers. A rule can have several. */
export interface Hop<R> {
  rule: R;
  mapping: Mapping;
  /** Names for the brokers or queue managers at each end. Two ends meet if they share a name. */
  from: readonly string[];
  to: readonly string[];
}

/** The names that messages can have at some point: one name, or a root and all below it. */
interface Names {
  name: string;
  subtree: boolean;
}

/** Some messages that have crossed `hops`, and now have these names. */
interface Journey<R> {
  hops: Hop<R>[];
  last: Hop<R>;
  names: Names;
}

export interface Transitive<R> {
  /** `loop`: a message can cross one rule twice. `chain`: it comes back to the server it left, and stops. */
  kind: 'loop' | 'chain';
  /** Each rule on the way, once. */
  hops: Hop<R>[];
}

/** Bounds the search from one hop. Only dozens of rules that all feed one another come near it. */
const MAX_JOURNEYS = 2000;

export const meet = (some: readonly string[], others: readonly string[]): boolean =>
  some.some((name) => others.includes(name));
const isQueue = (end: End): boolean => end.kind === 'queue';

function everythingOf({ type, source }: Mapping): Names {
  return type.from.kind === 'subtree'
    ? { name: rootOf(source), subtree: true }
    : { name: source, subtree: false };
}

/** Those of `names` that the mapping takes. */
function narrow(names: Names, mapping: Mapping): Names | undefined {
  const source = everythingOf(mapping);
  if (names.subtree && isWithin(source.name, names.name)) return source;
  return (source.subtree || !names.subtree) && takes(mapping, names.name) ? names : undefined;
}

function carry(names: Names, mapping: Mapping): Names {
  const name = mapName(mapping, names.name);
  const subtree = names.subtree && mapping.type.to.kind === 'subtree';
  const isWholeSource = subtree && names.name === rootOf(mapping.source);
  return { name: isWholeSource ? rootOf(name) : name, subtree };
}

function begin<R>(hop: Hop<R>): Journey<R> {
  return { hops: [hop], last: hop, names: carry(everythingOf(hop.mapping), hop.mapping) };
}

function extend<R>({ hops, last, names }: Journey<R>, next: Hop<R>): Journey<R> | undefined {
  const [written, read] = [last.mapping.type.to, next.mapping.type.from];
  if (written.side !== read.side || isQueue(written) !== isQueue(read) || !meet(last.to, next.from))
    return undefined;
  const taken = narrow(names, next.mapping);
  return taken && { hops: [...hops, next], last: next, names: carry(taken, next.mapping) };
}

type Successors<R> = ReadonlyMap<Hop<R>, Hop<R>[]>;

/** The journeys from one hop, shortest first. Only the first hop is ever crossed again, which ends a journey. */
function* journeysFrom<R>(
  first: Hop<R>,
  successors: Successors<R>,
  within: ReadonlySet<Hop<R>>,
): Generator<Journey<R>> {
  const queue = [begin(first)];
  const seen = new Map<Hop<R>, Set<string>>();
  for (const journey of queue) {
    for (const next of successors.get(journey.last) ?? []) {
      if (!within.has(next) || journey.hops.includes(next, 1)) continue;
      const longer = extend(journey, next);
      if (!longer) continue;
      const known = seen.get(next) ?? new Set();
      const key = JSON.stringify(longer.names);
      if (known.has(key)) continue;
      seen.set(next, known.add(key));
      yield longer;
      if (next !== first && queue.length < MAX_JOURNEYS) queue.push(longer);
    }
  }
}

function hopsThatCanReach<R>(goal: Hop<R>, successors: Successors<R>): Set<Hop<R>> {
  const reaching = new Set([goal]);
  for (const reached of reaching) {
    for (const [hop, nexts] of successors) if (nexts.includes(reached)) reaching.add(hop);
  }
  return reaching;
}

/** For each rule on a loop, its shortest loop; for each other rule on a chain, one such chain. */
export function findTransitive<R>(hops: readonly Hop<R>[]): Map<R, Transitive<R>> {
  const successors: Successors<R> = new Map(
    hops.map((hop) => [hop, hops.filter((next) => extend(begin(hop), next))]),
  );
  const found = new Map<R, Transitive<R>>();
  const record = (transitive: Transitive<R>): void => {
    for (const { rule } of transitive.hops) if (!found.has(rule)) found.set(rule, transitive);
  };

  for (const first of hops) {
    if (found.has(first.rule)) continue;
    for (const journey of journeysFrom(first, successors, hopsThatCanReach(first, successors))) {
      if (journey.last !== first) continue;
      record({ kind: 'loop', hops: journey.hops.slice(0, -1) });
      break;
    }
  }

  // Rules on a loop never run, so they carry no chain.
  const running = new Set(hops.filter(({ rule }) => !found.has(rule)));
  for (const first of running) {
    for (const journey of journeysFrom(first, successors, running)) {
      const sameSide = journey.last.mapping.type.to.side === first.mapping.type.from.side;
      if (sameSide && meet(journey.last.to, first.from)) record({ kind: 'chain', hops: journey.hops });
    }
  }
  return found;
}
