import { isError } from '../../../lib/common/diagnostics';
import { Fault } from '../../../lib/common/errors';
import { planLocks, type LockPlan, type PlannedLock } from '../../../lib/config/locks';
import type { Plan } from '../../../lib/config/plan';
import { HELD_ELSEWHERE } from '../../../lib/connectors/mq/lock/faults';
import { seekLocks } from '../../../lib/connectors/mq/lock/lock-group';
import { LOCK_TIMES, QueueLock } from '../../../lib/connectors/mq/lock/queue-lock';
import type { MqTarget } from '../../../lib/connectors/mq/session';
import { STARTING, type Health } from '../../../lib/engine/health';
import { pause } from '../../../lib/engine/retry';
import { sharesAddress } from '../../../lib/rules/names';
import type { Red } from '../red';
import { serverProblems, type Servers } from '../servers';
import { logLine } from '../status';
import type { Handover } from './handover';

/** Reads sources that may be under a lock. */
export interface LockUser {
  /**
   * Stops what has no lock any more, which is urgent if that was not released. Resolves when all that it has
   * ever stopped is over.
   */
  standBy(isUrgent: boolean): Promise<unknown>;
}

interface Known {
  lock: QueueLock;
  planned: PlannedLock;
  /** Why its group is not complete. */
  fault?: Fault;
  /** As last announced. */
  wasHeld: boolean;
  shown: string;
  /** What seeks it, or waits to release it. Locks of one group have the same. */
  task?: { key: string; stopping: AbortController; finished: Promise<void> };
}

/** Holds the flow's locks across deploys, and says which nodes may work. */
export class Standby {
  /** Set by the deployer. */
  onChange: () => void = () => undefined;

  readonly #servers: Servers;
  readonly #handover: () => Handover;
  readonly #log: Red['log'];
  readonly #known = new Map<string, Known>();
  readonly #users = new Set<LockUser>();
  #locks: LockPlan = { groups: [], byNode: new Map(), reading: new Set() };
  #stopped: Promise<unknown> = Promise.resolve();

  constructor(servers: Servers, handover: () => Handover, log: Red['log']) {
    this.#servers = servers;
    this.#handover = handover;
    this.#log = log;
  }

  /** Call the result once the user has stopped for good. */
  add(user: LockUser): () => void {
    this.#users.add(user);
    return () => this.#users.delete(user);
  }

