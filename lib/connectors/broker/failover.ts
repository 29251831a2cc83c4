// Picks a host from a broker's list.
import { Fault, faultOf } from '../../common/errors';
import { addressOf, hostsOf, type BrokerTarget } from './target';

/** By broker, the host that last accepted a connection. A dead host is then not waited for each time. */
const lastGood = new WeakMap<BrokerTarget, BrokerTarget>();

export function hostsInOrder(target: BrokerTarget, first = lastGood.get(target)): BrokerTarget[] {
  const hosts = hostsOf(target);
  return first ? [first, ...hosts.filter((host) => host !== first)] : hosts;
}

/** A refusal that needs someone to act says more than an outage. */
export function faultOfAll(faults: readonly Fault[]): Fault {
  const telling = faults.find(({ kind }) => kind !== 'connection') ?? (faults.length === 1 && faults[0]);
  if (telling) return telling;
  const { code, cure } = faultOf(faults[0]);
  return new Fault('connection', code, faults.map(({ reason }) => reason).join('; '), cure);
}

/** Resolves with what `open` gives for the first host that accepts. Rejects with a Fault. */
export async function onAnyHost<Opened>(
  target: BrokerTarget,
  signal: AbortSignal,
  open: (host: BrokerTarget) => Promise<Opened>,
): Promise<Opened> {
  const faults: Fault[] = [];
  for (const host of hostsInOrder(target)) {
    try {
      const opened = await open(host);
      lastGood.set(target, host);
      return opened;
    } catch (error) {
      if (signal.aborted) throw error;
      faults.push(faultOf(error));
    }
  }
  throw faultOfAll(faults);
}

export const namesOf = (hosts: readonly BrokerTarget[]): string => hosts.map(addressOf).join(' and ');
