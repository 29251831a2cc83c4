import { MQC } from '../../lib/connectors/mq/constants';
import type { RawMessage } from '../../lib/connectors/mq/session';
import type { Descriptor, ResolvedNames } from '../../lib/message/message';
import type { Definition } from '../mqsc/catalogue';
import type { QueueType } from '../mqsc/object-types';
import type { PutDefaults } from './descriptor';
import type { Queue } from './queue';
import { orRefuse, Refusal, refuseIf } from './refusal';
import { NameResolution, type Destination, type RoutingHost, type Target } from './resolution';
import type { UnitOfWork } from './unit-of-work';

export const ANY_INPUT = MQC.MQOO_INPUT_SHARED | MQC.MQOO_INPUT_EXCLUSIVE;
export const ANY_READING = ANY_INPUT | MQC.MQOO_BROWSE;

/** Where a queue's handle leads: what its names resolved to, and how it is bound. */
export class Route {
  readonly name: string;
  /** The object whose authorities count: the alias or transmission queue, if the queue is another's. */
  readonly guardedName: string;
  readonly defaults: PutDefaults;
  readonly #definitions: Definition<QueueType>[];
  readonly #generations: number[];
  readonly #isFixed: boolean;
  #destinations: Destination[];
  #revision: number;
  #written: Queue | undefined;
  readonly #manager: RoutingHost;
  readonly #target: Target;
  readonly #options: number;

  constructor(manager: RoutingHost, target: Target, options: number) {
    this.#manager = manager;
    this.#target = target;
    this.#options = options;
    const isForOutput = (options & (ANY_READING | MQC.MQOO_INQUIRE)) === 0;
    const { definitions, destinations } = new NameResolution(manager, target, isForOutput);
    const { queue, instance, isRemote } = destinations[0] as Destination;
    if (options & ANY_READING && isRemote) {
      refuseIf(definitions.length === 0 && target.queueManager === '', MQC.MQRC_UNKNOWN_OBJECT_NAME);
      throw new Refusal(MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE);
    }
    const first = definitions[0] ?? instance ?? queue.definition;
    this.name = target.name;
    this.guardedName = first.name;
    this.defaults = first.attributes;
    this.#definitions = definitions;
    this.#generations = definitions.map(({ generation }) => generation);
    this.#revision = manager.catalogue.site.revision;
    this.#destinations = destinations;

    const isFreeByDefault = first.type !== 'QMODEL' && first.attributes.DEFBIND === 'NOTFIXED';
    const isFree =
      options & MQC.MQOO_BIND_NOT_FIXED || (isFreeByDefault && !(options & MQC.MQOO_BIND_ON_OPEN));
    this.#isFixed = !isFree || !isForOutput;
    if (this.#isFixed && options & MQC.MQOO_OUTPUT) this.#destinations = [this.#choose()];
  }

  /** No queue manager is named while the cluster has yet to choose. */
  get resolved(): ResolvedNames {
    const { resolved, instance } = this.#destinations[0] as Destination;
    return this.#isFixed || !instance ? resolved : { ...resolved, queueManager: '' };
  }

  /** TARGET, if it was opened as an alias. */
  get baseName(): string | undefined {
    const [first] = this.#definitions;
    return first?.type === 'QALIAS' ? first.attributes.TARGET : undefined;
  }

  get local(): Queue | undefined {
    const { queue, isRemote } = this.#destinations[0] as Destination;
    return isRemote ? undefined : queue;
  }

  open(): void {
    if (this.#options & ANY_INPUT) this.local?.openForInput((this.#options & MQC.MQOO_INPUT_EXCLUSIVE) !== 0);
    if (this.#options & MQC.MQOO_OUTPUT) this.#written = this.local;
    if (this.#written) this.#written.writers++;
    for (const definition of this.#definitions) definition.opens++;
  }

  close(): void {
    if (this.#options & ANY_INPUT) this.local?.closeInput();
    if (this.#written) this.#written.writers--;
    for (const definition of this.#definitions) definition.opens--;
  }

  put(message: RawMessage, work: UnitOfWork, hops = 0): ResolvedNames {
    this.#expectUnchanged();
    const { revision } = this.#manager.catalogue.site;
    if (!this.#isFixed && revision !== this.#revision) {
      this.#destinations = new NameResolution(this.#manager, this.#target, true).destinations;
      this.#revision = revision;
    }
    const { queue, isRemote, resolved, instance } = this.#isFixed
      ? (this.#destinations[0] as Destination)
      : this.#choose();
    const isInhibited = this.#definitions.some(
      (one) => one.type !== 'QLOCAL' && one.attributes.PUT === 'DISABLED',
    );
    refuseIf(isInhibited || instance?.attributes.PUT === 'DISABLED', MQC.MQRC_PUT_INHIBITED);
    refuseIf(queue.definition.isRemoved, MQC.MQRC_Q_DELETED);
    work.put(queue, isRemote ? { ...message, envelope: { ...resolved, hops } } : message);
    return resolved;
  }

  queueToRead(): Queue {
    const queue = orRefuse(this.local, MQC.MQRC_NOT_OPEN_FOR_INPUT);
    // The backlog of a subscription that has been removed can still be read.
    if (queue.depth === 0 || !queue.definition.isRemoved) this.#expectUnchanged();
    for (const { attributes } of this.#definitions)
      refuseIf('GET' in attributes && attributes.GET === 'DISABLED', MQC.MQRC_GET_INHIBITED);
    return queue;
  }

  #expectUnchanged(): void {
    this.#definitions.forEach(({ type, isRemoved, generation }, index) => {
      refuseIf(isRemoved && type === 'QLOCAL', MQC.MQRC_Q_DELETED);
      refuseIf(isRemoved || generation !== this.#generations[index], MQC.MQRC_OBJECT_CHANGED);
    });
  }

  #choose(): Destination {
    const willing = this.#destinations.filter(({ instance }) => instance?.attributes.PUT !== 'DISABLED');
    return orRefuse(this.#manager.transmission.nextOf(willing), MQC.MQRC_CLUSTER_PUT_INHIBITED);
  }
}

type ReplyAddress = Pick<Descriptor, 'ReplyToQ' | 'ReplyToQMgr'>;

/** With no queue manager, a reply-to queue that is a remote queue here stands for the names in its definition. */
export function replyAddress(
  { catalogue }: RoutingHost,
  { ReplyToQ, ReplyToQMgr }: ReplyAddress,
): ReplyAddress {
  const remote = ReplyToQMgr === '' ? catalogue.get('QREMOTE', ReplyToQ)?.attributes : undefined;
  return remote?.RNAME ? { ReplyToQ: remote.RNAME, ReplyToQMgr: remote.RQMNAME } : { ReplyToQ, ReplyToQMgr };
}
