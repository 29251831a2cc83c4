import { Fault, faultOf } from '../../common/errors';
import type { Amount, Received } from '../../engine/source';
import type { DeadLetter } from '../../engine/transaction';
import type { Descriptor } from '../../message/message';
import { MQC } from './constants';
import { DeadLetters } from './dead-letters';
import { GetsById } from './gets-by-id';
import { addressOf, nameOfInput, type MqInput } from './input';
import { LogicalOrder } from './logical-order';
import { OpenInput } from './open-input';
import { hasReason } from './reasons';
import { MqError, type GetRequest, type InputHandle, type MqSession, type RawMessage } from './session';
import { Steps } from './steps';
import { UnitOfWork, type BackedOut, type Uncommitted } from './unit-of-work';

/** How long a close gives MQ to complete the acknowledgements. */
const SETTLE_LIMIT_MS = 5000;

const RELEASED = new Fault(
  'busy',
  'MESSAGE_RELEASED',
  'the message is back on its queue',
  'Move it when it is read again.',
);

const GONE = new Fault(
  'connection',
  'MESSAGE_GONE',
  'a message in flight has left its queue, as it expired or another reader took it',
  'The bridge reads the others again by itself.',
);

/** A unit of work in which the caller makes its own puts, and commits. */
export interface OpenUnit {
  readonly session: MqSession;
  /** Set it before the first get or put. Without a commit, the unit is then backed out. */
  isChanged: boolean;
  /** Only a source's unit has this. It resolves with the refusal, if there is one. */
  putDeadLetter?(deadLetter: DeadLetter): Promise<Fault | undefined>;
}

/** What the sessions of one source share. */
export interface SessionOwner {
  readonly input: MqInput;
  /** The messages that are expected back from the queue, and must not be handed out as new. */
  readonly backedOut: BackedOut;
  decode(raw: RawMessage, now: number): Uncommitted;
  /** Runs the task while no other session of the source backs out. */
  getting(task: () => Promise<void>): Promise<void>;
  /** Runs the task while no other session of the source gets or backs out. */
  exclusively(task: () => Promise<void>): Promise<void>;
  /** There are new messages, or a step has ended. */
  onChange(): void;
  onUnitEnded(isCommitted: boolean): void;
  /** A unit of work of this size had no room for a dead letter. */
  onNoRoomToMove(size: number): void;
  onLost(fault: Fault): void;
}

/** One connection of a source, with its unit of work. Each use of the connection is one of its `Steps`. */
export class InputSession {
  unit = new UnitOfWork();
  /** While true, MQ has no unit of work open. The messages of `unit` are in flight, but back on their queue. */
  isSuspended = false;

  readonly #session: MqSession;
  readonly #owner: SessionOwner;
  readonly #deadLetters: DeadLetters;
  readonly #order: LogicalOrder | undefined;
  readonly #byId: GetsById;
  readonly #steps: Steps;
  readonly #input: OpenInput;
  /** A get only adds to the unit of work, so its messages can be read before it ends. */
  #isGetting = false;

