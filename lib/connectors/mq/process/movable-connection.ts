// The connection of a session. Between two units of work another can take its place, with the same inputs:
// in another process when it has become busy or quiet, or after it was closed for lack of work.
import { setTimeout as sleep } from 'node:timers/promises';
import { Fault } from '../../../common/errors';
import { MQC } from '../constants';
import { faultOfMq } from '../reasons';
import type { GetRequest, InputHandle, MqTarget, RawMessage } from '../session';
import { closedFault, type Connection } from './connection';
import { dial, type Connected, type Dialing, type OnHost } from './dial';
import type { Load } from './load';
import { POLL_MS, type OnPart } from './mq-process';
import { isReached, type Member } from './pool';
import type { OpenInputs, Operations } from './protocol';

export const IDLE_CLOSE_MS = 60_000;
/** Enough for a waiting get to end, and for a healthy queue manager to back out and disconnect. */
const CLOSE_LIMIT_MS = 2500;
/** How long a move waits for the unit of work to end. */
const MOVE_LIMIT_MS = 2000;
const STAY_AFTER_FAILED_MOVE_MS = 60_000;
/** A connect holds up its whole process, so one that took longer is made again only for a busy one. */
const SLOW_CONNECT_MS = 1000;
/** The pause between polls grows with the time since the last message, so that a stream is read promptly. */
const POLL = { share: 0.25, leastMs: 2 };

/** For a session that loses nothing if it must connect again, as it must when a neighbour's call is stuck. */
export interface Sharing {
  load: Load;
  /** False while the caller counts on its inputs staying open, though it has no unit of work. */
  mayReopen?: () => boolean;
  /** A probe closes it after this long without another call. */
  idleCloseMs?: number;
}

export interface SessionContext {
  /** Cancels opening. It has no effect on a session that is already open. */
  signal: AbortSignal;
  /** Called once if the open session's process dies or is killed, or if it cannot reopen. Never for `close`. */
  onLost: (fault: Fault) => void;
  onHost?: OnHost;
  /** Without it the session has a process of its own. */
  sharing?: Sharing;
}

/** Calls run one at a time, in the order made. */
export class MovableConnection implements Member {
  readonly #target: MqTarget;
  readonly #context: SessionContext;
  readonly #limitMs: number;
  readonly #ending = new AbortController();
  #connected!: Connected;
  /** Set while it is closed for lack of work. */
  #closedWith: OpenInputs | undefined;
  /** The connection that is to take its place, and what to call once it has. */
  #successor: { connected: Connected; done: () => void } | undefined;
  #lastTurn: Promise<unknown> = Promise.resolve();
  #turns = 0;
  #calledAt = performance.now();
  /** Of the first get that found nothing, since the latest message. */
  #emptySince: number | undefined;
  #staysUntil = 0;
  #lost: Fault | undefined;
  #closing: Promise<void> | undefined;

  constructor(target: MqTarget, context: SessionContext) {
    this.#target = target;
    this.#context = context;
    this.#limitMs = target.settings.callTimeout * 1000;
  }

  get isBusy(): boolean {
    return this.#context.sharing?.load.isBusy(performance.now()) ?? false;
  }

  get canMove(): boolean {
    const connected = this.#connected as Connected | undefined;
    if (!connected?.pool || !connected.connection.isOpen || this.#ending.signal.aborted) return false;
    const { connection, connectMs } = connected;
    const isWorthIt = this.isBusy || connectMs < SLOW_CONNECT_MS;
    return connection.holds !== 'handles' && isWorthIt && performance.now() >= this.#staysUntil;
  }

  /** Resolves with the queue manager's name. */
  async open(): Promise<string> {
    const { signal, onHost } = this.#context;
    this.#connected = await this.#dial({ signal, onHost });
    return this.#connected.queueManager;
  }

  call<Name extends keyof Operations>(
    name: Name,
    args: Parameters<Operations[Name]>,
    { waitMs = 0, messages = 0 } = {},
  ): Promise<ReturnType<Operations[Name]>> {
    return this.#inTurn(async () => {
      const connection = await this.#ready();
      this.#calledAt = performance.now();
      try {
        return await connection.call(name, args, this.#limitMs + waitMs);
      } finally {
        this.#noteLoad(connection.lastCallMs, messages);
      }
    });
  }

