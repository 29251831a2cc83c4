import { LRUCache } from 'lru-cache';
import { Semaphore } from '../../common/concurrency';
import type { Fault } from '../../common/errors';
import { InUse, type Received } from '../../engine/source';
import type { Conversion } from '../../rules/rule-types';
import { MQC } from './constants';
import { fromMq } from './convert/from-mq';
import { addressOf, nameOfInput, openInput, survivesClosing, type MqInput } from './input';
import { InputSession, type SessionOwner } from './input-session';
import type { PendingRequests } from './pending-requests';
import { Load } from './process/load';
import { closedFault, connect } from './process/open-session';
import { faultOfMq, hasReason } from './reasons';
import type { MqTarget } from './session';
import { BackedOut, Uncommitted } from './unit-of-work';

const NEVER_ABORTS = new AbortController().signal;

/** By connection and input, since a source is made anew at each connect. */
const loads = new WeakMap<MqTarget['settings'], LRUCache<string, Load>>();
const MAX_LOADS = 1000;

function loadOf({ settings }: MqTarget, input: MqInput): Load {
  const known = loads.get(settings) ?? new LRUCache({ max: MAX_LOADS, memoMethod: () => new Load() });
  loads.set(settings, known);
  return known.memo(`${nameOfInput(input)} ${input.selector ?? ''}`);
}

/** What to read, and how to decode it. */
export interface Reading {
  input: MqInput;
  requests: PendingRequests;
  /** Default: `full`. */
  conversion?: Conversion;
  nelAsLineFeed?: boolean;
}

export type SessionEvents = Pick<SessionOwner, 'onChange' | 'onUnitEnded' | 'onNoRoomToMove' | 'onLost'>;

/** How the sessions of a source get: there is just one, or they take turns, or they get at the same time. */
type Gets = 'alone' | 'in-turn' | 'together';

/** Otherwise one session could get what another has backed out in order to commit it. */
function turnsFor(gets: Gets): Pick<SessionOwner, 'getting' | 'exclusively'> {
  if (gets === 'alone') return { getting: (task) => task(), exclusively: (task) => task() };
  const turns = new Semaphore(1);
  const running = new Set<Promise<void>>();
  const exclusively: SessionOwner['exclusively'] = (task) =>
    turns.run(NEVER_ABORTS, () => Promise.allSettled(running).then(task));
  const together: SessionOwner['getting'] = async (task) => {
    const { get } = await turns.run(NEVER_ABORTS, () => {
      const begun = { get: task() };
      running.add(begun.get);
      return Promise.resolve(begun);
    });
    await get.finally(() => running.delete(get));
  };
  return { getting: gets === 'together' ? together : exclusively, exclusively };
}

/** The connections of one source, each with a unit of work. If one is lost, the source is. */
export class InputSessions {
  readonly all: InputSession[] = [];
  readonly backedOut = new BackedOut();
  lost: Fault | undefined;
  readonly #owner: SessionOwner;

  /** `onLost` is called once. */
  constructor(reading: Reading, gets: Gets, events: SessionEvents) {
    const { input, requests, conversion, nelAsLineFeed } = reading;
    const address = addressOf(input);
    this.#owner = {
      ...events,
      input,
      backedOut: this.backedOut,
      decode: (raw, now) =>
        new Uncommitted(raw, fromMq(raw, { input: address, requests, conversion, nelAsLineFeed, now })),
      ...turnsFor(gets),
      onLost: (fault) => {
        if (this.lost) return;
        this.lost = fault;
        events.onLost(fault);
      },
    };
  }

  get isEmpty(): boolean {
    return this.all.every(({ unit }) => unit.size === 0);
  }

  /** Of all the units of work together. */
  get totals(): { size: number; bytes: number; unacknowledged: number } {
    let [size, bytes, unacknowledged] = [0, 0, 0];
    for (const { unit } of this.all) {
      size += unit.size;
      bytes += unit.bytes;
      unacknowledged += unit.unacknowledged;
    }
    return { size, bytes, unacknowledged };
  }

  /** One that can start a unit of work now. */
  get free(): InputSession | undefined {
    return this.all.find(({ isIdle, unit }) => isIdle && unit.size === 0);
  }

  /** Rejects with a Fault, leaving that connection closed. */
  add(
    target: MqTarget,
    signal: AbortSignal,
    skipsRetained: boolean,
  ): Promise<{ session: InputSession; resumed: boolean }> {
    const { input } = this.#owner;
    let opened: InputSession | undefined;
    const onLost = (fault: Fault): void => void opened?.lose(fault);
    // Messages in flight that are back on the queue must not go to another reader.
    const mayReopen = (): boolean => opened?.unit.size === 0;
    // What waits on a subscription that is not durable would end with a neighbour's stuck call.
    const sharing = survivesClosing(input) ? { load: loadOf(target, input), mayReopen } : undefined;
    return connect(target, { signal, onLost, sharing }, nameOfInput(input), async (session) => {
      const { handle, resumed } = await openInput(session, input, skipsRetained).catch((error: unknown) => {
        const isInUse = hasReason(error, MQC.MQRC_SUBSCRIPTION_IN_USE);
        throw isInUse ? new InUse(faultOfMq(error, nameOfInput(input))) : error;
      });
      opened = new InputSession(session, handle, this.#owner);
      this.all.push(opened);
      return { session: opened, resumed };
    });
  }

  /** The one whose unit of work has the message. */
  of(received: Received): InputSession | undefined {
    return this.all.find(({ unit }) => unit.find(received));
  }

  /** False if no unit of work waits for it. */
  acknowledge(received: Received): boolean {
    if (this.all.some((session) => session.acknowledge(received))) return true;
    this.backedOut.acknowledge(received);
    return false;
  }

  async deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    const session = this.of(received) ?? this.all[0];
    if (!session) throw closedFault();
    await session.deadLetter(received, target, why);
  }

  async backlog(onBackoutQueue: (name: string) => void): Promise<number | undefined> {
    const { kind, selector } = this.#owner.input;
    // A queue's depth also counts what the selector leaves. A subscription is sent only what matches.
    if (kind === 'queue' && selector?.trim()) return undefined;
    const depth = await (this.all.find(({ isIdle }) => isIdle) ?? this.all[0])?.depth(onBackoutQueue);
    if (depth === undefined) return undefined;
    // MQ's depth leaves out what a unit of work has got.
    const open = this.all.filter(({ isSuspended }) => !isSuspended);
    return open.reduce((left, { unit }) => left + unit.unacknowledged, depth);
  }

  async release(): Promise<void> {
    await Promise.all(this.all.map((session) => session.release()));
    this.backedOut.forget(({ isRead, acknowledged }) => isRead && !acknowledged);
  }

  async close(): Promise<void> {
    await Promise.all(this.all.map((session) => session.close()));
  }
}
