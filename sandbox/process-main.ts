/** The program that `startSandboxProcess` runs. Its argument is its options, as JSON. */
import { faultOf, type FaultKind } from '../lib/delivery/fault';
import { liveAsLongAsParent } from '../lib/mq/process/lifeline';
import { startSandbox, type SandboxOptions, type SandboxPorts } from './sandbox';

export type ProcessOptions = Pick<SandboxOptions, 'amlenPort' | 'mqPort' | 'amlenQueues'>;

export type StartReport =
  ({ ready: true } & SandboxPorts) | { ready: false; kind: FaultKind; reason: string; cure: string };

async function start(options: ProcessOptions): Promise<StartReport> {
  try {
    await liveAsLongAsParent();
    const { amlenPort, mqPort } = await startSandbox(options);
    return { ready: true, amlenPort, mqPort };
  } catch (error) {
    const { kind, reason, cure } = faultOf(error);
    return { ready: false, kind, reason, cure };
  }
}

void start(JSON.parse(process.argv[2] ?? '') as ProcessOptions).then((report) => {
  // Sending fails only when the parent is gone, and then the lifeline ends this process.
  process.send?.(report, () => undefined);
});
