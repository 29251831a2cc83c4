// The core nodes that make several messages of one: split, csv, html and file in.
import { Fault } from '../../../lib/common/errors';
import { isRecord } from '../../../lib/common/records';
import { streamRefusal } from '../../../lib/config/follow-checks';
import { derivedIdOf } from '../../../lib/engine/delivery-id';
import { deliveryOf, DerivedDelivery } from '../../../lib/engine/derived-delivery';
import { byteOriginOf } from '../../../lib/message/byte-origin';
import type { FlowMessage } from '../../../lib/message/flow-message';
import { leavingGroup } from '../../../lib/message/group';
import type { ByteOrigin } from '../../../lib/message/message';
import type { Registration } from '../../../lib/tracking/token-registry';
import { internalsOf } from '../node-red-internals';
import type { SendEvent } from '../red';
import { derive, outputsOf, type Output } from './derive';
import { Follower } from './follower';
import { Pieces, type Piece } from './pieces';

/** Gives each part a delivery of its own, so that each needs its own commit. */
export class SplitterFollower extends Follower {
  /** Filled by a node whose parts have the very bytes of its inputs. */
  protected readonly byteOrigins = new WeakMap<Registration, ByteOrigin | undefined>();

  override onSend(events: SendEvent[]): undefined {
    for (const output of outputsOf(events)) {
      const input = this.#inputOf(output.msg);
      if (output.msg.parts !== undefined) this.derivePart(output, input);
    }
  }

  /** `earlier` are the inputs before its own that it was made from. */
  protected derivePart(
    output: Output,
    input: Registration | undefined,
    earlier: readonly Piece[] = [],
  ): void {
    const { deliveryId } = output.msg;
    const inputs = [...earlier.map(({ registration }) => registration), input].filter(
      (one): one is Registration =>
        one?.ackHandle.hasSource === true && this.parts.tokens.find(one.token) === one,
    );
    const sent = ((input?.entry.lastInputTo(this.node.id) ?? { sent: undefined }).sent ??= []);
    const ids = [...earlier.map((piece) => piece.deliveryId), deliveryId];
    const changes = deliveryId ? { deliveryId: derivedIdOf(ids, (sent[0] = (sent[0] ?? 0) + 1)) } : {};
    Object.assign(changes, leavingGroup(output.msg, inputs.at(-1)?.entry.original?.message));
    const byteOrigins = inputs.map((one) => this.byteOrigins.get(one));
    derive(this.parts, this.node, output, { inputs, changes, byteOrigins });
  }

  /** The lines of a file have nothing of their input but its id. */
  #inputOf(msg: FlowMessage): Registration | undefined {
    const { tokens } = this.parts;
    if (msg._delivery || !isRecord(msg.parts)) return this.registrationOf(msg);
    const { id } = msg.parts;
    const input = tokens.lastInputOf(id, this.node.id);
    if (input) Object.assign(msg, { _delivery: input.registration.token, mapping: input.mapping });
    else if (tokens.isWithdrawn(id)) msg._delivery = id;
    return input?.registration;
  }
}

/** It sends before its handler returns, but may call `done` late or never. */
export class SplitFollower extends SplitterFollower {
  override readonly refusesWithdrawn = true;

  /** For a stream that the plan cannot see, such as one behind a dynamic link call. */
  override objectionTo(msg: FlowMessage): Fault | undefined {
    if (internalsOf(this.node, 'split').stream !== true || this.isTapFor(msg)) return undefined;
    const { code, reason, cure } = streamRefusal(this.name);
    return new Fault('config', code, reason, cure);
  }

  override onReceive(msg: FlowMessage, registration: Registration | undefined): void {
    if (registration) this.byteOrigins.set(registration, byteOriginOf(msg, registration.entry.original));
    super.onReceive(msg, registration);
  }

  override onSend(events: SendEvent[]): undefined {
    for (const output of outputsOf(events)) this.derivePart(output, this.registrationOf(output.msg));
  }

  override afterReceive(msg: FlowMessage): void {
    this.registrationOf(msg)?.ackHandle.left(this.node.id, msg);
  }

  override onDone(): void {
    // `afterReceive` has dealt with it.
  }
}

/**
 * It sends before its handler returns, and calls no `done` for a line that it skips. Given a file line by
 * line, it sends nothing for a header, and can collect the rows into one array.
 */
export class CsvFollower extends SplitterFollower {
  override readonly refusesWithdrawn = true;
  readonly #lines = new Pieces(this.parts.tokens, this.node.id, () => {
    internalsOf(this.node, 'csv').store = [];
  });
  /** True while it has neither sent nor failed a line that it is handling. */
  #isSilentLine = false;
  #hadSentHeader = false;

  override onReceive(msg: FlowMessage): void {
    this.#isSilentLine = isRecord(msg.parts) && typeof msg.payload === 'string';
    this.#hadSentHeader = internalsOf(this.node, 'csv').hdrSent;
  }

  override onSend(events: SendEvent[]): undefined {
    for (const output of outputsOf(events)) {
      const input = this.registrationOf(output.msg);
      const isCollected = output.msg.payload === internalsOf(this.node, 'csv').store;
      if (input) this.#isSilentLine = false;
      if (isCollected || output.msg.parts !== undefined)
        this.derivePart(output, input, isCollected ? this.#lines.all : []);
      if (isCollected) this.#lines.end();
    }
  }

  override afterReceive(msg: FlowMessage): void {
    const registration = this.registrationOf(msg);
    if (!registration) return;
    const csv = internalsOf(this.node, 'csv');
    // A header that is written only once must be written again, if its message is withdrawn.
    if (csv.hdrSent && !this.#hadSentHeader)
      this.atEndOf(registration, (isWithdrawn) => (csv.hdrSent &&= !isWithdrawn));
    if (this.#isSilentLine && csv.multi !== 'one') this.#lines.add(registration, msg);
    else if (this.#isSilentLine && deliveryOf(registration)?.owner instanceof DerivedDelivery)
      registration.ackHandle.source?.handOn();
    registration.ackHandle.left(this.node.id, msg);
  }

  override onDone(): void {
    // `afterReceive` deals with it.
  }

  override onError(msg: FlowMessage, error: unknown): Registration | undefined {
    this.#isSilentLine = false;
    return super.onError(msg, error);
  }
}