  constructor(session: MqSession, handle: InputHandle, owner: SessionOwner) {
    this.#session = session;
    this.#owner = owner;
    this.#steps = new Steps(nameOfInput(owner.input), {
      onStepEnded: () => owner.onChange(),
      onLost: (fault) => {
        if (this.unit.size > 0) owner.onUnitEnded(false);
        owner.onLost(fault);
      },
    });
    this.#input = new OpenInput(session, owner.input, handle, this.#steps);
    this.#deadLetters = new DeadLetters(session, addressOf(owner.input));
    if (owner.input.kind === 'queue' && owner.input.logicalOrder) this.#order = new LogicalOrder(session);
    this.#byId = new GetsById({
      session,
      owner,
      handle: () => this.#input.handle,
      deadLetters: this.#deadLetters,
      order: this.#order,
    });
  }

  get canCommitPart(): boolean {
    return this.unit.removable(this.#byId.idOf).length > 0;
  }

  get isIdle(): boolean {
    return this.#steps.isIdle;
  }

  take(room: Amount): Received[] {
    return this.isIdle || this.#isGetting ? this.unit.take(room) : [];
  }

  /**
   * Adds to the unit of work, and resolves with how much. A failure keeps the unit, unless `onLost` is called.
   * `selector` is for this get alone, and must match no message that the input's own does not.
   */
  async get(request: GetRequest, selector = ''): Promise<Amount> {
    const got = { count: 0, bytes: 0 };
    const add = (part: readonly RawMessage[]): void => {
      got.count += part.length;
      for (const { data } of part) got.bytes += data.length;
      this.#addToUnit(part);
    };
    const get = async (): Promise<void> => {
      if (!this.#input.isOpen) await this.#input.reopen();
      this.#isGetting = true;
      try {
        if (this.#order) await this.#order.get(this.#input.handle, request, add);
        else if (selector) await this.#input.getSelected(request, selector, add);
        else add(await this.#session.get(this.#input.handle, request, add));
      } catch (error) {
        const keepsWork = error instanceof MqError && !hasReason(error, MQC.MQRC_BACKED_OUT);
        throw this.unit.size > 0 && !keepsWork ? this.lose(this.#steps.faultOf(error)) : error;
      } finally {
        this.#isGetting = false;
      }
    };
    await this.#steps.run(async () => {
      await this.#resume();
      await this.#owner.getting(get);
      // All that it got may have been acknowledged while it was backed out.
      await this.#commitIfAcknowledged();
    });
    return got;
  }

  /** False if the message is not one that it waits for. */
  acknowledge(received: Received): boolean {
    if (!this.unit.acknowledge(received)) return false;
    // A failure reaches the caller through `onLost`.
    if (this.unit.unacknowledged === 0) void this.#steps.run(() => this.#commitIfAcknowledged());
    return true;
  }

  deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    return this.#steps.run(async () => {
      await this.#resume();
      const message = this.unit.find(received) ?? this.#addMissing(received);
      if (!message) throw RELEASED;
      if (message.acknowledged) return;
      const move = await this.#deadLetters.plan(this.#input.handle, received, target, why);
      const refusal = await this.#steps.loseOnError(this.#deadLetters.put(message.raw, move));
      if (refusal?.isUnitFull) this.#owner.onNoRoomToMove(this.unit.size);
      if (refusal) throw refusal.fault;
      message.move = move;
      this.unit.acknowledge(received);
      await this.#commitIfAcknowledged();
    });
  }

  /** Leaves one message on the queue. The others stay in flight. */
  giveBack(received: Received): Promise<void> {
    return this.#steps.run(async () => {
      const message = this.unit.find(received);
      if (!message || message.acknowledged) return;
      await this.#backOut(async () =>
        this.#getKept((await this.#byId.removeAcknowledged(this.unit)).add(message)),
      );
      this.#owner.onUnitEnded(false);
      await this.#commitIfAcknowledged();
    });
  }

  /** False if a get by id could not reach one of them past an earlier message with the same id. */
  canCommitOnly(received: readonly Received[]): boolean {
    const wanted = new Set(received);
    const reached = this.unit.removable(this.#byId.idOf, (message) => wanted.has(message));
    return reached.length === received.filter((one) => this.unit.find(one)).length;
  }

  /**
   * Runs `work` in a unit of work that has got just these messages. It resolves with whether it has committed.
   * Every message that is not committed stays in flight.
   */
  commitOnly(received: readonly Received[], work: (unit: OpenUnit) => Promise<boolean>): Promise<void> {
    return this.#steps.run(async () => {
      const messages = received.flatMap((one) => this.unit.find(one) ?? []);
      if (messages.length < received.length) throw GONE;
      const { size } = this.unit;
      const isWhole =
        size === 0 || (messages.length === size && !this.isSuspended && !this.#order?.endsInsideGroup);
      if (!isWhole) {
        await this.#backOut(async () => {
          if (!(await this.#byId.getAll(messages))) throw GONE;
        });
      }
      const unit = this.#openUnit();
      let isCommitted = false;
      try {
        isCommitted = await work(unit);
      } finally {
        const removed = new Set(isCommitted ? messages : []);
        // This failure must not hide that of `work`, which may say that the commit is in doubt.
        const restored =
          isCommitted || !isWhole || unit.isChanged ? this.#keepRest(removed, isCommitted) : undefined;
        await restored?.catch(() => undefined);
      }
    });
  }

  /** Commits the acknowledged messages, and gets the others into a new unit of work. They stay in flight. */
  commitPart(): Promise<void> {
    return this.#steps.run(async () => {
      if (this.isSuspended) await this.#resume();
      else if (this.unit.unacknowledged > 0) await this.#commitAndKeepRest();
      await this.#commitIfAcknowledged();
    });
  }

  /** Commits the acknowledged messages, and leaves the others on the queue. They stay in flight. */
  suspend(): Promise<void> {
    return this.#steps.run(async () => {
      if (this.isSuspended || this.unit.unacknowledged === 0) return;
      await this.#backOut(async () => {
        const kept = this.#keptAfter(await this.#byId.removeAcknowledged(this.unit));
        this.unit = new UnitOfWork();
        for (const message of kept) this.unit.add(message);
        this.isSuspended = true;
      });
      this.#owner.onUnitEnded(false);
    });
  }

  /** Whether the queue has just the messages of a suspended unit. Rejects without the `inq` authority. */
  async hasNothingNew(): Promise<boolean> {
    return (await this.#steps.run(() => this.#session.depth(this.#input.handle))) === this.unit.size;
  }

  /** Loses the connection if the queue manager is stopping, which only a call can show. */
  probe(): Promise<void> {
    return this.#steps.run(() => this.#session.probe());
  }

  /** For an empty unit of work: the first segment, or in logical order the first member, that is on the queue. */
  async findLeftBehind(): Promise<Descriptor | undefined> {
    let first: Descriptor | undefined;
    const find = async (): Promise<void> => {
      if (!this.#input.isOpen || this.unit.size > 0) return;
      if (this.#order) first = await this.#order.findBegunGroups(this.#input.handle);
      else first = await this.#session.peek(this.#input.handle);
    };
    await this.#steps.run(() => this.#owner.exclusively(find));
    return first;
  }

  /** Resolves when the steps begun so far have ended. */
  ping(): Promise<void> {
    return this.#steps.run(() => Promise.resolve());
  }

  depth(onBackoutQueue: (name: string) => void): Promise<number | undefined> {
    return this.#steps.run(() => this.#input.depth(onBackoutQueue));
  }

  release(): Promise<void> {
    return this.#steps.run(async () => {
      await this.#endUnit();
      await this.#input.release();
    });
  }

  async close(): Promise<void> {
    if (this.unit.size > 0) {
      // Closing the session backs out, and fails the calls that are left.
      const limit = setTimeout(() => void this.#session.close(), SETTLE_LIMIT_MS);
      await this.#steps.run(() => this.#endUnit()).catch(() => undefined);
      clearTimeout(limit);
    }
    await this.#session.close();
  }

  lose(fault: Fault): Fault {
    return this.#steps.lose(fault);
  }

  /** On an error it drops the connection, so that MQ backs out what was never delivered. */
  #addToUnit(part: readonly RawMessage[]): void {
    const owner = this.#owner;
    const now = Date.now();
    try {
      for (const raw of part) this.unit.add(owner.backedOut.take(raw) ?? owner.decode(raw, now));
    } catch (error) {
      this.lose(faultOf(error));
    }
    owner.onChange();
  }

  /** A message that did not come back after a backout is dead-lettered from our copy, or it would hold its rule. */
  #addMissing(received: Received): Uncommitted | undefined {
    const { backedOut } = this.#owner;
    const message = backedOut.find(received);
    if (!message || message.acknowledged) return message;
    backedOut.forget((other) => other === message);
    this.unit.add(message);
    return message;
  }

  #openUnit(): OpenUnit {
    const unit: OpenUnit = {
      session: this.#session,
      isChanged: false,
      putDeadLetter: async ({ received, target, why }) => {
        const message = this.unit.find(received);
        if (!message) throw GONE;
        const move = await this.#deadLetters.plan(this.#input.handle, received, target, why).catch(faultOf);
        if (move instanceof Fault && move.kind === 'connection') throw move;
        if (move instanceof Fault) return move;
        const refusal = await this.#steps.loseOnError(this.#deadLetters.put(message.raw, move));
        unit.isChanged ||= !refusal;
        if (refusal?.isUnitFull) this.#owner.onNoRoomToMove(this.unit.size);
        return refusal?.fault;
      },
    };
    return unit;
  }

  async #keepRest(removed: Set<Uncommitted>, isCommitted: boolean): Promise<void> {
    const hadMessages = this.unit.size > 0;
    if (!isCommitted) await this.#steps.loseOnError(this.#session.back());
    await this.#steps.loseOnError(this.#getKept(removed));
    this.isSuspended = false;
    if (hadMessages) this.#owner.onUnitEnded(removed.size > 0);
  }

  async #commitIfAcknowledged(): Promise<void> {
    if (this.unit.unacknowledged > 0) return;
    await this.#resume();
    if (this.unit.unacknowledged === 0) await this.#endUnit();
  }

  /** Commits the acknowledged messages, and gives back the others. */
  async #endUnit(): Promise<void> {
    const { size, unacknowledged } = this.unit;
    if (size === 0) return;
    if (this.#steps.lost) throw this.#steps.lost;
    const isWhole = unacknowledged === 0 && !this.isSuspended && !this.#order?.endsInsideGroup;
    if (isWhole) {
      await this.#steps.loseOnError(this.#session.commit());
    } else {
      await this.#backOut(async () => {
        const removed = await this.#byId.removeAcknowledged(this.unit);
        this.#order?.giveBack(
          this.unit.messages.flatMap((message) => (removed.has(message) ? [] : message.raw)),
        );
      });
    }
    this.unit = new UnitOfWork();
    this.isSuspended = false;
    this.#owner.onUnitEnded(isWhole);
  }

  /** MQ cannot commit part of a unit of work, so that starts with a backout of the whole. */
  #backOut(then: () => Promise<unknown>): Promise<void> {
    const task = async (): Promise<void> => {
      await this.#session.back();
      await then();
    };
    return this.#steps.loseOnError(this.#owner.exclusively(task));
  }

  #commitAndKeepRest(): Promise<void> {
    return this.#backOut(async () => {
      await this.#getKept(await this.#byId.removeAcknowledged(this.unit));
      this.#owner.onUnitEnded(false);
    });
  }

  /** Ends a suspension. If MQ refuses the gets, the suspension lasts, and nothing is repeated. */
  async #resume(): Promise<void> {
    if (!this.isSuspended) return;
    try {
      await this.#owner.exclusively(async () =>
        this.#getKept(await this.#byId.removeAcknowledged(this.unit)),
      );
    } catch (error) {
      await this.#steps.loseOnError(this.#session.back());
      throw error;
    }
    this.isSuspended = false;
    if (this.unit.size === 0) this.#owner.onUnitEnded(true);
  }

  /** A dead letter that is not moved by now was undone by the backout, so its message is read anew. */
  #keptAfter(removed: Set<Uncommitted>): Uncommitted[] {
    return this.unit.messages.filter((message) => !removed.has(message) && !message.move);
  }

  /** Starts a new unit. One that does not come back has expired, is with another reader, or is left to a later get. */
  async #getKept(removed: Set<Uncommitted>): Promise<void> {
    const kept = this.#keptAfter(removed);
    // The old unit takes the acknowledgements that come meanwhile.
    const again = await this.#byId.get(kept);
    for (const message of kept) this.#owner.backedOut.add(message);
    this.unit = new UnitOfWork();
    this.#addToUnit(again);
  }
}
