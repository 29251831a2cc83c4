// A dead letter is the message as it arrived, with the reason among its properties.
import { Fault } from '../../common/errors';
import { NoDeadLetter } from '../../engine/source';
import { ORIGINAL_TOPIC, type Address } from '../../message/message';
import { DeadLetterSender, reasonProperty } from '../broker/dead-letters';
import { strings } from '../mq/codec/folders';
import type { MqTarget } from '../mq/session';
import { dial } from './dial';
import { uniqueContainerId } from './names';
import { HEADER, PROPERTY, readVerbatim, types, writeSections, type Sections } from './sections';
import { keysAndValues, sectionOf } from './to-amqp';
import { Writer, type Transfer } from './writer';

/** What is no AMQP message becomes the body of one. */
function sectionsOf(data: Buffer): Sections {
  try {
    return readVerbatim(data);
  } catch {
    const body = [sectionOf({ type: 'bytes', data })];
    return { header: [types.wrap_boolean(true)], properties: [], applicationProperties: [], body };
  }
}

function deadLetterOf(data: Buffer, queue: string, added: Record<string, string>): Buffer {
  const sections = sectionsOf(data);
  const { header, properties, applicationProperties: items } = sections;
  header[HEADER.ttl] = header[HEADER.deliveryCount] = properties[PROPERTY.expiresAt] = undefined;
  properties[PROPERTY.to] = types.wrap_string(queue);
  // A map has each key once.
  const kept = items.filter((_, index) => !Object.hasOwn(added, String(items[index - (index % 2)]?.value)));
  return writeSections({ ...sections, applicationProperties: [...kept, ...keysAndValues(strings(added))] });
}

/** Puts the dead letters of one source, on a connection of their own. */
export class DeadLetters {
  readonly #input: Address;
  readonly #sender: DeadLetterSender<Transfer>;

  constructor(target: MqTarget, input: Address) {
    this.#input = input;
    this.#sender = new DeadLetterSender('', (_, signal) =>
      dial(target, { containerId: uniqueContainerId() }, signal, (connection) => new Writer(connection)),
    );
  }

  /** Resolves once the server has accepted it. Rejects with a Fault. */
  async put(data: Buffer, origin: Address, queue: string, why: Fault): Promise<void> {
    const { kind, name } = this.#input;
    const cure = 'Name a local queue, other than the source, for dead letters.';
    if (!queue)
      throw new NoDeadLetter(`${name} has no dead-letter queue, and AMQP cannot ask for a BOQNAME`, cure);
    if (kind === 'queue' && queue === name)
      throw new Fault('config', 'DEAD_LETTER_IS_SOURCE', `${name} is its own dead-letter queue`, cure);
    const send = (added: Record<string, string>): Promise<void> =>
      this.#sender.send({
        data: deadLetterOf(data, queue, added),
        destination: { kind: 'queue', name: queue },
        chosenByMessage: false,
      });
    const [reasonName, reason] = reasonProperty(why);
    try {
      await send({
        [reasonName]: reason,
        [kind === 'topic' ? ORIGINAL_TOPIC : 'OriginalQueue']: origin.name,
      });
    } catch (error) {
      if (!(error instanceof Fault) || error.kind !== 'message') throw error;
      // The reason may be what made it too long.
      await send({});
    }
  }

  close(): Promise<void> {
    return this.#sender.close();
  }
}
