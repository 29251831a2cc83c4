import { randomBytes } from 'node:crypto';

const FIRST_SIZE = 1024;
const PREFIX_LENGTH = 8;
const SERIAL_LENGTH = 8;
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, '0'));

const newPrefix = (): string => randomBytes(PREFIX_LENGTH / 2).toString('hex');
const hexOf = (byte: number): string => HEX[byte & 0xff] ?? '';

function serialOf(token: string): number {
  let serial = 0;
  for (let index = PREFIX_LENGTH; index < PREFIX_LENGTH + SERIAL_LENGTH; index++) {
    const code = token.charCodeAt(index);
    serial = (serial << 4) | ((code & 0xf) + (code >> 6) * 9);
  }
  return serial;
}

/**
 * Issues tokens that look like Node-RED's message ids, and finds their owners. A token names its own
 * slot. A Map would do, but one that churns this fast keeps dead entries alive in V8's old generation,
 * and the garbage collector then costs more than all the rest.
 */
export class TokenTable<Owner extends { token: string }> {
  #slots = new Array<Owner | undefined>(FIRST_SIZE).fill(undefined);
  #count = 0;
  #prefix = newPrefix();
  #serial = 0;

  /** Gives the owner a token that this process has never issued. */
  issue(owner: Owner): void {
    if (++this.#count * 2 > this.#slots.length) this.#grow();
    do {
      this.#serial = (this.#serial + 1) | 0;
      if (this.#serial === 0) this.#prefix = newPrefix();
    } while (this.#slots[this.#slotOf(this.#serial)]);
    const serial = this.#serial;
    owner.token =
      this.#prefix + hexOf(serial >> 24) + hexOf(serial >> 16) + hexOf(serial >> 8) + hexOf(serial);
    this.#slots[this.#slotOf(serial)] = owner;
  }

  find(token: string): Owner | undefined {
    const owner = this.#slots[this.#slotOf(serialOf(token))];
    return owner?.token === token ? owner : undefined;
  }

  revoke({ token }: Owner): void {
    this.#slots[this.#slotOf(serialOf(token))] = undefined;
    this.#count--;
  }

  #slotOf(serial: number): number {
    return serial & (this.#slots.length - 1);
  }

  /** Serials that differ in their low bits still do with one bit more, so no two owners meet. */
  #grow(): void {
    const owners = this.#slots;
    this.#slots = new Array<Owner | undefined>(owners.length * 2).fill(undefined);
    for (const owner of owners) if (owner) this.#slots[this.#slotOf(serialOf(owner.token))] = owner;
  }
}
