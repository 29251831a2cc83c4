import { randomBytes } from 'node:crypto';
import { Fault, faultOf, messageFaultOf } from '../../common/errors';
import { MAX_MESSAGE_BYTES, MIB } from '../../common/sizes';
import { beginCommit, CANCELLED, isCancelled, type Cancellation } from '../../engine/cancellation';
import type { OpenSink, Outcome, Outgoing } from '../../engine/sink';
import type { Amount } from '../../engine/source';
import type { Address, Message } from '../../message/message';
import type { BrokerTarget } from '../broker/target';
import { checkResponseTopic, flawOfString } from '../broker/topic';
import { FLAG, integerOf, MAX_TOPIC_LEVELS, RC, type FrameParts } from './codec';
import type { Connection } from './connection';
import { nativeMessageOf, type NativeMessage } from './convert';
import { describeAddress, ReturnCodeFault, sendRefused } from './faults';
import * as requests from './requests';
import { openSession, type Session } from './session';

/** The server copies the properties of a retained message onto its stack. */
const MAX_RETAINED_PROPERTY_BYTES = 256 * 1024;

/** As long as a MsgId, so that it fits the CorrelId of a reply from MQ. */
const ID_BYTES = 24;

const BATCH_LIMIT: Amount = { count: 100, bytes: 4 * MIB };

export interface Job {
  message: NativeMessage;
  destination: Address;
  chosenByMessage: boolean;
  cancellation?: Cancellation;
}

/** A job, with its place in the batch. */
type Item = Job & { index: number };

function flawOfDestination({ kind, name }: Address): string | undefined {
  if (name === '') return 'has no name';
  const levels = kind === 'topic' ? name.split('/', MAX_TOPIC_LEVELS + 1) : [];
  if (levels.length > MAX_TOPIC_LEVELS) return `has more than ${MAX_TOPIC_LEVELS} levels`;
  if (levels.includes('+') || levels.includes('#')) return 'has a wildcard level';
  // The server would stop reading at a NUL, and so send to another destination.
  return flawOfString(name);
}

/** Why a job can never be sent, if that is known without asking the server. */
export function faultOfJob({ message: { flags, properties, body }, destination }: Job): Fault | undefined {
  const flaw = flawOfDestination(destination);
  if (flaw) {
    const reason = `${describeAddress(destination)} ${flaw}`;
    return new Fault('message', 'DESTINATION_INVALID', reason, 'Send to one that Amlen allows.');
  }
  const propertyBytes = properties?.length ?? 0;
  const size = propertyBytes + (body?.length ?? 0);
  if (size > MAX_MESSAGE_BYTES) {
    const reason = `it has ${size} bytes, over the limit of 100 MiB`;
    return new Fault('message', 'MESSAGE_TOO_LARGE', reason, 'Send it in parts.');
  }
  if (flags & FLAG.retain && propertyBytes > MAX_RETAINED_PROPERTY_BYTES) {
    const reason = `it is to be retained with ${propertyBytes} bytes of properties, over the limit of 256 KiB`;
    return new Fault('message', 'RETAINED_PROPERTIES_TOO_LARGE', reason, 'Move them into the body.');
  }
  return undefined;
}

/** Resolves with the refusal, if there is one. */
export async function sendJob({ connection, id }: Session, job: Job): Promise<Fault | undefined> {
  const { message, destination, chosenByMessage } = job;
  // At reliability 0 a full subscription is skipped silently.
  const flags = message.flags & FLAG.reliability ? message.flags : message.flags | 1;
  const { code } = await connection.request(requests.send(id, destination, { ...message, flags }));
  return code === RC.ok ? undefined : sendRefused(destination, code, chosenByMessage);
}

/** Writes each batch as one local transaction. */
export class Writer {
  readonly #session: number;

  private constructor(
    readonly connection: Connection,
    session: number,
  ) {
    this.#session = session;
  }

  /** Rejects with a Fault, leaving nothing open. */
  static open(target: BrokerTarget, clientId: string, signal: AbortSignal): Promise<Writer> {
    return openSession(target, { clientId, mode: 'transacted', signal }, async ({ connection, id }) => {
      await connection.requestOrThrow(requests.beginLocal(id), 'a transaction');
      return new Writer(connection, id);
    });
  }

