import { Fault } from '../../delivery/fault';
import { LITTLE_ENDIAN, UTF_8 } from '../codec/ccsid';
import { pcfCommand, readPcf, writePcf, type PcfMessage, type PcfParameter } from '../codec/pcf';
import { COMMAND_QUEUE, DEFAULT_MODEL_QUEUE, PCF } from '../codec/pcf-constants';
import { MQC } from '../constants';
import { connect } from '../connect';
import { faultOfMq, hasReason } from '../reasons';
import type { MqSession, MqTarget } from '../session';

/** How long the command server may be silent, unless the connection's call timeout is shorter. */
const MAX_SILENCE_SECONDS = 10;
export const MAX_REPLIES = 50_000;

const CODING = { encoding: LITTLE_ENDIAN, ccsid: UTF_8 };
/** z/OS puts messages of other types around these. */
const ITEM_TYPES: number[] = [PCF.MQCFT_RESPONSE, PCF.MQCFT_XR_ITEM];
const WITHOUT_PCF = 'Where PCF is not allowed, set Manage to Off and use the MQSC. Rules run either way.';

export interface Answer {
  /** One for each object. */
  items: PcfMessage[];
  /** The reason of the first reply that failed. There can be items too. */
  refusal?: number;
}

/** Sends PCF commands, one at a time. It rejects with a Fault only when no command can get through. */
export class CommandClient {
  /** For sentences. */
  readonly label: string;
  readonly #session: MqSession;
  readonly #silenceMs: number;

  constructor(session: MqSession, { settings }: MqTarget) {
    this.label = session.queueManager || settings.queueManager;
    this.#session = session;
    this.#silenceMs = Math.min(settings.callTimeout, MAX_SILENCE_SECONDS) * 1000;
  }

  get queueManager(): string {
    return this.#session.queueManager;
  }

  async run(command: number, parameters: PcfParameter[]): Promise<Answer> {
    const data = writePcf(pcfCommand(command, parameters), CODING);
    try {
      // It expires, or a command server that is started later would carry out what has been given up.
      await this.#session.sendCommand({ data, coding: CODING, expiryMs: this.#silenceMs });
      return await this.#collect();
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async #collect(): Promise<Answer> {
    const answer: Answer = { items: [] };
    for (let count = 0; count < MAX_REPLIES;) {
      for (const reply of await this.#nextReplies()) {
        count++;
        if (reply.compCode === MQC.MQCC_FAILED) answer.refusal ??= reply.reason;
        else if (ITEM_TYPES.includes(reply.type) && reply.parameters.length > 0) answer.items.push(reply);
        if (reply.isLast) return answer;
      }
    }
    throw new Fault('config', `${this.label} gave over ${MAX_REPLIES} replies to one command`, WITHOUT_PCF);
  }

  async #nextReplies(): Promise<PcfMessage[]> {
    const deadline = performance.now() + this.#silenceMs;
    do {
      const batch = await this.#session.commandReplies(this.#silenceMs);
      if (batch.length > 0) return batch.map(({ md, data }) => readPcf(data, { ccsid: md.CodedCharSetId }));
    } while (performance.now() < deadline);
    const reason = `the command server of ${this.label} did not answer within ${this.#silenceMs / 1000} s`;
    throw new Fault('config', reason, `Start it with strmqcsv, or START CMDSERV on z/OS. ${WITHOUT_PCF}`);
  }

  #explain(error: unknown): Fault {
    if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED))
      return faultOfMq(error, `${COMMAND_QUEUE} or ${DEFAULT_MODEL_QUEUE}`);
    const cure = `Grant put on ${COMMAND_QUEUE}, get and dsp on ${DEFAULT_MODEL_QUEUE}, and dsp on the queue manager.`;
    const reason = `this user may not send PCF commands to ${this.label} (reason 2035)`;
    return new Fault('config', reason, `${cure} ${WITHOUT_PCF}`);
  }
}

/** Connects, lets `use` send commands, and disconnects. Rejects with a Fault. */
export function withCommands<Result>(
  target: MqTarget,
  signal: AbortSignal,
  use: (client: CommandClient) => Promise<Result>,
): Promise<Result> {
  // A lost connection fails the call itself.
  return connect(target, { signal, onLost: () => undefined }, COMMAND_QUEUE, async (session) => {
    const result = await use(new CommandClient(session, target));
    await session.close();
    return result;
  });
}
