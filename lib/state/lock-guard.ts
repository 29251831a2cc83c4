interface Guarded {
  owner: string;
  lock?: string;
}

/** What a registry of subscriptions or states asks about the flow's locks. */
export interface LockGuard {
  /** The lock to record it with. */
  lockOf(entry: Guarded): string | undefined;
  /** False while another instance may be using it. */
  mayTouch(entry: Guarded): boolean;
  /** False for a lock that this Node-RED does not try for. */
  isSought(lock: string | undefined): boolean;
  /** An entry has changed, which the lock's next holder must know. */
  save(): void;
  /** Resolves once the next holder would know. Rejects with a Fault if the lock is lost first. */
  saved(): Promise<void>;
}
