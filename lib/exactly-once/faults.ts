// What can be wrong with a rule's state, each with its cure.
import { Fault } from '../common/errors';
import { MQC } from '../connectors/mq/constants';
import { faultOfMq, hasReason } from '../connectors/mq/reasons';

const RESOLVE = 'resolve it under "In doubt" in the sidebar';

/** The state does not show what was committed, and only an operator can decide. */
export class NeedsOperator extends Fault {}

export function stateMissing(queue: string): Fault {
  const cure = `If its messages were moved, put them back as they were. Otherwise ${RESOLVE}.`;
  return new NeedsOperator('config', 'STATE_MISSING', `its state is gone from ${queue}`, cure);
}

export function stateDamaged(queue: string, flaw: string): Fault {
  const cure = `Keep other programs off that queue, and ${RESOLVE}.`;
  return new NeedsOperator('config', 'STATE_DAMAGED', `its state on ${queue} is damaged: ${flaw}`, cure);
}

export function stateTooNew(queue: string, format: number): Fault {
  const reason = `its state on ${queue} has format ${format}, from a later version of this package`;
  return new NeedsOperator('config', 'STATE_TOO_NEW', reason, `Install that version again, or ${RESOLVE}.`);
}

export function stateLocked(queue: string): Fault {
  const cure = `MQ frees it when it ends the old connection, which takes about 6 minutes by default, and 1 with HBINT(30). If DISPLAY QSTATUS(${queue}) shows UNCOM(NO), a program has removed it: ${RESOLVE}.`;
  return new NeedsOperator(
    'busy',
    'STATE_LOCKED',
    `its state on ${queue} is locked by another connection`,
    cure,
  );
}

export function stateChanged(queue: string): Fault {
  const cure =
    'If another Node-RED runs this rule, stop it, or give its mq-connection another subscription prefix.';
  return new Fault('busy', 'STATE_CHANGED', `its state on ${queue} was taken over or removed`, cure);
}

export function stateRenewed(queue: string): Fault {
  const reason = `it has a new state on ${queue}, as after Resolve, and the broker must be connected after that`;
  return new Fault('busy', 'STATE_RENEWED', reason, 'The bridge connects again by itself.');
}

export function stateQueueNotLocal(queue: string): Fault {
  const reason = `what is put on the state queue ${queue} does not stay there`;
  const cure = 'Name a local queue that no other program reads.';
  return new Fault('config', 'STATE_QUEUE_NOT_LOCAL', reason, cure);
}

export function faultOfStateQueue(error: unknown, queue: string): Fault {
  if (hasReason(error, MQC.MQRC_UNKNOWN_OBJECT_NAME)) {
    const cure = `Run DEFINE QLOCAL('${queue}'), or correct State queue in the mq-connection.`;
    return new Fault('config', 'STATE_QUEUE_MISSING', `the state queue ${queue} does not exist`, cure);
  }
  if (hasReason(error, MQC.MQRC_Q_FULL)) {
    const cure = 'Raise its MAXDEPTH. Do not clear it.';
    return new Fault('config', 'STATE_QUEUE_FULL', `the state queue ${queue} is full`, cure);
  }
  const fault = faultOfMq(error, `the state queue ${queue}`);
  if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) return fault;
  return new Fault('config', fault.code, fault.reason, 'Grant the user get, put and browse on it.');
}

export function branchUnknown(xid: string): Fault {
  const reason = `Amlen has its prepared branch ${xid}, which its state does not account for`;
  const cure = `If the state queue was cleared or restored, ${RESOLVE}.`;
  return new NeedsOperator('config', 'BRANCH_UNKNOWN', reason, cure);
}

export function branchDecided(xid: string, wasCommitted: boolean): Fault {
  const [done, due] = wasCommitted ? ['committed', 'rolled back'] : ['rolled back', 'committed'];
  const reason = `Amlen's administrator has ${done} its branch ${xid}, which had to be ${due}`;
  return new NeedsOperator(
    'config',
    'BRANCH_DECIDED',
    reason,
    `Check that batch at both ends, and ${RESOLVE}.`,
  );
}
