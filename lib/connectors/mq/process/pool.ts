// The MQ processes that connections with the same host and settings share, and the moves between them.
import type { Connection } from './connection';
import { MqProcess, type ProcessSetup } from './mq-process';
import { nextMove, occupancyOf, placeFor, type Occupied, type Placed } from './placement';

const REVIEW_MS = 250;

/** What has a connection in a pool. */
export interface Member extends Placed {
  /** Connects again in the pool, which then places it anew. Never rejects. */
  move(): Promise<void>;
}

interface Pooled {
  process: MqProcess;
  members: Map<Connection, Member>;
  hasFailed: boolean;
}

const pools = new Map<string, Pool>();

/** Whether any connection with this key is open. */
export const isReached = (key: string): boolean => (pools.get(key)?.openConnections ?? 0) > 0;

export function poolOf(key: string, setup: ProcessSetup, limit: number): Pool {
  const pool = pools.get(key) ?? new Pool(key, setup, limit);
  pools.set(key, pool);
  return pool;
}

/** It ends with its last process. */
export class Pool {
  #processes: Pooled[] = [];
  #isMoving = false;
  readonly #review = setInterval(() => void this.#moveMisplaced(), REVIEW_MS).unref();

  constructor(
    readonly key: string,
    readonly setup: ProcessSetup,
    readonly limit: number,
  ) {}

  get openConnections(): number {
    return this.#processes.flatMap(({ members }) => [...members.keys()]).filter(({ isOpen }) => isOpen)
      .length;
  }

  /** Makes a connection in the process that suits the member. It is not yet connected. */
  place(member: Member, make: (process: MqProcess) => Connection): Connection {
    const others = this.#occupied().map((process) => occupancyOf(process, member));
    const place = placeFor(member.isBusy, others, this.limit);
    const pooled = (place === 'new' ? undefined : this.#processes[place]) ?? this.#start();
    const connection = make(pooled.process);
    pooled.members.set(connection, member);
    return connection;
  }

  noteFailedConnect({ process }: Connection): void {
    for (const pooled of this.#processes) pooled.hasFailed ||= pooled.process === process;
  }

  #start(): Pooled {
    const pooled = { process: new MqProcess(this.setup), members: new Map(), hasFailed: false };
    this.#processes.push(pooled);
    return pooled;
  }

  /** Forgets the processes and connections that have ended. */
  #occupied(): Occupied<Member>[] {
    this.#processes = this.#processes.filter(({ process }) => !process.isEnding);
    return this.#processes.map(({ process, members, hasFailed }) => {
      for (const connection of members.keys()) if (!process.has(connection)) members.delete(connection);
      return { members: [...members.values()], hasFailed };
    });
  }

  /** One at a time, so that each move sees the result of the last. */
  async #moveMisplaced(): Promise<void> {
    if (this.#isMoving) return;
    this.#isMoving = true;
    for (let member; (member = nextMove(this.#occupied(), this.limit));) await member.move();
    this.#isMoving = false;
    if (this.#processes.length > 0) return;
    clearInterval(this.#review);
    pools.delete(this.key);
  }
}
