/** The program that `startSandboxProcess` runs. Its arguments are the Amlen port and the MQ port. */
import { faultOf, type FaultKind } from '../lib/delivery/fault';
import { liveAsLongAsParent } from '../lib/mq/process/lifeline';
import { startSandbox, type SandboxPorts } from './sandbox';

export type StartReport =
  ({ ready: true } & SandboxPorts) | { ready: false; kind: FaultKind; reason: string; cure: string };

async function start(ports: SandboxPorts): Promise<StartReport> {
  try {
    await liveAsLongAsParent();
    const { amlenPort, mqPort } = await startSandbox(ports);
    return { ready: true, amlenPort, mqPort };
  } catch (error) {
    const { kind, reason, cure } = faultOf(error);
    return { ready: false, kind, reason, cure };
  }
}

void start({ amlenPort: Number(process.argv[2]), mqPort: Number(process.argv[3]) }).then((report) => {
  // Sending fails only when the parent is gone, and then the lifeline ends this process.
  process.send?.(report, () => undefined);
});
