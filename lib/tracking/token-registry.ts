import { randomBytes } from 'node:crypto';
import type { Original } from '../message/flow-message';
import { AckHandle } from './ack-handle';
import type { Attempt } from './attempt';

const FIRST_SIZE = 1024;
const PREFIX_LENGTH = 8;
const SERIAL_LENGTH = 8;
const HEX_DIGITS = '0123456789abcdef';

/**
 * Enough for the windows of 64 rules. A withdrawn copy that is forgotten gets delivered: a duplicate,
 * never a loss.
 */
const MAX_WITHDRAWN_NAMES = 100_000;
const NO_FAILURES: readonly string[] = [];

/** The character codes of a token, whose prefix stays while its serial is overwritten. */
const newCodes = (): number[] => [
  ...Buffer.from(randomBytes((PREFIX_LENGTH + SERIAL_LENGTH) / 2).toString('hex')),
];

function serialOf(token: string): number {
  let serial = 0;
  for (let index = PREFIX_LENGTH; index < PREFIX_LENGTH + SERIAL_LENGTH; index++) {
    const code = token.charCodeAt(index);
    serial = (serial << 4) | ((code & 0xf) + (code >> 6) * 9);
  }
  return serial;
}

/**
 * Issues tokens that look like Node-RED's message ids, and finds their owners. A token encodes its slot's
 * index. A Map would do, but one that churns this fast keeps dead entries alive in V8's old generation,
 * and the garbage collector then costs more than all the rest.
 */
export class TokenTable<Owner extends { token: string }> {
  #slots = new Array<Owner | undefined>(FIRST_SIZE).fill(undefined);
  #count = 0;
  #codes = newCodes();
  #serial = 0;
  /** The hooks ask for one token several times in a row. */
  #latest: Owner | undefined;

