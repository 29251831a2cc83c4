import { appendFileSync } from 'node:fs';
import path from 'node:path';
import { quote } from '../common/diagnostics';
import { Fault, faultOf, textOf } from '../common/errors';
import { keepTrying } from '../engine/retry';
import { WRITE_FAILED_CURE } from '../state/json-file';
import type { LockGuard } from '../state/lock-guard';
import type { Ends } from './ends';
import type { StateEntry } from './entries';
import { RegisteredState, type StateHost } from './registered-state';
import { resolveState, type Assumption, type Findings } from './resolve';
import { salvageLocked } from './salvage';
import { remove, settle } from './settle';
import { StateFile } from './state-file';

const RECORD_FILE = 'amlen-mq-resolutions.jsonl';
/** For a server that accepts a connection and then says nothing. */
const RESOLVE_MS = 120_000;

const NOT_IN_DOUBT = new Fault(
  'busy',
  'NOT_IN_DOUBT',
  'That rule has nothing in doubt any more, so nothing was done',
  'Look again at the list.',
);

const NOT_ACTIVE = new Fault(
  'busy',
  'NOT_ACTIVE',
  'This Node-RED has lost the lock, so nothing was done',
  'Resolve it on the active one.',
);

/** `running`: a consumer uses it. `kept`: its rule may run again. `gone`: it is to be settled and removed. */
export type Use = 'running' | 'kept' | 'gone';

interface RegistryOptions extends Omit<StateHost, 'record' | 'warn'> {
  userDir: string | undefined;
  endsOf(entry: StateEntry): Ends;
  locks?: LockGuard;
  log: Record<'info' | 'warn', (text: string) => void>;
}

const describe = ({ ownerName, queue }: StateEntry): string => `The state of ${quote(ownerName)} on ${queue}`;

/** For a state whose rule may run again. The packet ids of an MQTT source lock nothing, and its session is best left alone. */
export const needsSettling = ({ isIdle, role }: StateEntry): boolean => !isIdle && role !== 'from-mqtt';

/** Knows the states that this Node-RED has made, and looks after those that no running rule uses. */
export class StateRegistry {
  readonly #options: RegistryOptions;
  readonly #file: StateFile;
  readonly #host: StateHost;
  readonly #states = new Map<string, RegisteredState>();
  readonly #tasks = new Map<RegisteredState, { stopping: AbortController; finished: Promise<void> }>();
  readonly #salvages = new Map<RegisteredState, AbortController>();

