import { MIB } from '../../basics/sizes';
import { Fault, messageFaultOf } from '../../delivery/fault';
import type { OpenSink, Outgoing } from '../../delivery/sink';
import type { Amount } from '../../delivery/source';
import type { BrokerTarget } from '../target';
import { flawOfTopic } from '../topic';
import { nativeMessageOf } from './convert';
import { Writer, type Job } from './writer';

const BATCH_LIMIT: Amount = { count: 100, bytes: 4 * MIB };

export interface NativeSinkOptions {
  clientId: string;
  /** Given to messages whose reply-to is a queue. Blank: they keep the queue. */
  responseTopic: string;
}

function jobOf({ message, destination, chosenByMessage }: Outgoing, responseTopic: string): Job | Fault {
  try {
    return { message: nativeMessageOf(message, destination, responseTopic), destination, chosenByMessage };
  } catch (error) {
    return messageFaultOf(error);
  }
}

/** Sends to Amlen's queues and topics, each batch in one transaction. */
export function nativeSink(target: BrokerTarget, { clientId, responseTopic }: NativeSinkOptions): OpenSink {
  return async (context) => {
    const flaw = responseTopic && flawOfTopic(responseTopic);
    if (flaw) throw new Fault('config', `the response topic ${flaw}`, 'Correct it, or leave it blank.');
    const writer = await Writer.open(target, clientId, context.signal);
    const { link } = writer;
    if (link.fault) throw link.fault;
    link.onLost = (fault) => context.onLost(fault);
    return {
      batchLimit: BATCH_LIMIT,
      write: (batch) => writer.write(batch.map((outgoing) => jobOf(outgoing, responseTopic))),
      close: () => link.close(),
    };
  };
}
