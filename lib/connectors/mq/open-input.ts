import { addressOf, openInput, survivesClosing, type MqInput } from './input';
import type { GetRequest, InputHandle, MqSession, RawMessage } from './session';
import type { Steps } from './steps';

/** The handle on which a session reads its input. Call its methods within a step. */
export class OpenInput {
  isOpen = true;
  readonly #session: MqSession;
  readonly #input: MqInput;
  readonly #steps: Steps;

  constructor(
    session: MqSession,
    input: MqInput,
    public handle: InputHandle,
    steps: Steps,
  ) {
    this.#session = session;
    this.#input = input;
    this.#steps = steps;
  }

  /** Closes it for now, unless that would discard what waits on it. */
  async release(): Promise<void> {
    if (!this.isOpen || !survivesClosing(this.#input)) return;
    await this.#close(this.handle);
    this.isOpen = false;
  }

  async reopen(): Promise<void> {
    this.handle = await this.#open();
    this.isOpen = true;
  }

  /** A selector is fixed when a queue is opened. What was got stays in the unit of work when it is closed. */
  async getSelected(request: GetRequest, selector: string, add: (part: RawMessage[]) => void): Promise<void> {
    const handle = await this.#session.openQueue(addressOf(this.#input).name, false, false, selector);
    try {
      add(await this.#session.get(handle, request, add));
    } finally {
      await this.#close(handle);
    }
  }

  async depth(onBackoutQueue: (name: string) => void): Promise<number | undefined> {
    const [session, input] = [this.#session, this.#input];
    // A subscription's queue can be reached only through the subscription.
    const mustOpen = input.kind === 'topic' && !this.isOpen;
    const handle = mustOpen ? await this.#open() : this.handle;
    // A failed query must not stop the reading. The next verb reports a lost connection.
    const depth = await session.depth(input.kind === 'queue' ? input.name : handle).catch(() => undefined);
    if (input.kind === 'topic') await session.backoutQueue(handle).then(onBackoutQueue, () => undefined);
    if (mustOpen) await this.#close(handle);
    return depth;
  }

  async #open(): Promise<InputHandle> {
    return (await openInput(this.#session, this.#input, true)).handle;
  }

  #close(handle: InputHandle): Promise<void> {
    return this.#steps.loseOnError(this.#session.closeInput(handle));
  }
}
