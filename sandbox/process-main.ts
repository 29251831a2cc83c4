/** The program that `startSandboxProcess` runs. It answers each request that it is sent. */
import { faultOf, type Explanation, type FaultKind } from '../lib/common/errors';
import { liveAsLongAsParent } from '../lib/connectors/mq/process/child-setup';
import { startSandbox, type Contents, type Sandbox, type SandboxPorts } from './sandbox';

/** The first starts the sandbox, and the ports of later ones are ignored. */
export type Request = SandboxPorts & Contents;

export type Response =
  ({ ready: true; notes: string[][] } & SandboxPorts) | ({ ready: false; kind: FaultKind } & Explanation);

let running: Sandbox | undefined;

async function perform({ amlenPort, mqPort, amqpPort, ...contents }: Request): Promise<Response> {
  try {
    running ??= await startSandbox({ amlenPort, mqPort, amqpPort, ...contents });
    const notes = running.declare(contents);
    return {
      ready: true,
      amlenPort: running.amlenPort,
      mqPort: running.mqPort,
      amqpPort: running.amqpPort,
      notes,
    };
  } catch (error) {
    const { kind, code, reason, cure } = faultOf(error);
    return { ready: false, kind, code, reason, cure };
  }
}

liveAsLongAsParent();
process.on('message', (request: Request) => {
  // Sending fails only when the parent is gone, and then `liveAsLongAsParent` ends this process.
  void perform(request).then((response) => process.send?.(response, () => undefined));
});
