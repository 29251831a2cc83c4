import { Fault } from '../common/errors';
import { MQC } from '../connectors/mq/constants';
import type { ToMqOptions } from '../connectors/mq/convert/to-mq';
import type { OpenUnit } from '../connectors/mq/input-session';
import type { MqEnd } from '../connectors/mq/adapters';
import {
  adaptReply,
  convert,
  faultOfRefused,
  nameOf,
  rememberRequests,
  type ReadyPut,
} from '../connectors/mq/puts';
import { faultOfMq } from '../connectors/mq/reasons';
import type { Put } from '../connectors/mq/session';
import type { Amount } from '../engine/source';
import type { Output, Refusals } from '../engine/transaction';

export const UNLIMITED: Amount = { count: Infinity, bytes: Infinity };

interface Item extends ReadyPut {
  output: Output;
  options: ToMqOptions;
}

function tooMany(count: number): Fault {
  const reason = `its ${count} outputs are more than MQ takes in one unit of work`;
  const cure = "Raise the queue manager's MAXUMSGS, or set Delivery to at least once.";
  return new Fault('message', 'TOO_MANY_OUTPUTS', reason, cure);
}

/** Puts the outputs of transactions on one queue manager. */
export class OutputPuts {
  /** Those of the latest transaction. */
  puts: Put[] = [];
  readonly #end: MqEnd;

  /** `batchLimit` falls if the queue manager allows less. */
  constructor(
    end: MqEnd,
    public batchLimit: Amount,
  ) {
    this.#end = end;
  }

  /** It does not commit. It rejects with a Fault if the outputs must wait. */
  async put(unit: OpenUnit, outputs: readonly Output[]): Promise<Refusals> {
    const { session } = unit;
    const refusals: Refusals = new Map();
    const items = this.#convert(outputs, session.queueManager, refusals);
    if (refusals.size === 0) await rememberRequests(this.#end.requests, items);
    const pipeline = this.#end.target.settings.pipelinePuts;
    // It goes on after a refusal, to find the others in the same round.
    for (let waiting = refusals.size === 0 ? items : []; waiting[0];) {
      const first = waiting[0].put.destination;
      unit.isChanged = true;
      const { done, failure, resolved, msgIds } = await session
        .put(
          waiting.map(({ put }) => put),
          { commit: false, pipeline },
        )
        .catch((error: unknown) => Promise.reject(faultOfMq(error, nameOf(first))));
      for (const [place, { outgoing }] of waiting.slice(0, done).entries()) {
        outgoing.resolved = resolved[place];
        outgoing.sentId = msgIds[place];
      }
      waiting = waiting.slice(done);
      const [refused] = waiting;
      if (!failure || !refused || adaptReply(refused, failure, refused.options)) continue;
      if (failure.mqrc === MQC.MQRC_SYNCPOINT_LIMIT_REACHED) {
        // A batch is over the limit only if it cannot be divided.
        if (outputs.length > this.batchLimit.count)
          return refusals.set(refused.output, tooMany(outputs.length));
        this.batchLimit = { ...this.batchLimit, count: Math.ceil((items.length - waiting.length) / 2) || 1 };
      }
      const fault = faultOfRefused(refused, failure, session.queueManager);
      if (fault.kind !== 'message') throw fault;
      refusals.set(refused.output, fault);
      waiting = waiting.slice(1);
    }
    this.puts = items.map(({ put }) => put);
    return refusals;
  }

  #convert(outputs: readonly Output[], queueManager: string, refusals: Refusals): Item[] {
    const bySettings = new Map<object, ToMqOptions>();
    const items: Item[] = [];
    for (const output of outputs) {
      const { outgoing, settings } = output;
      const options = bySettings.get(settings) ?? { ...settings, queueManager, now: Date.now() };
      bySettings.set(settings, options);
      const converted = convert(outgoing, options);
      if (converted instanceof Fault) refusals.set(output, converted);
      else items.push({ put: converted.put, request: converted.request, outgoing, output, options });
    }
    return items;
  }
}
