import { createRequire } from 'node:module';
import { Rejection } from '../../lib/admin/rest/answers';
import type { Deployed, FlowStore } from '../../lib/admin/rest/host';
import type { SavedNode } from '../../lib/flow/saved-flow';
import type { AdminMessage, Red, RuntimeEvent } from './red';

// Nodes have no API for changing flows. This file borrows the one that Node-RED gives to programs that embed it.

/** For Node-RED's audit log, and for the author of a project's commit. */
interface Caller {
  user?: AdminMessage['user'];
  req?: AdminMessage;
}

interface Flows {
  flows: readonly SavedNode[];
  rev: string;
}

interface FlowsApi {
  /** Null until the flow file is loaded. */
  getFlows(caller: Caller): Promise<Flows | null>;
  setFlows(options: Caller & { flows: Flows; deploymentType: 'nodes' }): Promise<unknown>;
  getState(caller: Caller): Promise<{ state: string }>;
}

interface Exported {
  events?: unknown;
  flows?: FlowsApi;
  runtime?: Exported;
}

/** Longer than the 15 seconds that Node-RED gives a node to close. */
const DEPLOY_LIMIT_MS = 30_000;

const LOST_CREDENTIALS = 'credentials_load_failed';

/** Only a copy that is loaded and shares our events will do: a second one on the disk runs nothing. */
function findFlowsApi(red: Red): FlowsApi | undefined {
  // A program that is an ES module has no require.main.
  const main = require.main?.filename ?? process.argv[1];
  for (const name of main ? ['@node-red/runtime', 'node-red'] : []) {
    try {
      const loaded = require.cache[createRequire(main ?? '').resolve(name)]?.exports as Exported | undefined;
      if (loaded?.events === red.events) return (loaded.runtime ?? loaded).flows;
    } catch {
      // The program does not depend on it under this name.
    }
  }
  return undefined;
}

/** The flows of the Node-RED that this package runs in. */
export class RuntimeFlows {
  readonly #api: FlowsApi | undefined;
  /** Defined from when a deploy begins to stop nodes until it has started them, or cannot. */
  #waiting: Set<() => void> | undefined;
  /** What Node-RED last warned of, such as `missing-types`. */
  #warning: string | undefined;

  constructor(private readonly red: Red) {
    this.#api = findFlowsApi(red);
    const unsettle = (): void => void (this.#waiting ??= new Set());
    red.events.on('flows:stopping', unsettle);
    red.events.on('flows:starting', unsettle);
    red.events.on('flows:started', () => this.#settle());
    red.events.on('runtime-event', (event) => this.#hear(event));
    // At start-up, Node-RED answers requests before it has loaded its flows.
    this.#api?.getFlows({}).then(
      (flows) => flows ?? unsettle(),
      () => undefined,
    );
  }

  for(request: AdminMessage): FlowStore {
    const caller = { user: request.user, req: request };
    return { read: () => this.#read(caller), deploy: (flows, rev) => this.#deploy({ flows, rev }, caller) };
  }

  get #flows(): FlowsApi {
    if (this.#api) return this.#api;
    const fault = "Node-RED's runtime cannot be reached from the program that started it";
    throw new Rejection(
      'notRunning',
      `${fault}. Make node-red a dependency of that program, and do not bundle it.`,
    );
  }

  #hear({ id, payload }: RuntimeEvent): void {
    if (id !== 'runtime-state' || !payload) return;
    if (payload.error ?? payload.state === 'start') this.#warning = payload.error;
    // Without its credentials Node-RED still starts the flows, and in a deploy it stops them only for a moment.
    if (payload.error ? payload.error !== LOST_CREDENTIALS : !payload.deploy) this.#settle();
  }

  #settle(): void {
    for (const wake of this.#waiting ?? []) wake();
    this.#waiting = undefined;
  }

  /** False if the wait ran out. */
  #settled(): Promise<boolean> {
    const waiting = this.#waiting;
    if (!waiting) return Promise.resolve(true);
    return new Promise((resolve) => {
      const end = (isSettled: boolean): void => {
        clearTimeout(timer);
        waiting.delete(wake);
        resolve(isSettled);
      };
      const wake = (): void => end(true);
      const timer = setTimeout(end, DEPLOY_LIMIT_MS, false).unref();
      waiting.add(wake);
    });
  }

  async #read(caller: Caller): Promise<Deployed> {
    const isSettled = await this.#settled();
    const [deployed, { state }] = await Promise.all([
      this.#flows.getFlows(caller),
      this.#flows.getState(caller),
    ]);
    if (isSettled && this.#waiting) return this.#read(caller);
    if (!deployed) throw new Rejection('notRunning', 'Node-RED has loaded no flows. See its log.');
    return {
      flow: deployed.flows,
      rev: deployed.rev,
      whyStopped: isSettled ? this.#whyStopped(state) : 'A deploy has not finished. Try again when it has.',
      whyFrozen: this.#whyFrozen(),
    };
  }

  /** This also guards safe mode, which any deploy would end by starting every flow. */
  #whyStopped(state: string): string | undefined {
    const warning = this.#warning === LOST_CREDENTIALS ? undefined : this.#warning;
    if (warning) return `Node-RED has not started its flows (${warning}). Open the editor to put that right.`;
    return state === 'start' ? undefined : "Node-RED's flows are stopped. Start them in the editor.";
  }

  #whyFrozen(): string | undefined {
    if (this.red.settings.readOnly)
      return 'Node-RED would forget this change when it restarts. Remove readOnly from its settings.';
    return this.#warning === LOST_CREDENTIALS
      ? 'Node-RED cannot decrypt its credentials, and a deploy would erase them. Restore its credentialSecret.'
      : undefined;
  }

  async #deploy(flows: Flows, caller: Caller): Promise<boolean> {
    try {
      await this.#flows.setFlows({ ...caller, flows, deploymentType: 'nodes' });
    } catch (error) {
      if ((error as { code?: unknown }).code === 'version_mismatch') return false;
      throw error;
    }
    // Node-RED answers once the flow is saved, before the nodes have started.
    await this.#settled();
    return true;
  }
}
