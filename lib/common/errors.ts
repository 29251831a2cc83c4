/** What went wrong, and what to do about it. No field holds a secret. */
export interface Explanation {
  /** For programs and tests, such as `MQRC_Q_FULL`. It stays the same when the words change. */
  readonly code: string;
  /** A short phrase with no full stop, which fits a status. */
  readonly reason: string;
  /** Whole sentences. */
  readonly cure: string;
}

export const describe = ({ reason, cure }: Explanation): string => `${reason}. ${cure}`.trimEnd();

export class BridgeError extends Error implements Explanation {
  constructor(
    readonly code: string,
    readonly reason: string,
    readonly cure: string,
  ) {
    super(describe({ code, reason, cure }));
  }

  /** As Node-RED shows it to catch nodes and in the log, where the name of a class is only noise. */
  override toString(): string {
    return this.message;
  }
}

/** A message in a flow holds something that cannot be sent. */
export class ContentError extends BridgeError {}

/**
 * What a failure asks of the caller:
 * - `connection`: the link is gone, and open work has an unknown outcome. Reconnect.
 * - `busy`: the link is good but the destination is full, inhibited or in use. Try again soon.
 * - `config`: nothing will work until someone changes a setting or grants a right. Try again slowly.
 * - `message`: it concerns only this message. From a sink, the message will never be accepted.
 */
export type FaultKind = 'connection' | 'busy' | 'config' | 'message';

export class Fault extends BridgeError {
  override readonly name = 'Fault';

  #disclosed: Fault | undefined;

  constructor(
    readonly kind: FaultKind,
    code: string,
    reason: string,
    cure: string,
  ) {
    super(code, reason, cure);
  }

  static from(kind: FaultKind, { code, reason, cure }: Explanation): Fault {
    return new Fault(kind, code, reason, cure);
  }

  /** The same with any words that may quote a message, for a dead letter and for those who may read messages. */
  get disclosed(): Fault {
    return this.#disclosed ?? this;
  }

  /** Gives `disclosed` a fuller reason. */
  disclosing(reason: string): this {
    if (reason !== this.reason) this.#disclosed = new Fault(this.kind, this.code, reason, this.cure);
    return this;
  }
}

/** Refuses a message that must neither hold its rule nor be discarded. Without a dead-letter destination it is saved. */
export class SetAside extends Fault {
  constructor(code: string, reason: string, cure: string) {
    super('message', code, reason, cure);
  }
}

/** Fails one attempt at a message. Any other Fault that a node reports refuses the message for good. */
export class TransientFault extends Fault {
  constructor(code: string, reason: string, cure: string) {
    super('busy', code, reason, cure);
  }
}

/** A fault that reconnecting brings on again, as with a rival for a client id. */
export class RecurringFault extends Fault {
  constructor(
    { code, reason, cure }: Explanation,
    /** How often it has come in a row, which sets the back-off. */
    readonly count: number,
    /** It is over only once a connection has lasted this long. */
    readonly overAfterMs: number,
  ) {
    super('config', code, reason, cure);
  }
}

/** May be the first of a `RecurringFault`, or nothing of note. Its line in the log can wait until that is known. */
export class InconclusiveFault extends Fault {
  constructor(
    { kind, code, reason, cure }: Fault,
    /** If nothing follows within this time, it stood alone. */
    readonly knownAfterMs: number,
  ) {
    super(kind, code, reason, cure);
  }
}

export function textOf(error: unknown): string {
  return typeof error === 'object' && error !== null && 'message' in error
    ? String(error.message)
    : String(error);
}

/** An error that nobody classified says nothing of the message, so it must never condemn one. */
export function faultOf(error: unknown): Fault {
  if (error instanceof Fault) return error;
  return new Fault(
    'connection',
    'UNEXPECTED',
    textOf(error),
    'The bridge starts again by itself; report this if it recurs.',
  );
}

/** For an error in converting one message, which no other message shares. */
export function messageFaultOf(error: unknown): Fault {
  if (error instanceof Fault) return error;
  if (error instanceof ContentError) return Fault.from('message', error);
  const fault = new Fault(
    'message',
    'NOT_CONVERTIBLE',
    'it cannot be converted',
    'Check what the message holds.',
  );
  return fault.disclosing(`${fault.reason}: ${textOf(error)}`);
}

/** A cure for a call that is made only once, such as a test, and so must not promise another try. */
export function cureForOneTry(cure: string): string {
  return cure.replace(/The bridge (?:tries|connects) again by itself/, 'Try again');
}