  /** Why a rule, in-node, out-node or definition must touch nothing. Undefined if it may work. */
  healthOf(id: string): Health | undefined {
    const missing = (this.#locks.byNode.get(id) ?? []).find((name) => !this.#isHeld(name));
    return missing === undefined ? undefined : this.#healthOfLock(this.#known.get(missing));
  }

  /** The lock with which a subscription or a state is recorded. One whose owner has gone keeps its own. */
  lockOf({ owner, lock }: { owner: string; lock?: string }): string | undefined {
    const [first] = this.#locks.byNode.get(owner) ?? [];
    if (first !== undefined) return first;
    // An owner that is unwired or disabled shows no lock, and another instance may still run it.
    return this.#locks.reading.has(owner) ? undefined : lock;
  }

  /** False for a subscription or a state that another instance may be using. */
  mayTouch(entry: { owner: string; lock?: string }): boolean {
    const lock = this.lockOf(entry);
    return (lock === undefined || this.#isHeld(lock)) && !this.healthOf(entry.owner);
  }

  /** False for a lock that this Node-RED neither holds nor tries for. */
  isSought(name: string | undefined): boolean {
    return this.#locks.groups.flat().some((lock) => lock.name === name);
  }

  /** A subscription or a state has changed. */
  save(): void {
    for (const { lock } of this.#known.values()) lock.save();
  }

  /** Resolves once the next holder of each lock would get what is recorded now. Rejects with a Fault. */
  async saved(): Promise<void> {
    await Promise.all(
      [...this.#known.values()].flatMap(({ lock, wasHeld }) => (wasHeld ? lock.saved() : [])),
    );
  }

  /** Call it before any participant applies the plan. A lock that the flow still needs stays held. */
  apply(plan: Plan): void {
    this.#locks = planLocks(plan);
    for (const group of this.#locks.groups) {
      const members = group.map((planned) => this.#known.get(planned.name) ?? this.#create(planned));
      const moved = members.filter(
        ({ planned }, at) => !sharesAddress(planned.addresses, group[at]?.addresses ?? []),
      );
      members.forEach((known, at) => (known.planned = group[at] ?? known.planned));
      // A connection that was made anew may have mended settings, which are tried at once.
      const key = JSON.stringify(group.map(({ name, server }) => [name, this.#servers.serialOf(server)]));
      if (members.every(({ task }) => task?.key === key)) continue;
      const released = Promise.all(moved.map(({ lock }) => lock.release()));
      this.#run(members, key, (signal) => released.then(() => this.#seek(members, signal)));
    }
  }

  /** Call it after the review. It lets go of the locks that the flow no longer needs, once their removals are done. */
  releaseUnused(): void {
    for (const [name, known] of this.#known) {
      if (this.isSought(name) || known.task?.key === '') continue;
      this.#run([known], '', async (signal) => {
        while (!signal.aborted && known.wasHeld && this.#handover().hasWork(name))
          await pause(LOCK_TIMES.intervalMs, signal);
        if (!signal.aborted) await known.lock.release();
      });
    }
  }

  /** For flows that have stopped. The locks are sought again at the next `apply`. */
  async releaseAll(): Promise<void> {
    const all = [...this.#known.values()];
    for (const known of all) {
      known.task?.stopping.abort();
      // A try that was under way can still claim it.
      const released = known.lock.release();
      this.#run([known], 'stopped', () => released.then(() => known.lock.release()));
    }
    await Promise.all(all.map(async ({ task }) => task?.finished));
  }

  /** As last announced, so that whatever is stopped for it also hears of its return. */
  #isHeld(name: string): boolean {
    return this.#known.get(name)?.wasHeld === true;
  }

  #healthOfLock(known: Known | undefined): Health {
    const fault = known?.lock.fault ?? known?.fault;
    if (!fault) return STARTING;
    if (fault.code === HELD_ELSEWHERE) return { state: 'standby', fault };
    return { state: fault.code === 'LOCK_TAKING_OVER' ? 'starting' : 'waiting', fault };
  }

  #create(planned: PlannedLock): Known {
    const { name, queue } = planned;
    const lock = new QueueLock(name, queue, {
      target: () => this.#targetOf(known.planned),
      content: () => this.#handover().contentOf(name, this.#ownersUnder(name)),
      adopt: (content, wasReleased) =>
        this.#handover().adopt(planned, this.#ownersUnder(name), content, wasReleased),
      onChange: () => this.#announce(known),
      stopped: () => this.#whenStopped(),
    });
    const known: Known = { lock, planned, wasHeld: false, shown: '' };
    this.#known.set(name, known);
    return known;
  }

  #ownersUnder(name: string): string[] {
    return [...this.#locks.byNode].flatMap(([id, [first]]) => (first === name ? id : []));
  }

  #targetOf({ server: id, name }: PlannedLock): MqTarget {
    const server = this.#servers.get(id);
    const problem = serverProblems({ side: 'mq', server: id }, server).find(isError);
    if (problem) throw Fault.from('config', problem);
    if (server?.target) return server.target;
    throw new Fault(
      'config',
      'LOCK_UNSUPPORTED',
      `its driver cannot hold the lock ${name}`,
      'Choose another driver.',
    );
  }

  /** Starts a task for these locks, once their former tasks have ended. */
  #run(members: readonly Known[], key: string, work: (signal: AbortSignal) => Promise<void>): void {
    const earlier = members.flatMap(({ task }) => task ?? []);
    for (const { stopping } of earlier) stopping.abort();
    const stopping = new AbortController();
    const finished = Promise.all(earlier.map((task) => task.finished)).then(() => work(stopping.signal));
    for (const known of members) known.task = { key, stopping, finished };
  }

  #seek(members: readonly Known[], signal: AbortSignal): Promise<void> {
    const onFault = (fault: Fault | undefined): void => {
      for (const known of members) {
        known.fault = fault;
        this.#announce(known);
      }
    };
    const onHeldElsewhere = ({ name }: QueueLock): void => this.#handover().forget(name);
    const host = { stopped: () => this.#whenStopped(), onFault, onHeldElsewhere };
    return seekLocks(
      members.map(({ lock }) => lock),
      host,
      signal,
    );
  }

  async #whenStopped(): Promise<void> {
    await this.#stopped;
  }

  #announce(known: Known): void {
    const { isHeld, name } = known.lock;
    const { state, fault } = this.#healthOfLock(known);
    const shown = isHeld ? 'held' : `${state} ${fault?.code ?? ''}`;
    if (shown === known.shown) return;
    const { wasHeld } = known;
    [known.wasHeld, known.shown] = [isHeld, shown];
    if (wasHeld) {
      const stopping = [...this.#users].map((user) => user.standBy(known.lock.fault !== undefined));
      this.#stopped = Promise.all([this.#stopped, this.#handover().suspend(), ...stopping]).then(
        () => undefined,
      );
    }
    if (isHeld) this.#log.info(`Active: this Node-RED holds the lock ${name}.`);
    else if (state === 'standby') this.#log.info(`Standby: ${fault?.message ?? ''}`);
    else if (fault && state === 'waiting')
      this.#log.warn(
        logLine(`${wasHeld ? 'Lost' : 'Cannot take'} the lock ${name}, so its rules wait`, fault),
      );
    else if (wasHeld) this.#log.info(`Releasing the lock ${name}.`);
    this.onChange();
  }
}