  /** Gives the owner a token that this process has never issued. */
  issue(owner: Owner): void {
    if (++this.#count * 2 > this.#slots.length) this.#grow();
    do {
      this.#serial = (this.#serial + 1) | 0;
      if (this.#serial === 0) this.#codes = newCodes();
    } while (this.#slots[this.#slotOf(this.#serial)]);
    const serial = this.#serial;
    // Joined from parts, it would be a tree of strings that V8 has to flatten.
    for (let digit = 0; digit < SERIAL_LENGTH; digit++)
      this.#codes[PREFIX_LENGTH + digit] = HEX_DIGITS.charCodeAt((serial << (4 * digit)) >>> 28);
    owner.token = String.fromCharCode(...this.#codes);
    this.#slots[this.#slotOf(serial)] = this.#latest = owner;
  }

  find(token: string): Owner | undefined {
    if (this.#latest?.token === token) return this.#latest;
    const owner = this.#slots[this.#slotOf(serialOf(token))];
    return owner?.token === token ? (this.#latest = owner) : undefined;
  }

  revoke({ token }: Owner): void {
    this.#slots[this.#slotOf(serialOf(token))] = this.#latest = undefined;
    this.#count--;
  }

  #slotOf(serial: number): number {
    return serial & (this.#slots.length - 1);
  }

  /** Serials that differ in their low bits still differ with one more bit, so growing causes no collision. */
  #grow(): void {
    const owners = this.#slots;
    this.#slots = new Array<Owner | undefined>(owners.length * 2).fill(undefined);
    for (const owner of owners) if (owner) this.#slots[this.#slotOf(serialOf(owner.token))] = owner;
  }
}

/** What a message's token refers to. */
export class Registration {
  token = '';

  /** `failedAt` lists, for a copy that came through catch nodes, the nodes whose failures it carries. */
  constructor(
    readonly entry: AttemptEntry,
    readonly ackHandle: AckHandle,
    readonly failedAt: readonly string[],
    readonly earlier: Registration | undefined,
  ) {}
}

/** A node's latest input, used to restore tracking on a new message that the node creates. */
class LastInput {
  /** How many inputs the node has had from this attempt. */
  count = 1;
  /** How many messages it has sent for them, by port. */
  sent: number[] | undefined;

  constructor(
    readonly node: string,
    public registration: Registration,
    public mapping: unknown,
    readonly earlier: LastInput | undefined,
  ) {}
}

/** One attempt's part of the token registry. */
export class AttemptEntry {
  latestRegistration: Registration | undefined;
  latestLastInput: LastInput | undefined;
  /** Message ids that it is known by and that are not its tokens. */
  aliases: string[] | undefined;
  /**
   * An id that the message had before it was tracked. Other messages may have it too, so it is never
   * withdrawn.
   */
  sharedId: unknown;
  /** Called when the attempt ends. */
  closers: (() => void)[] | undefined;

  /** `identity` is the same for every attempt at one message. `original` is absent if no in-node read it. */
  constructor(
    readonly identity: object,
    readonly original: Original | undefined,
  ) {}

  lastInputTo(node: string): LastInput | undefined {
    let lastInput = this.latestLastInput;
    while (lastInput && lastInput.node !== node) lastInput = lastInput.earlier;
    return lastInput;
  }
}

/** Finds the attempts that a message in a flow belongs to. */
export class TokenRegistry {
  readonly #registrations = new TokenTable<Registration>();
  readonly #aliases = new Map<string, AttemptEntry>();
  /** In two generations, so that the older can be dropped in one step. */
  #withdrawn = { newer: new Set<string>(), older: new Set<string>() };

  /** The entry lasts until the attempt ends. */
  open(attempt: Attempt, identity: object, original: Original | undefined): Registration {
    const entry = new AttemptEntry(identity, original);
    attempt.onEnd = (withdrawn) => this.#close(entry, withdrawn, attempt.verdict() === undefined);
    return this.#issue(entry, AckHandle.NONE.with(attempt), NO_FAILURES);
  }

  find(token: unknown): Registration | undefined {
    return typeof token === 'string' ? this.#registrations.find(token) : undefined;
  }

  /** A registration for a copy that continues under another ack handle. */
  branch(
    { entry, failedAt }: Pick<Registration, 'entry' | 'failedAt'>,
    ackHandle: AckHandle,
    alsoFailedAt?: string,
  ): Registration {
    return this.#issue(entry, ackHandle, alsoFailedAt === undefined ? failedAt : [...failedAt, alsoFailedAt]);
  }

  /** Records a node's input, under an id that may be new, such as that of a split's part. */
  remember(messageId: unknown, node: string, registration: Registration, mapping: unknown): void {
    const { entry } = registration;
    const lastInput = entry.lastInputTo(node);
    if (lastInput) Object.assign(lastInput, { registration, mapping, count: lastInput.count + 1 });
    else entry.latestLastInput = new LastInput(node, registration, mapping, entry.latestLastInput);
    if (typeof messageId !== 'string' || this.#entryOf(messageId)) return;
    this.#aliases.set(messageId, entry);
    (entry.aliases ??= []).push(messageId);
  }

  lastInputOf(messageId: unknown, node: string): LastInput | undefined {
    return typeof messageId === 'string' ? this.#entryOf(messageId)?.lastInputTo(node) : undefined;
  }

  /** A token for a message that belongs to no attempt, and must not be delivered. */
  withdrawnToken(): string {
    const token = randomBytes(PREFIX_LENGTH).toString('hex');
    this.#withdraw(token);
    return token;
  }

  isWithdrawn(name: unknown): boolean {
    if (typeof name !== 'string' || this.#registrations.find(name)) return false;
    return this.#withdrawn.newer.has(name) || this.#withdrawn.older.has(name);
  }

  #entryOf(messageId: string): AttemptEntry | undefined {
    return (
      this.#registrations.find(messageId)?.entry ??
      (this.#aliases.size > 0 ? this.#aliases.get(messageId) : undefined)
    );
  }

  #issue(entry: AttemptEntry, ackHandle: AckHandle, failedAt: readonly string[]): Registration {
    const registration = (entry.latestRegistration = new Registration(
      entry,
      ackHandle,
      failedAt,
      entry.latestRegistration,
    ));
    this.#registrations.issue(registration);
    return registration;
  }

  /**
   * If the attempt was `cutShort`, its catch flows will run again, so their copies are withdrawn too.
   * Otherwise those stay valid, since a catch flow that has finished may still send from a timer.
   */
  #close(
    { latestRegistration, aliases, sharedId, closers }: AttemptEntry,
    withdrawn: boolean,
    cutShort: boolean,
  ): void {
    for (let registration = latestRegistration; registration; registration = registration.earlier) {
      this.#registrations.revoke(registration);
      if (withdrawn && (cutShort ? registration.ackHandle.isTracked : registration.ackHandle.isCredited))
        this.#withdraw(registration.token);
    }
    aliases?.forEach((alias) => {
      this.#aliases.delete(alias);
      if (withdrawn && alias !== sharedId) this.#withdraw(alias);
    });
    closers?.forEach((closer) => closer());
  }

  #withdraw(name: string): void {
    const { newer } = this.#withdrawn;
    if (newer.add(name).size >= MAX_WITHDRAWN_NAMES) this.#withdrawn = { newer: new Set(), older: newer };
  }
}
