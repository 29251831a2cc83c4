import { findBacklogChanges, type BacklogChange } from '../../lib/config/backlog-changes';
import { runningRulesOf, type Plan, type RunningRules } from '../../lib/config/plan';
import { planFlow, type PlanOptions } from '../../lib/config/planner';
import { isVariable, type Saved } from '../../lib/config/schemas/fields';
import type { RuntimeState } from '../../lib/config/subscription-disposition';
import { callAdmin } from './admin-call';
import { canvasFlow, loadedFlow, loadedRevision } from './node-red-internals';

type Listener = () => void;

const CHANGE_EVENTS = [
  ...['nodes', 'flows', 'subflows', 'junctions'].flatMap((kind) =>
    ['add', 'change', 'remove'].map((action) => `${kind}:${action}`),
  ),
  'links:add',
  'links:remove',
  'workspace:dirty',
];

/** Inside a subflow, one node of the editor runs once for each instance, under the instance's id and its own. */
export const runsAs = (editorId: string, runtimeId: string): boolean =>
  runtimeId === editorId || runtimeId.endsWith(`-${editorId}`);

/** The node in the editor that runs under this id. */
export function editorNodeOf(runtimeId: string): RED.Node | undefined {
  const dash = runtimeId.indexOf('-');
  return RED.nodes.node(runtimeId) ?? (dash < 0 ? undefined : editorNodeOf(runtimeId.slice(dash + 1)));
}

/** The flow that is deployed and the flow on the canvas. Each is worked out when asked for, and kept. */
class Flows {
  /** What the runtime has recorded, as last fetched. */
  runtime: RuntimeState = { subscriptions: [], instance: '', runningRules: {}, variables: {} };
  #isFetching = false;
  #deployedFlow: RED.Flow | undefined;
  #deployed: Plan | undefined;
  #current: RED.Flow | undefined;
  readonly #onChange: Listener[] = [];
  readonly #onDeploy: Listener[] = [];

  /** Starts following the editor. */
  watch(): void {
    for (const event of CHANGE_EVENTS) RED.events.on(event, () => this.#changed());
    for (const event of ['flows:loaded', 'deploy']) RED.events.on(event, () => this.#adopt(loadedFlow()));
    RED.events.on('editor:open', () => this.#fetchRuntime());
    // Another editor, or the admin API, can deploy too.
    RED.comms.subscribe('notification/runtime-deploy', (_, { revision }) => {
      const known = loadedRevision();
      if (known && revision !== known) this.#fetchDeployed();
    });
  }

  get deployedFlow(): RED.Flow {
    return this.#deployedFlow ?? loadedFlow();
  }

  get deployed(): Plan {
    return (this.#deployed ??= planFlow(this.deployedFlow));
  }

  /** Of two deployed rules with the same name, only the runtime knows which one runs. */
  get runningRules(): RunningRules {
    const { runningRules } = this.runtime;
    return Object.keys(runningRules).length > 0 ? runningRules : runningRulesOf(this.deployed);
  }

  /** The same array until the flow changes. */
  get current(): RED.Flow {
    return (this.#current ??= canvasFlow({ credentials: false }));
  }

  /** Called when either flow changes. */
  onChange(listener: Listener): void {
    this.#onChange.push(listener);
  }

  onDeploy(listener: Listener): void {
    this.#onDeploy.push(listener);
  }

  /** For something outside both flows that bears on their problems. */
  noteChange(): void {
    this.#changed();
  }

  #fetchDeployed(): void {
    void $.ajax({ url: 'flows', dataType: 'json', cache: false }).done(
      ({ rev, flows }: { rev: string; flows: RED.Flow }) => {
        // The notification of this editor's own deploy can arrive before the answer to it.
        if (rev !== loadedRevision()) this.#adopt(flows);
      },
    );
  }

  /** Subscriptions are made some time after a deploy, so each edit asks again. */
  #fetchRuntime(): void {
    if (this.#isFetching) return;
    this.#isFetching = true;
    callAdmin<RuntimeState>('subscriptions')
      .finally(() => (this.#isFetching = false))
      .then((state) => {
        if (JSON.stringify(state) === JSON.stringify(this.runtime)) return;
        this.runtime = state;
        this.#changed();
      })
      // The notices are only advice: no deploy removes a backlog unsaved.
      .catch(() => undefined);
  }

  #adopt(flow: RED.Flow): void {
    this.#deployedFlow = flow;
    this.#deployed = planFlow(flow);
    for (const listener of this.#onDeploy) listener();
    this.#changed();
  }

  #changed(): void {
    this.#current = undefined;
    this.#fetchRuntime();
    for (const listener of this.#onChange) listener();
  }
}

export const flows = new Flows();

interface PlanWithBacklogs {
  plan: Plan;
  changes: BacklogChange[];
}

function planAndChanges(flow: RED.Flow, runningIds: PlanOptions['runningIds']): PlanWithBacklogs {
  const { subscriptions, instance, variables } = flows.runtime;
  const options = { runningIds, subscriptions, instance };
  const plan = planFlow(flow, options);
  if (subscriptions.length === 0) return { plan, changes: [] };

  const resolve = (id: string): Saved => {
    const fields = Object.entries(plan.propertiesOf(id));
    const filledIn = (value: unknown): unknown =>
      isVariable(value) ? (variables[id]?.[value] ?? value) : value;
    return Object.fromEntries(fields.map(([name, value]) => [name, filledIn(value)]));
  };
  const asRun = Object.keys(variables).length > 0 ? planFlow(flow, { ...options, resolve }) : plan;
  return { plan, changes: findBacklogChanges(subscriptions, asRun, flows.deployed.graph) };
}

/** Plans a flow of the canvas with the subscriptions that the runtime has, and says what a deploy would do to them. */
export function planWithBacklogs(flow: RED.Flow, runningIds: PlanOptions['runningIds']): PlanWithBacklogs {
  const { plan, changes } = planAndChanges(flow, runningIds);
  if (changes.length === 0) return { plan, changes };
  // Changes that the last deploy began are left out, although the runtime may still be waiting for a server.
  const begun = new Set(
    planAndChanges(flows.deployedFlow, runningIds).changes.map((change) => JSON.stringify(change)),
  );
  return { plan, changes: changes.filter((change) => !begun.has(JSON.stringify(change))) };
}
