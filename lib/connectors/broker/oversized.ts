// A message that is longer than any destination takes. It is refused from its length, and read whole only if
// its body is needed: for a dead letter, or because the broker keeps no copy.
import { Fault } from '../../common/errors';
import { MAX_MESSAGE_BYTES, MIB } from '../../common/sizes';

/** Room for all that comes before the body. */
const HEAD_BYTES = 4 * MIB;
/** The largest message, and room for its properties. */
export const MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + HEAD_BYTES;

/** `bytes` includes the properties. */
export function tooLong(bytes: number, isBodySkipped: boolean): Fault {
  const reason = `it has ${bytes} bytes, over the limit of 100 MiB`;
  return new Fault(
    'message',
    'MESSAGE_TOO_LARGE',
    isBodySkipped ? `${reason}, so its body was left at the broker` : reason,
    "Have its sender send it in parts, and limit the broker's message size to 100 MiB.",
  );
}

/** Gathers an MQTT packet or a native frame of over `MAX_FRAME_BYTES`, or only its head. */
export class OversizedFrame {
  /** All of it, or its head if the rest `isSkipped`. */
  bytes = Buffer.allocUnsafeSlow(HEAD_BYTES);
  isSkipped = false;
  received = 0;
  readonly #maySkip: (head: Buffer) => boolean;

  constructor(
    readonly size: number,
    maySkip: (head: Buffer) => boolean,
  ) {
    this.#maySkip = maySkip;
  }

  get isComplete(): boolean {
    return this.received === this.size;
  }

  /** Takes some of `chunk` from `start` on, and returns how many bytes. */
  add(chunk: Buffer, start: number): number {
    const count = this.isSkipped
      ? Math.min(chunk.length - start, this.size - this.received)
      : chunk.copy(this.bytes, this.received, start);
    this.received += count;
    if (this.received === HEAD_BYTES) this.#decide();
    return count;
  }

  #decide(): void {
    const head = this.bytes;
    try {
      this.isSkipped = this.#maySkip(head);
    } catch {
      // Its properties go beyond the head. If it is malformed, that is found when it is whole.
    }
    if (this.isSkipped) return;
    this.bytes = Buffer.allocUnsafeSlow(this.size);
    head.copy(this.bytes);
  }
}
