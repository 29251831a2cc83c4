import { Fault } from '../../../common/errors';
import { pcfCommand, readPcf, writePcf, type PcfMessage, type PcfParameter } from '../codec/pcf';
import { COMMAND_QUEUE, DEFAULT_MODEL_QUEUE, PCF } from '../codec/pcf-constants';
import { OWN_CODING } from '../codec/text';
import { MQC } from '../constants';
import { connect } from '../process/open-session';
import { faultOfMq, hasReason } from '../reasons';
import type { MqSession, MqTarget } from '../session';
import { Replies } from './replies';

/** How long the command server may be silent, unless the connection's call timeout is shorter. */
const MAX_TIMEOUT_SECONDS = 10;
export const MAX_REPLIES = 50_000;
/** Replies inherit their command's expiry, and a long list over a slow link takes minutes to read. */
const INQUIRY_EXPIRY_MS = 10 * 60_000;

const WITHOUT_PCF = 'Where PCF is not allowed, set Manage to Off and use the MQSC. Rules run either way.';

const AUTHORITIES = {
  read: 'dsp on it and on the queue manager',
  create: "crt for its type, and dsp on the type's SYSTEM.DEFAULT object",
  change: 'chg on it',
};

const RACE = 'Another program has just changed the queue manager. The next check compares it again.';

/** Sends PCF commands, one at a time. It rejects with a Fault only when no command can get through. */
export class CommandClient {
  /** The queue manager's name, for error messages. */
  readonly label: string;
  readonly target: MqTarget;
  readonly #session: MqSession;
  readonly #timeoutMs: number;
  readonly #modelQueue: string;

  constructor(session: MqSession, target: MqTarget) {
    const { settings } = (this.target = target);
    this.label = session.queueManager || settings.queueManager;
    this.#session = session;
    this.#timeoutMs = Math.min(settings.callTimeout, MAX_TIMEOUT_SECONDS) * 1000;
    this.#modelQueue = settings.modelQueue || DEFAULT_MODEL_QUEUE;
  }

  get queueManager(): string {
    return this.#session.queueManager;
  }

  /** The command expires, or a command server that starts later would run it after we have given up. */
  change(command: number, parameters: PcfParameter[]): Promise<Replies> {
    return this.#run(command, parameters, this.#timeoutMs);
  }

  /** Rejects with CommandRefused if the replies stop short. */
  inquire(command: number, parameters: PcfParameter[]): Promise<Replies> {
    return this.#run(command, parameters, INQUIRY_EXPIRY_MS);
  }

  async #run(command: number, parameters: PcfParameter[], expiryMs: number): Promise<Replies> {
    const data = writePcf(pcfCommand(command, parameters), OWN_CODING);
    try {
      await this.#session.sendCommand({ data, coding: OWN_CODING, expiryMs, modelQueue: this.#modelQueue });
      return await this.#collect();
    } catch (error) {
      throw this.#explain(error);
    }
  }

  async #collect(): Promise<Replies> {
    const replies = new Replies();
    while (replies.count < MAX_REPLIES) {
      const batch = await this.#nextReplies();
      if (batch.length === 0) throw this.#silenceAfter(replies.count);
      for (const reply of batch) replies.add(reply);
      if (replies.isComplete) return replies;
    }
    const reason = `${this.label} gave over ${MAX_REPLIES} replies to one command`;
    throw new Fault('config', 'PCF_TOO_MANY_REPLIES', reason, WITHOUT_PCF);
  }

  /** None if the command server stays silent. */
  async #nextReplies(): Promise<PcfMessage[]> {
    const deadline = performance.now() + this.#timeoutMs;
    do {
      const batch = await this.#session.commandReplies(this.#timeoutMs);
      if (batch.length > 0) return batch.map(({ md, data }) => readPcf(data, { ccsid: md.CodedCharSetId }));
    } while (performance.now() < deadline);
    return [];
  }

  #silenceAfter(replies: number): Fault {
    if (replies > 0) {
      const reason = `the replies of ${this.label} stopped after ${replies}, as they do when their queue is full`;
      const cure = `Set the connection's Model queue to one with a higher MAXDEPTH than ${this.#modelQueue}.`;
      return new CommandRefused('config', 'PCF_REPLIES_LOST', reason, cure);
    }
    const reason = `the command server of ${this.label} did not answer within ${this.#timeoutMs / 1000} s`;
    const cure = `Start it with strmqcsv, or START CMDSERV on z/OS. ${WITHOUT_PCF}`;
    return new Fault('config', 'PCF_TIMEOUT', reason, cure);
  }

  #explain(error: unknown): Fault {
    if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED))
      return faultOfMq(error, `${COMMAND_QUEUE} or ${this.#modelQueue}`);
    const cure = `Grant put on ${COMMAND_QUEUE}, get and dsp on ${this.#modelQueue}, and dsp on the queue manager.`;
    const reason = `this user may not send PCF commands to ${this.label} (reason 2035)`;
    return new Fault('config', 'MQRC_NOT_AUTHORIZED', reason, `${cure} ${WITHOUT_PCF}`);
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

