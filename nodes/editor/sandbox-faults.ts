import { error, type FieldProblem } from '../../lib/common/diagnostics';
import { capitalised } from '../../lib/common/words';
import { readSandbox, SANDBOX_FAULTS, type SandboxFault } from '../../lib/config/schemas/sandbox';
import type { Saved } from '../../lib/config/schemas/fields';
import { flows, runsAs } from './flows';

let faults: readonly SandboxFault[] = [];

/** Follows which sandboxes the runtime could not start. */
export function watchSandboxes(): void {
  RED.comms.subscribe(SANDBOX_FAULTS, (_, latest) => {
    faults = latest.faults;
    flows.noteChange();
  });
}

/** Why the node's sandbox is not running, for as long as the node has the ports that failed. */
export function sandboxProblems(saved: Saved): FieldProblem[] {
  return faults
    .filter(({ id }) => runsAs(String(saved.id), id))
    .filter(({ amlenPort, mqPort }) => {
      const { settings, problems } = readSandbox(saved);
      const isUnknown = problems.some(({ code }) => code === 'VARIABLE_NOT_SET');
      return isUnknown || (settings.amlenPort === amlenPort && settings.mqPort === mqPort);
    })
    .map(({ field, code, reason, cure }) => ({ ...error(code, capitalised(reason), cure), field }));
}
