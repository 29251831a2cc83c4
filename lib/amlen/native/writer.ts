import { Fault, faultOf } from '../../delivery/fault';
import type { Outcome } from '../../delivery/sink';
import { MAX_MESSAGE_BYTES } from '../../message/limits';
import type { Address } from '../../message/message';
import type { BrokerTarget } from '../target';
import { flawOfString } from '../topic';
import { FLAG, MAX_TOPIC_LEVELS, RC, type FrameParts } from './codec';
import type { NativeMessage } from './convert';
import { describe, Refusal, sendRefused } from './faults';
import type { Link } from './link';
import * as requests from './requests';
import { openSession } from './session';

/** The server copies the properties of a retained message onto its stack. */
const MAX_RETAINED_PROPERTY_BYTES = 256 * 1024;

export interface Job {
  message: NativeMessage;
  destination: Address;
  chosenByMessage: boolean;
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

/** Why a job can never be sent, where that is known without asking. */
function faultOfJob({ message: { flags, properties, body }, destination }: Job): Fault | undefined {
  const flaw = flawOfDestination(destination);
  if (flaw) return new Fault('message', `${describe(destination)} ${flaw}`, 'Send to one that Amlen allows.');
  const propertyBytes = properties?.length ?? 0;
  const size = propertyBytes + (body?.length ?? 0);
  if (size > MAX_MESSAGE_BYTES)
    return new Fault('message', `it has ${size} bytes, over the limit of 100 MiB`, 'Send it in parts.');
  if (flags & FLAG.retain && propertyBytes > MAX_RETAINED_PROPERTY_BYTES) {
    const reason = `it is to be retained with ${propertyBytes} bytes of properties, over the limit of 256 KiB`;
    return new Fault('message', reason, 'Move them into the body.');
  }
  return undefined;
}

/** Writes each batch as one local transaction. */
export class Writer {
  private constructor(
    readonly link: Link,
    private readonly session: number,
  ) {}

  /** Rejects with a Fault, leaving nothing open. */
  static open(target: BrokerTarget, clientId: string, signal: AbortSignal): Promise<Writer> {
    return openSession(target, { clientId, mode: 'transacted', signal }, async ({ link, id }) => {
      await link.demand(requests.beginLocal(id), 'a transaction');
      return new Writer(link, id);
    });
  }

  /** As `Sink.write`. A Fault in place of a job is that job's outcome. */
  async write(jobs: readonly (Job | Fault)[]): Promise<Outcome[]> {
    const faults = jobs.map((job) => (job instanceof Fault ? job : faultOfJob(job)));
    const unrefused = (): Item[] =>
      jobs.flatMap((job, index) => (job instanceof Fault || faults[index] ? [] : [{ ...job, index }]));
    try {
      // Each round either commits, or takes at least one message out of the next.
      for (let items = unrefused(); items.length > 0; items = unrefused()) {
        const refusals = await this.transact(items);
        const [first] = refusals;
        if (!first) break;
        if (first.fault.kind === 'connection') throw first.fault;
        if (first.fault.kind !== 'message') faults.fill(first.fault, first.index);
        // Any other refusal after the first may be a mere result of it.
        else for (const { index, fault } of refusals) if (fault.kind === 'message') faults[index] = fault;
      }
      return faults.map((fault) => fault ?? 'committed');
    } catch (error) {
      const lost = faultOf(error);
      this.link.fail(lost);
      return faults.map((fault) => (fault?.kind === 'message' ? fault : lost));
    }
  }

  /** Commits all the items, or else none and gives those that were refused. */
  private async transact(items: readonly Item[]): Promise<{ index: number; fault: Fault }[]> {
    // A commit that overtook a send would report success and deliver nothing.
    const replies = await Promise.all(items.map((item) => this.send(item)));
    const refusals = items.flatMap(({ index }, at) => (replies[at] ? [{ index, fault: replies[at] }] : []));
    if (refusals.length === 0) {
      await this.end(requests.commit(this.session), 'to commit');
    } else {
      // So would one after a refusal, having kept only some of the messages, or none.
      await this.end(requests.rollback(this.session), 'to roll back');
      this.link.tell(requests.resumeSession(this.session));
    }
    return refusals;
  }

  private async send({ message, destination, chosenByMessage }: Job): Promise<Fault | undefined> {
    // At reliability 0 a full subscription is passed over in silence.
    const flags = message.flags & FLAG.reliability ? message.flags : message.flags | 1;
    const { code } = await this.link.request(requests.send(this.session, destination, { ...message, flags }));
    return code === RC.ok ? undefined : sendRefused(destination, code, chosenByMessage);
  }

  /** If this fails, the state of the session is unknown, and only a new connection is safe. */
  private async end(request: FrameParts, what: string): Promise<void> {
    const { code } = await this.link.request(request);
    if (code !== RC.ok) throw new Refusal('connection', what, code);
  }
}
