// An AMQP channel on the sandbox's first queue manager, as strict as IBM's documentation of the real one.
import type { Socket } from 'node:net';
import rhea, { type EventContext, type Receiver, type Sender, type Source } from 'rhea';
import { MAX_MESSAGE_BYTES } from '../../lib/common/sizes';
import { deliverBytes, flush, supervise } from '../../lib/connectors/amqp/rhea-internals';
import { MQC } from '../../lib/connectors/mq/constants';
import type { ConnectOptions } from '../../lib/connectors/mq/process/drivers/verbs';
import type { Address } from '../../lib/message/message';
import { Connection } from '../mq/connection';
import type { QueueManagers } from '../mq/queue-managers';
import { reasonOfRefusal, refuseIf } from '../mq/refusal';
import { intoMq } from './convert';
import { Feed } from './feed';
import { kindOf, openInput } from './inputs';
import { errorOf, rejectIf } from './rejection';

const CONTAINER_ID = /^[A-Za-z\d%/._]{1,256}$/;
/** More than any window, and what is read ahead of it. */
const SESSION_CAPACITY = 32_768;

/** The sandbox defines no AMQP channels, so the limits are those of its stock client channel. */
const CONNECT: ConnectOptions = {
  ...{ queueManager: '', options: 0, applName: 'AMQP', channel: 'DEV.APP.SVRCONN' },
  ...{ ccdtUrl: '', connectionName: '', maxMsgLength: MAX_MESSAGE_BYTES, user: '', password: '', token: '' },
  ...{ cipherSpec: '', peerName: '', keyRepository: '', keyRepositoryPassword: '', certificateLabel: '' },
};

type Terminus = Source | null | undefined;

/** A terminus as rhea has read it cannot be written again as it is. */
function copyOf({ address, capabilities, durable, expiry_policy, timeout }: Source): Source {
  return { address, capabilities: capabilities && [capabilities].flat(), durable, expiry_policy, timeout };
}

/** One client's connection. */
class Client {
  readonly #managers: QueueManagers;
  readonly #clients: Map<string, Client>;
  readonly #connection: rhea.Connection;
  readonly #feeds = new Set<Feed>();
  #login = { user: '', password: '' };
  #mq: Connection | undefined;
  #id = '';
  #hasSession = false;

  constructor(socket: Socket, managers: QueueManagers, clients: Map<string, Client>) {
    this.#managers = managers;
    this.#clients = clients;
    const container = rhea.create_container({ id: 'sandbox', autoaccept: false });
    const mechanisms = container.sasl_server_mechanisms as {
      enable_anonymous(): void;
      enable_plain(check: (user: string | null, password: string | null) => boolean): void;
    };
    mechanisms.enable_anonymous();
    mechanisms.enable_plain((user, password) => {
      this.#login = { user: user ?? '', password: password ?? '' };
      return !reasonOfRefusal(() => managers.named().security.checkLogin({ ...CONNECT, ...this.#login }));
    });
    const options = { port: 0, reconnect: false, require_sasl: true, session_buffer_size: SESSION_CAPACITY };
    const connection = (this.#connection = container.create_connection(options));
    (connection as unknown as { accept(socket: Socket): void }).accept(socket);
    const hangUp = (): void => void socket.destroy();
    supervise(connection, socket, hangUp);
    container.on('error', hangUp).on('protocol_error', hangUp);
    container.on('disconnected', () => undefined);
    socket.once('close', () => this.#end());
    container.on('connection_close', () => this.#end()).on('session_close', () => this.#end());
    container.on('connection_open', () => this.#orClose(connection, () => this.#open()));
    container.on('session_open', ({ session }: { session: rhea.Session }) => {
      deliverBytes(session);
      this.#orClose(connection, () =>
        rejectIf(this.#hasSession, 'not-allowed', 'Only one session is supported'),
      );
      this.#hasSession = true;
    });
    container.on('receiver_open', ({ receiver }: { receiver: Receiver }) =>
      this.#orClose(receiver, () => this.#takeFrom(receiver)),
    );
    container.on('sender_open', ({ sender }: { sender: Sender }) =>
      this.#orClose(sender, () => this.#sendTo(sender)),
    );
  }

  #orClose(endpoint: { close(error: rhea.AmqpError): void }, act: () => void): void {
    try {
      act();
    } catch (thrown) {
      endpoint.close(errorOf(thrown));
    }
  }

  get #connected(): Connection {
    refuseIf(!this.#mq || this.#mq.manager.hasEnded, MQC.MQRC_CONNECTION_BROKEN);
    return this.#mq as Connection;
  }

  #open(): void {
    const id = this.#connection.container_id;
    rejectIf(!CONTAINER_ID.test(id), 'invalid-field', 'The container id is not valid');
    this.#mq = new Connection(this.#managers, { ...CONNECT, ...this.#login });
    const earlier = this.#clients.get(id);
    if (earlier) {
      earlier.#end();
      earlier.#connection.close({ condition: 'amqp:link:stolen', description: 'Another client has its id' });
    }
    this.#clients.set((this.#id = id), this);
  }

  #end(): void {
    // Outcomes that came with the last frames are reported only now.
    flush(this.#connection);
    for (const feed of this.#feeds) feed.end(false);
    this.#mq?.abandon();
    this.#mq = undefined;
    if (this.#clients.get(this.#id) === this) this.#clients.delete(this.#id);
  }

  #takeFrom(link: Receiver): void {
    const target = link.target as Terminus;
    // A transaction's coordinator has no address either.
    rejectIf(
      !target?.address,
      'not-implemented',
      'A link needs an address, and transactions are not supported',
    );
    if (!target) return;
    const destination: Address = { kind: kindOf(target), name: target.address };
    const mq = this.#connected;
    const type = destination.kind === 'queue' ? MQC.MQOT_Q : MQC.MQOT_TOPIC;
    const handle = mq.handles.open({
      type,
      name: destination.name,
      queueManager: '',
      options: MQC.MQOO_OUTPUT,
    });
    link.set_target(copyOf(target));
    link.on('receiver_close', () => reasonOfRefusal(() => mq.handles.close(handle, MQC.MQCO_NONE)));
    link.on('message', ({ message, delivery }: EventContext) => {
      try {
        const raw = intoMq(message as unknown as Buffer, destination, mq.manager.name);
        this.#connected.put(handle, MQC.MQPMO_NO_SYNCPOINT | MQC.MQPMO_SYNC_RESPONSE, raw);
        delivery?.accept();
      } catch (thrown) {
        flush(this.#connection);
        delivery?.reject(errorOf(thrown));
        flush(this.#connection);
      }
    });
  }

  #sendTo(link: Sender): void {
    const mq = this.#connected;
    const source = link.source as Terminus;
    const input = openInput(mq, this.#id, link.name, source?.address ? source : undefined);
    link.set_source(copyOf(input.source));
    const feed = new Feed(link, input, mq.manager.name);
    this.#feeds.add(feed);
    link.on('sender_close', () => {
      const { closed } = (link as unknown as { remote: { detach: { closed: boolean } } }).remote.detach;
      flush(this.#connection);
      feed.end(closed);
      this.#feeds.delete(feed);
    });
  }
}

/** Gives what serves each socket. When one drops, its unaccepted messages return to their queues. */
export function amqpChannel(managers: QueueManagers): (socket: Socket) => void {
  const clients = new Map<string, Client>();
  return (socket) => new Client(socket, managers, clients);
}
