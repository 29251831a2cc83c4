// Which MQ process a connection belongs in. Nothing here starts a process or calls MQ.

/** Polls take turns, so with more the last would wait too long on a link with some delay. */
const QUIET_PER_PROCESS = 16;

/** The connections of one process, without the one that is being placed. */
interface Occupancy {
  busy: number;
  quiet: number;
  /** A connect has failed in it. IBM's client reads a renewed key repository only in a new process. */
  hasFailed: boolean;
}

type Place = number | 'new';

/** Busy and quiet connections mix only if there is no other way. Lower is better. */
function rank({ busy, quiet, hasFailed }: Occupancy, isBusy: boolean): number[] {
  if (isBusy) return [Number(quiet > 0), Number(hasFailed), busy];
  // Quiet ones fill one process before the next.
  return [Number(busy > 0), Number(hasFailed), busy, quiet < QUIET_PER_PROCESS ? -quiet : quiet];
}

function compare(one: number[], other: number[]): number {
  return one.map((value, index) => value - (other[index] ?? 0)).find(Boolean) ?? 0;
}

/** The index of the best of `processes`, which is `own` if no other is better. */
export function placeFor(
  isBusy: boolean,
  processes: readonly Occupancy[],
  limit: number,
  own?: number,
): Place {
  // Half of the limit is kept for busy ones.
  const ofQuiet = processes.filter(({ busy, hasFailed }) => busy === 0 && !hasFailed).length;
  const mayStart = processes.length < limit && (isBusy || ofQuiet < limit / 2);
  const ranks: [Place, number[]][] = processes.map((process, index) => [index, rank(process, isBusy)]);
  if (mayStart) ranks.push(['new', rank({ busy: 0, quiet: 0, hasFailed: false }, isBusy)]);
  ranks.sort(([one, a], [other, b]) => compare(a, b) || Number(other === own) - Number(one === own));
  return ranks[0]?.[0] ?? 'new';
}

export interface Placed {
  readonly isBusy: boolean;
  readonly canMove: boolean;
}

export interface Occupied<Member extends Placed> {
  members: readonly Member[];
  hasFailed: boolean;
}

export function occupancyOf({ members, hasFailed }: Occupied<Placed>, without?: Placed): Occupancy {
  const others = members.filter((member) => member !== without);
  const busy = others.filter(({ isBusy }) => isBusy).length;
  return { busy, quiet: others.length - busy, hasFailed };
}

/** A connection that has a better place. Busy ones come first, since one that leaves saves its neighbours a move. */
export function nextMove<Member extends Placed>(
  processes: readonly Occupied<Member>[],
  limit: number,
): Member | undefined {
  const all = processes.map((process) => occupancyOf(process));
  for (const isBusy of [true, false]) {
    for (const [own, process] of processes.entries()) {
      const member = process.members.find((one) => one.isBusy === isBusy && one.canMove);
      if (!member) continue;
      const others = { ...occupancyOf(process, member), hasFailed: false };
      // Packing quiet ones more tightly is not worth a connect, unless that ends a process.
      if (!isBusy && others.busy === 0 && others.quiet > 0) continue;
      if (placeFor(isBusy, all.with(own, others), limit, own) !== own) return member;
    }
  }
  return undefined;
}
