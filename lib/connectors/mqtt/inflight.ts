import type { Qos } from '../../message/message';
import { FIRST_REFUSAL, PACKET, type PublishAck } from './packets';

/** The most messages in flight, whatever a broker allows. */
export const MAX_WINDOW = 1000;
/** A packet id indexes its own slot, since a Map that churns this fast is costly to garbage-collect. */
const SLOTS = 1024;
const MAX_PACKET_ID = 0xffff;
const NO_SUBSCRIBERS = 0x10;
const PACKET_ID_NOT_FOUND = 0x92;

/** Called once, when the broker has a message or has refused it with a reason code. Only MQTT 5 tells `hasNoSubscriber`. */
export type OnAck = (refusal: number | undefined, hasNoSubscriber: boolean) => void;

class Exchange {
  /** At QoS 2 a broker can only say so in its PUBREC. */
  hasNoSubscriber = false;

  constructor(
    readonly packetId: number,
    public awaited: number,
    readonly onAck: OnAck,
    /** It ends with the next answer, since its sender records each step before it takes the next. */
    readonly isOneStep = false,
  ) {}
}

/** The publishes of one connection that await the broker's acknowledgement. */
export class InflightPublishes {
  count = 0;

  readonly #slots = new Array<Exchange | undefined>(SLOTS).fill(undefined);
  #lastId = 0;
  readonly #release: (packetId: number) => void;

  /** `release` sends the PUBREL of a QoS 2 message. */
  constructor(release: (packetId: number) => void) {
    this.#release = release;
  }

  get hasQos2(): boolean {
    return this.#slots.some((exchange) => exchange && exchange.awaited !== PACKET.puback);
  }

  /** Gives a packet id that is not in use. */
  add(qos: Qos, onAck: OnAck): number {
    if (this.count >= MAX_WINDOW) throw new RangeError('too many messages in flight');
    do this.#lastId = (this.#lastId % MAX_PACKET_ID) + 1;
    while (this.#slots[this.#lastId % SLOTS]);
    const awaited = qos === 2 ? PACKET.pubrec : PACKET.puback;
    this.#slots[this.#lastId % SLOTS] = new Exchange(this.#lastId, awaited, onAck);
    this.count++;
    return this.#lastId;
  }

  /** Awaits one answer for a packet id of the caller's, from 1 to `MAX_WINDOW`. Do not mix it with `add`. */
  expect(packetId: number, awaited: number, onAck: OnAck): void {
    if (this.#slots[packetId % SLOTS]) throw new RangeError(`the packet id ${packetId} is in use`);
    this.#slots[packetId % SLOTS] = new Exchange(packetId, awaited, onAck, true);
    this.count++;
  }

  /** True if it has sent a PUBREL. Ignores an unknown packet id. Throws on the wrong type, which confirms nothing. */
  acknowledge({ type, packetId, reasonCode }: PublishAck): boolean {
    const exchange = this.#slots[packetId % SLOTS];
    if (exchange?.packetId !== packetId) return false;
    // The broker took the message with its PUBREC, so it must not be sent again (MQTT-4.3.3-6).
    const isAlreadyReleased = type === PACKET.pubcomp && reasonCode === PACKET_ID_NOT_FOUND;
    const refusal = reasonCode >= FIRST_REFUSAL && !isAlreadyReleased ? reasonCode : undefined;
    exchange.hasNoSubscriber ||= reasonCode === NO_SUBSCRIBERS;
    // A 3.1.1 broker may repeat its PUBREC.
    const isReceived = type === PACKET.pubrec && exchange.awaited !== PACKET.puback && refusal === undefined;
    if (isReceived && (!exchange.isOneStep || exchange.awaited === PACKET.pubcomp)) {
      exchange.awaited = PACKET.pubcomp;
      this.#release(packetId);
      return true;
    }
    if (type !== exchange.awaited) throw new RangeError(`the wrong kind of answer to message ${packetId}`);
    this.#slots[packetId % SLOTS] = undefined;
    this.count--;
    exchange.onAck(refusal, exchange.hasNoSubscriber);
    return false;
  }
}