  constructor(options: RegistryOptions) {
    const { userDir, log } = (this.#options = options);
    this.#file = new StateFile(userDir, log.warn);
    this.#host = {
      ...options,
      record: (changed, entry) => this.#write([...this.#recordedBut(changed), entry]),
      warn: ({ ownerName }, text) => log.warn(`Rule ${quote(ownerName)}: ${text}`),
    };
    for (const entry of this.#file.entries)
      this.#states.set(entry.key, new RegisteredState(entry, this.#host, true));
  }

  get all(): RegisteredState[] {
    return [...this.#states.values()];
  }

  /** For a consumer that is about to connect. */
  async claim(planned: StateEntry): Promise<RegisteredState> {
    const known = this.#states.get(planned.key);
    if (known) await this.#stopTask(known);
    const state = this.#states.get(planned.key) ?? new RegisteredState(planned, this.#host, false);
    this.#states.set(planned.key, state);
    state.isLeftover = false;
    state.note({ ownerName: planned.ownerName, lock: this.#options.locks?.lockOf(planned) });
    return state;
  }

  /** Call it at each deploy, once the consumers that the flow no longer has have stopped. */
  review(useOf: (entry: StateEntry) => Use): void {
    const { locks } = this.#options;
    for (const state of this.all) {
      if (locks?.mayTouch(state.entry) === false) {
        state.isLeftover = false;
        state.noteRecovered();
        continue;
      }
      state.note({ lock: locks?.lockOf(state.entry) });
      const use = useOf(state.entry);
      state.isLeftover = use === 'gone';
      if (use === 'gone' && !state.isRecorded) this.#drop(state);
      else if (use === 'gone' || (use === 'kept' && needsSettling(state.entry))) this.#startTask(state);
      this.#startSalvage(state);
    }
  }

  /** Takes these in place of those that are recorded with the lock. Nothing may be working on either. */
  replaceUnder(lock: string, entries: readonly StateEntry[]): void {
    const former = this.all.filter(
      ({ entry }) => entry.lock === lock || entries.some(({ key }) => key === entry.key),
    );
    if (former.length + entries.length === 0) return;
    for (const { entry } of former) this.#states.delete(entry.key);
    for (const entry of entries)
      this.#states.set(entry.key, new RegisteredState({ ...entry, lock }, this.#host, true));
    try {
      this.#write(this.#recordedBut(undefined));
    } catch (error) {
      // The lock's record has them, and a rule that cannot record its state says so itself.
      this.#options.log.warn(textOf(error));
    }
  }

  /** Stops its work until the next review. */
  async suspend(): Promise<void> {
    for (const stopping of this.#salvages.values()) stopping.abort();
    await Promise.all([...this.#tasks.keys()].map((state) => this.#stopTask(state)));
  }

  /** Resolves once no leftover that matches has work in doubt. It rejects with the fault of one that is stuck. */
  async settled(matches: (entry: StateEntry) => boolean, signal: AbortSignal): Promise<void> {
    for (;;) {
      signal.throwIfAborted();
      const state = this.all.find(({ isLeftover, entry }) => isLeftover && !entry.isIdle && matches(entry));
      if (!state) return;
      const { kind, reason, cure } = state.doubt?.fault ?? {};
      if (kind) {
        const why = `its earlier work is in doubt, and must be settled first: ${reason ?? ''}`;
        throw new Fault(kind, 'EARLIER_WORK_IN_DOUBT', why, `${cure ?? ''} The sidebar lists it.`);
      }
      await state.settled.waitUnlessAborted(signal);
    }
  }

  /** For an operator. Rejects with a Fault. */
  async resolve(key: string, assume: Assumption, user: string | undefined): Promise<Findings> {
    const state = this.#states.get(key);
    if (!state?.doubt) throw NOT_IN_DOUBT;
    const hadTask = this.#tasks.has(state);
    await this.#stopTask(state);
    const signal = AbortSignal.timeout(RESOLVE_MS);
    try {
      return await state.exclusively(signal, () => this.#resolve(state, assume, user, signal));
    } finally {
      this.#startSalvage(state);
      if (hadTask && this.#states.has(key) && (state.isLeftover || !state.entry.isIdle))
        this.#startTask(state);
    }
  }

  /** For a queue manager that has lost everything, as the sandbox does when it stops. */
  forget(isGone: (entry: StateEntry) => boolean): void {
    for (const state of this.all.filter(({ entry }) => isGone(entry))) {
      this.#unrecord(state);
      state.note({ stateId: undefined, isIdle: true, locked: undefined });
      state.noteRecovered();
      if (state.isLeftover) void this.#stopTask(state).then(() => this.#drop(state));
    }
  }

  async #resolve(
    state: RegisteredState,
    assume: Assumption,
    user: string | undefined,
    signal: AbortSignal,
  ): Promise<Findings> {
    const { entry, doubt } = state;
    if (!doubt) throw NOT_IN_DOUBT;
    let findings!: Findings;
    const { locks, log } = this.#options;
    const record = (found: Findings): void => {
      // Finding out can take minutes, and another instance may have taken over meanwhile.
      if (locks?.mayTouch(entry) === false) throw NOT_ACTIVE;
      const { code, reason } = doubt.fault;
      this.#append({
        at: new Date().toISOString(),
        user,
        assume,
        code,
        reason,
        state: entry,
        ...(findings = found),
      });
    };
    await resolveState(state, this.#options.endsOf(entry), { assume, record }, signal);
    state.update({ stateId: undefined, isIdle: true });
    state.noteRecovered();
    if (state.isLeftover) this.#drop(state);
    const by = user === undefined ? 'an operator' : quote(user);
    log.warn(`${describe(entry)} was resolved by ${by}, and ${RECORD_FILE} has the record.`);
    await locks?.saved().catch((error: unknown) => {
      log.warn(`The next active Node-RED may show that doubt again, as ${faultOf(error).reason}.`);
    });
    return findings;
  }

  #append(record: object): void {
    const { userDir } = this.#options;
    try {
      // It can hold the messages of an outbox.
      if (userDir)
        appendFileSync(path.join(userDir, RECORD_FILE), `${JSON.stringify(record)}\n`, {
          mode: 0o600,
          flush: true,
        });
    } catch (error) {
      const reason = `That cannot be recorded in ${RECORD_FILE} (${textOf(error)}), so nothing was done`;
      throw new Fault('busy', 'RESOLUTION_NOT_RECORDED', reason, WRITE_FAILED_CURE);
    }
  }

  #startTask(state: RegisteredState): void {
    const earlier = this.#stopTask(state);
    const stopping = new AbortController();
    const { signal } = stopping;
    const { log } = this.#options;
    let logged = '';
    const work = async (): Promise<void> => {
      const ends = this.#options.endsOf(state.entry);
      if (!state.entry.isIdle) await settle(state, ends, signal);
      if (!state.isLeftover) return;
      await state.exclusively(signal, () => remove(state, ends, signal));
      this.#drop(state);
      log.info(`${describe(state.entry)} is settled and removed.`);
    };
    const onFault = (fault: Fault): void => {
      state.noteFault(fault);
      state.settled.notify();
      if (logged !== fault.code) log.warn(`${describe(state.entry)} cannot be settled yet: ${fault.message}`);
      logged = fault.code;
    };
    const finished = earlier.then(async () => {
      await keepTrying(work, { signal, onFault });
      if (this.#tasks.get(state)?.stopping === stopping) this.#tasks.delete(state);
    });
    this.#tasks.set(state, { stopping, finished });
  }

  /** It runs beside the state's rule, and outlasts that. */
  #startSalvage(state: RegisteredState): void {
    if (!state.entry.locked || this.#salvages.get(state)?.signal.aborted === false) return;
    const stopping = new AbortController();
    const { signal } = stopping;
    this.#salvages.set(state, stopping);
    const work = async (): Promise<void> => {
      await salvageLocked(state, this.#options.endsOf(state.entry), signal);
      this.#salvages.delete(state);
      if (state.isLeftover) this.#startTask(state);
    };
    // An outage shows in the rule's own status.
    void keepTrying(work, { signal, onFault: () => undefined });
  }

  async #stopTask(state: RegisteredState): Promise<void> {
    const task = this.#tasks.get(state);
    task?.stopping.abort();
    await task?.finished;
  }

  #drop(state: RegisteredState): void {
    if (state.entry.locked) return;
    this.#unrecord(state);
    this.#states.delete(state.entry.key);
    state.settled.notify();
  }

  #unrecord(state: RegisteredState): void {
    try {
      if (state.isRecorded) this.#write(this.#recordedBut(state));
    } catch (error) {
      // The next start finds nothing left to remove.
      this.#options.log.warn(textOf(error));
    }
    state.isRecorded = false;
  }

  #write(entries: StateEntry[]): void {
    this.#file.write(entries);
    this.#options.locks?.save();
  }

  #recordedBut(except: RegisteredState | undefined): StateEntry[] {
    return this.all.filter((state) => state.isRecorded && state !== except).map(({ entry }) => entry);
  }
}