  /** As `Sink.write`. A Fault in place of a job is that job's outcome. */
  async write(jobs: readonly (Job | Fault)[]): Promise<Outcome[]> {
    const faults = jobs.map((job) =>
      job instanceof Fault ? job : isCancelled(job) ? CANCELLED : faultOfJob(job),
    );
    const unrefused = (): Item[] =>
      jobs.flatMap((job, index) => (job instanceof Fault || faults[index] ? [] : [{ ...job, index }]));
    try {
      // Each round either commits, or removes at least one message from the next round.
      for (let items = unrefused(); items.length > 0; items = unrefused()) {
        const refusals = await this.#transact(items);
        const [first] = refusals;
        if (!first) break;
        if (first.fault.kind === 'connection') throw first.fault;
        if (first.fault.kind !== 'message') faults.fill(first.fault, first.index);
        // A refusal of another kind after the first may only be a consequence of it.
        else for (const { index, fault } of refusals) if (fault.kind === 'message') faults[index] = fault;
      }
      return faults.map((fault) => fault ?? 'committed');
    } catch (error) {
      const lost = faultOf(error);
      this.connection.fail(lost);
      return faults.map((fault) => (fault?.kind === 'message' ? fault : lost));
    }
  }

  /** As in a `Sink`. Amlen looks up the queue, and checks its policies, when a producer is made. */
  async tryDestination(destination: Address): Promise<Fault | undefined> {
    const { connection } = this;
    try {
      const request = requests.createProducer(this.#session, destination);
      const { fields } = await connection.requestOrThrow(
        request,
        `to let us send to ${describeAddress(destination)}`,
      );
      await connection.requestOrThrow(requests.closeProducer(integerOf(fields[1])), 'to close a producer');
      return undefined;
    } catch (error) {
      return faultOf(error);
    }
  }

  /** Commits all the items, or rolls back and returns those that were refused or cancelled. */
  async #transact(items: readonly Item[]): Promise<{ index: number; fault: Fault }[]> {
    // A commit that overtook a send would report success and deliver nothing.
    const replies = await Promise.all(
      items.map((item) => sendJob({ connection: this.connection, id: this.#session }, item)),
    );
    const refusals = items.flatMap(({ index }, at) => (replies[at] ? [{ index, fault: replies[at] }] : []));
    if (refusals.length === 0 && !beginCommit(items))
      refusals.push(...items.filter(isCancelled).map(({ index }) => ({ index, fault: CANCELLED })));
    if (refusals.length === 0) {
      await this.#end(requests.commit(this.#session), 'to commit');
    } else {
      // A commit after a refusal would report success too, having kept only some of the messages, or none.
      await this.#end(requests.rollback(this.#session), 'to roll back');
      this.connection.send(requests.resumeSession(this.#session));
    }
    return refusals;
  }

  /** If this fails, the state of the session is unknown, and only a new connection is safe. */
  async #end(request: FrameParts, what: string): Promise<void> {
    const { code } = await this.connection.request(request);
    if (code !== RC.ok) throw new ReturnCodeFault(what, code, 'connection');
  }
}

interface NativeSinkOptions {
  clientId: string;
  /** The response topic for messages whose reply-to is a queue. If blank, they keep the queue. */
  responseTopic: string;
}

/** As in JMS, the sender chooses a message's id. The server gives none. */
function withId({ message, ids }: Outgoing): Message {
  if (!ids) return message;
  ids.jms ??= { messageId: message.headers.messageId ?? `ID:${randomBytes(ID_BYTES).toString('hex')}` };
  return { ...message, headers: { ...message.headers, ...ids.jms } };
}

export function jobOf(outgoing: Outgoing, responseTopic: string): Job | Fault {
  const { destination, chosenByMessage, cancellation } = outgoing;
  try {
    const sent = withId(outgoing);
    outgoing.sentId = sent.headers.messageId;
    const message = nativeMessageOf(sent, destination, responseTopic);
    return { message, destination, chosenByMessage, cancellation };
  } catch (error) {
    return messageFaultOf(error);
  }
}

/** Sends to Amlen's queues and topics, each batch in one transaction. */
export function nativeSink(target: BrokerTarget, { clientId, responseTopic }: NativeSinkOptions): OpenSink {
  return async (context) => {
    checkResponseTopic(responseTopic);
    const writer = await Writer.open(target, clientId, context.signal);
    const { connection } = writer;
    if (connection.fault) throw connection.fault;
    connection.onLost = (fault) => context.onLost(fault);
    return {
      batchLimit: BATCH_LIMIT,
      write: (batch) => writer.write(batch.map((outgoing) => jobOf(outgoing, responseTopic))),
      tryDestination: (destination) => writer.tryDestination(destination),
      close: () => connection.close(),
    };
  };
}
