import { Fault } from '../../delivery/fault';
import { PCF } from '../codec/pcf-constants';
import { MQC } from '../constants';

/** The command server has refused one command. Others may still work. */
export class CommandRefused extends Fault {}

const AUTHORITIES = {
  read: 'dsp on it and on the queue manager',
  create: "crt for its type, and dsp on the type's SYSTEM.DEFAULT object",
  change: 'chg on it',
};

export type Deed = keyof typeof AUTHORITIES;

const RACE = 'Another program has just changed the queue manager. The next check compares it again.';

// prettier-ignore
const EXPLANATIONS: Readonly<Record<number, [cause: string, cure: string]>> = {
  [MQC.MQRC_UNKNOWN_OBJECT_NAME]: ['it is not there', RACE],
  [PCF.MQRCCF_OBJECT_ALREADY_EXISTS]: ['it exists', RACE],
  [PCF.MQRCCF_OBJECT_WRONG_TYPE]: ['an object of another type has its name', 'Choose another name.'],
  [PCF.MQRCCF_OBJECT_OPEN]: ['an application has it open', 'It is tried again at each check. Stop what puts through it, or run ALTER with FORCE, which breaks those handles.'],
  [PCF.MQRCCF_ATTR_VALUE_ERROR]: ['a value is not valid there', "Run the dialog's MQSC in runmqsc, which names the value."],
  [PCF.MQRCCF_ATTR_VALUE_FIXED]: ['a value cannot be changed in place', 'Choose another name, or have the object deleted.'],
  [PCF.MQRCCF_TOPICSTR_ALREADY_EXISTS]: ['another topic object has its topic string', 'Load that topic instead, or choose another string.'],
  [PCF.MQRCCF_PSCLUS_DISABLED_TOPDEF]: ['cluster topics are switched off there', 'Run ALTER QMGR PSCLUS(ENABLED), or clear the cluster name.'],
  [PCF.MQRCCF_CLROUTE_NOT_ALTERABLE]: ['the cluster route cannot change while the cluster knows the topic', 'Apply a blank cluster name, wait until the cluster has forgotten the topic, then set both.'],
  [PCF.MQRCCF_CLUSTER_TOPIC_CONFLICT]: ['it conflicts with a topic that the cluster has', 'Give it the cluster route of the cluster topics at, above and below its string. DISPLAY TCLUSTER(*) ALL lists them.'],
};

/** `object` is such as "the topic NEWS". */
export function refusalOf(reason: number, queueManager: string, deed: Deed, object: string): CommandRefused {
  const [cause, cure] =
    reason === MQC.MQRC_NOT_AUTHORIZED
      ? ['this user lacks the authority', `Grant ${AUTHORITIES[deed]}, or give an administrator the MQSC.`]
      : (EXPLANATIONS[reason] ?? ['the command failed', "Look the reason up with IBM's mqrc command."]);
  const refusal = `${queueManager} refused to ${deed} ${object}, as ${cause} (reason ${reason})`;
  return new CommandRefused('config', refusal, cure);
}