  /** A get that waits would hold up the other connections of its process, so beside those it polls. */
  get(input: InputHandle, request: GetRequest, onPart?: OnPart): Promise<RawMessage[]> {
    return this.#inTurn(async () => {
      const end = performance.now() + request.waitMs;
      let got = 0;
      const takePart: OnPart = (part) => {
        got += part.length;
        onPart?.(part);
      };
      for (let left = request.waitMs; ;) {
        const connection = await this.#ready();
        const isAlone = connection.process.size === 1;
        // Another may join a pooled process at any time.
        const waitMs = !this.#connected.pool ? left : isAlone ? Math.min(left, POLL_MS) : 0;
        const pauseMs = isAlone || left === 0 ? 0 : this.#pauseMs;
        const isResting = pauseMs >= POLL_MS;
        const args: Parameters<Operations['get']> = [input, { ...request, waitMs }, onPart !== undefined];
        const rest = await connection.call(
          'get',
          args,
          this.#limitMs + waitMs,
          takePart,
          isResting ? 'poll' : 'call',
        );
        got += rest.length;
        this.#noteLoad(waitMs > 0 ? 0 : connection.lastCallMs, got);
        this.#emptySince = got > 0 ? undefined : (this.#emptySince ?? performance.now());
        if (got > 0 || waitMs === left || this.#turns > 1) return rest;
        if (pauseMs > 0 && !isResting) await sleep(Math.min(pauseMs, left));
        left = Math.max(0, Math.ceil(end - performance.now()));
        if (isResting && left === 0) return rest;
      }
    });
  }

  /** One that was closed for lack of work counts on the others of its pool to show an outage. */
  probe(...args: Parameters<Operations['probe']>): Promise<void> {
    return this.#inTurn(async () => {
      const { pool } = this.#connected;
      if (this.#closedWith ? pool && isReached(pool.key) : await this.#closeIfIdle()) return;
      await (await this.#ready()).call('probe', args, this.#limitMs);
    });
  }

  /** Closes the queues that it has open through an alias. Later calls wait for `resume`, which must not reject. */
  closeOutputs(alias: string, resume: Promise<void>): Promise<void> {
    const closed = this.#inTurn(async () => {
      if (!this.#closedWith) await this.#connected.connection.call('closeOutputs', [alias], this.#limitMs);
    });
    this.#lastTurn = this.#lastTurn.then(() => resume);
    return closed;
  }

  async move(): Promise<void> {
    this.#staysUntil = performance.now() + STAY_AFTER_FAILED_MOVE_MS;
    const { signal } = this.#ending;
    // The old one works on meanwhile, and stays if this fails.
    const connected = await this.#dial({ signal, host: this.#connected.host }).catch(() => undefined);
    if (!connected) return;
    await new Promise<void>((resolve) => {
      setTimeout(resolve, MOVE_LIMIT_MS).unref();
      this.#successor = { connected, done: resolve };
      if (this.#turns === 0) this.#inTurn(() => this.#ready()).catch(() => resolve());
    });
    if (!this.#successor) return;
    this.#successor = undefined;
    await connected.connection.end();
  }

  /** Calls made earlier run first. If time runs out, the queue manager backs out when the connection ends. */
  close(): Promise<void> {
    const close = async (): Promise<void> => {
      let limit: NodeJS.Timeout | undefined;
      const disconnected = this.#inTurn(() => this.#disconnect()).catch(() => undefined);
      await Promise.race([
        disconnected,
        new Promise((resolve) => (limit = setTimeout(resolve, CLOSE_LIMIT_MS))),
      ]);
      clearTimeout(limit);
      this.#lost ??= closedFault();
      await this.#end(this.#lost);
    };
    return (this.#closing ??= close());
  }

  get #pauseMs(): number {
    const now = performance.now();
    return Math.max((now - (this.#emptySince ?? now)) * POLL.share, POLL.leastMs);
  }

  get #isFree(): boolean {
    return this.#connected.connection.holds === 'nothing' && (this.#context.sharing?.mayReopen?.() ?? true);
  }

  #dial(dialing: Pick<Dialing, 'signal' | 'host' | 'onHost'>): Promise<Connected> {
    return dial(this.#target, {
      ...dialing,
      member: this.#context.sharing && this,
      onProcessEnding: (connection, fault, isCause) => {
        if (connection !== (this.#connected as Connected | undefined)?.connection) return;
        if (isCause) this.#context.sharing?.load.noteStuck(performance.now());
        this.#lose(fault);
      },
    });
  }

  #inTurn<Value>(task: () => Promise<Value>): Promise<Value> {
    if (this.#closing) return Promise.reject(closedFault());
    this.#turns++;
    const turn = this.#lastTurn.then(async () => {
      try {
        if (this.#lost) throw this.#lost;
        return await task();
      } finally {
        this.#turns--;
      }
    });
    this.#lastTurn = turn.catch(() => undefined);
    return turn;
  }

  /** The connection for the next call. */
  async #ready(): Promise<Connection> {
    const [inputs, successor] = [this.#closedWith, this.#successor];
    if (inputs) {
      await this.#orLose(async () =>
        this.#goOnWith(await this.#dial({ signal: this.#ending.signal }), inputs),
      );
    } else if (successor && this.#isFree) {
      this.#successor = undefined;
      await this.#handOver(successor.connected).finally(successor.done);
    }
    return this.#connected.connection;
  }

  /** Puts must go on to the same instance of a cluster queue, or they could be read out of order. */
  async #handOver(next: Connected): Promise<void> {
    try {
      const bindings = await this.#connected.connection.call('bindings', [], this.#limitMs);
      if (await next.connection.call('rebind', [bindings], this.#limitMs).catch(() => false))
        await this.#orLose(async () => this.#goOnWith(next, await this.#disconnect()));
    } finally {
      if (this.#connected !== next) await next.connection.end();
    }
  }

  async #closeIfIdle(): Promise<boolean> {
    const { connection, pool, queueManager } = this.#connected;
    const isIdle = performance.now() - this.#calledAt >= (this.#context.sharing?.idleCloseMs ?? Infinity);
    if (!isIdle || !pool || !this.canMove || !this.#isFree) return false;
    const bindings = await connection.call('bindings', [], this.#limitMs);
    const mayBeInCluster = bindings.some(
      (binding) => binding.queueManager !== queueManager || binding.opening & MQC.MQOO_BIND_ON_OPEN,
    );
    if (mayBeInCluster || pool.openConnections < 2) return false;
    await this.#orLose(async () => (this.#closedWith = await this.#disconnect()));
    return true;
  }

  async #goOnWith(connected: Connected, inputs: OpenInputs): Promise<void> {
    this.#connected = connected;
    this.#closedWith = undefined;
    this.#staysUntil = 0;
    if (this.#lost) await this.#end(this.#lost);
    await connected.connection.call('reopen', [inputs], this.#limitMs);
  }

  async #disconnect(): Promise<OpenInputs> {
    const { connection } = this.#connected;
    try {
      return await connection.call('disconnect', [], this.#limitMs);
    } finally {
      await connection.end();
    }
  }

  /** The caller must not take a failure here for that of its own call. */
  async #orLose(step: () => Promise<unknown>): Promise<void> {
    try {
      await step();
    } catch (error) {
      const cause = faultOfMq(error, `queue manager ${this.#target.settings.queueManager}`);
      throw this.#lose(Fault.from('connection', cause));
    }
  }

  #lose(fault: Fault): Fault {
    if (this.#lost) return this.#lost;
    this.#lost = fault;
    void this.#end(fault);
    if (!this.#closing) this.#context.onLost(fault);
    return fault;
  }

  #end(cause: Fault): Promise<void> {
    this.#ending.abort();
    this.#successor?.done();
    return this.#connected.connection.end(cause);
  }

  #noteLoad(ms: number, messages: number): void {
    this.#context.sharing?.load.note(ms, messages, performance.now());
  }
}