/** The command server has refused one command, or its replies were lost. Others may still work. */
export class CommandRefused extends Fault {}

const REASON_NAMES = new Map<number, string>(
  Object.entries({ ...MQC, ...PCF }).flatMap(([name, value]) =>
    name.startsWith('MQRC') ? [[value, name]] : [],
  ),
);

type Operation = keyof typeof AUTHORITIES;

// prettier-ignore
const EXPLANATIONS: Readonly<Record<number, [cause: string, cure: string]>> = {
  [MQC.MQRC_UNKNOWN_OBJECT_NAME]: ['it is not there', RACE],
  [PCF.MQRCCF_OBJECT_ALREADY_EXISTS]: ['it exists', RACE],
  [PCF.MQRCCF_OBJECT_WRONG_TYPE]: ['an object of another type has its name', 'Choose another name.'],
  [PCF.MQRCCF_OBJECT_OPEN]: ['another application has it open', 'It is tried again at each check. Stop what puts through it, or run ALTER with FORCE, which breaks those handles.'],
  [PCF.MQRCCF_ATTR_VALUE_ERROR]: ['a value is not valid there', "Run the dialog's MQSC in runmqsc, which names the value."],
  [PCF.MQRCCF_ATTR_VALUE_FIXED]: ['a value cannot be changed in place', 'Choose another name, or have the object deleted.'],
  [PCF.MQRCCF_TOPICSTR_ALREADY_EXISTS]: ['another topic object has its topic string', 'Load that topic instead, or choose another string.'],
  [PCF.MQRCCF_PSCLUS_DISABLED_TOPDEF]: ['cluster topics are switched off there', 'Run ALTER QMGR PSCLUS(ENABLED), or clear the cluster name.'],
  [PCF.MQRCCF_CLROUTE_NOT_ALTERABLE]: ['the cluster route cannot change while the cluster knows the topic', 'Apply a blank cluster name, wait until the cluster has forgotten the topic, then set both.'],
  [PCF.MQRCCF_CLUSTER_TOPIC_CONFLICT]: ['it conflicts with a topic that the cluster has', 'Give it the cluster route of the cluster topics at, above and below its string. DISPLAY TCLUSTER(*) ALL lists them.'],
};

/** `object` is such as "the topic NEWS". */
export function refusalOf(
  reason: number,
  queueManager: string,
  operation: Operation,
  object: string,
): CommandRefused {
  const grant = `Grant ${AUTHORITIES[operation]}, or give an administrator the MQSC.`;
  const [cause, cure] =
    reason === MQC.MQRC_NOT_AUTHORIZED
      ? ['this user lacks the authority', grant]
      : (EXPLANATIONS[reason] ?? ['the command failed', "Look the reason up with IBM's mqrc command."]);
  const refusal = `${queueManager} refused to ${operation} ${object}, as ${cause} (reason ${reason})`;
  return new CommandRefused('config', REASON_NAMES.get(reason) ?? `MQRC_${reason}`, refusal, cure);
}
