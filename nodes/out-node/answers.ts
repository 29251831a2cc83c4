import { SetAside, type Fault } from '../../lib/common/errors';
import { isSubflowInstance, type FlowGraph } from '../../lib/config/graph';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { Caller } from '../runtime/caller';
import type { DeployParticipant } from '../runtime/participant';
import type { Done, Red, RedNode } from '../runtime/red';
import type { RunningFlow } from '../runtime/running-flow';
import { OUTCOME_UNKNOWN } from './deadline';

/** Node-RED gives nodes 15 s to close. Flows that have not started soon after that were stopped. */
const DEPLOY_MS = 20_000;
/** For a flow that answers by other means than an `http response` node. */
const GRACE_MS = 1000;

/** True if a catch node that can take this node's errors leads to an `http response` node. */
function isAnsweredByCatch(graph: FlowGraph, id: string): boolean {
  const nodes = [...graph.nodes.values()];
  const own = graph.nodes.get(id)?.saved;
  const isInSubflow = nodes.some((node) => isSubflowInstance(node.type) && id.startsWith(`${node.id}-`));
  return nodes.some(({ type, disabled, wires, saved: { z, g, scope } }) => {
    if (type !== 'catch' || disabled) return false;
    const isInScope = Array.isArray(scope) ? scope.includes(id) : scope !== 'group' || g === own?.g;
    if (z === own?.z ? !isInScope : !isInSubflow) return false;
    const reached = graph.downstream(wires.flat(), (node) => !node.disabled);
    return reached.some((node) => node.type === 'http response' && !node.disabled);
  });
}

function statusOf(error: Fault): number {
  if (error === OUTCOME_UNKNOWN) return 504;
  return error.kind === 'message' && !(error instanceof SetAside) ? 500 : 503;
}

/** One message of a waiting caller, at the out-node that has finished with it. */
export interface Request {
  node: RedNode;
  msg: FlowMessage;
  done: Done;
  caller: Caller;
}

/**
 * Sees that every HTTP caller of an out-node gets an answer. During a deploy the nodes that would give it
 * may be closed, so the message goes on from the node that has the same id afterwards.
 */
export class Answers implements DeployParticipant {
  readonly #red: Red;
  readonly #flow: RunningFlow;
  readonly #afterDeploy = new Set<() => void>();
  #answeredByCatch = new Map<string, boolean>();

  constructor(red: Red, flow: RunningFlow) {
    this.#red = red;
    this.#flow = flow;
  }

  apply(): void {
    this.#answeredByCatch = new Map();
    for (const proceed of this.#afterDeploy) proceed();
  }

  /** For a committed message whose later nodes are being deployed. */
  sendAfterDeploy({ node: { id }, msg, caller }: Omit<Request, 'done'>): void {
    this.whenStarted(id, (successor) => {
      if (successor?.wires[0]?.length) successor.send(msg);
      else caller.disconnect();
    });
  }

  /** Reports the error to catch nodes, and answers if they cannot. `onServed` is called if the flow has claimed success. */
  fail(
    { node, msg, done, caller }: Request,
    error: Fault,
    onServed: () => void,
    status = statusOf(error),
  ): void {
    const answer = (): void => {
      if (caller.state === 'served') onServed();
      else caller.answer(status, error.code);
    };
    const report = (tell: () => void): void => {
      tell();
      if (!this.#isAnsweredByCatch(node.id)) setTimeout(answer, GRACE_MS).unref();
    };
    if (!this.#flow.isDeploying) return report(() => done(error));
    this.whenStarted(node.id, (successor) => {
      if (successor) return report(() => successor.error(error, msg));
      node.error(error);
      answer();
    });
  }

  #isAnsweredByCatch(id: string): boolean {
    const isAnswered = this.#answeredByCatch.get(id) ?? isAnsweredByCatch(this.#flow.plan.graph, id);
    this.#answeredByCatch.set(id, isAnswered);
    return isAnswered;
  }

  /** Calls back once the deploy is over, with the node that then has this id. */
  whenStarted(id: string, action: (successor: RedNode | null | undefined) => void): void {
    const proceed = (): void => {
      clearTimeout(timer);
      this.#afterDeploy.delete(proceed);
      action(this.#red.nodes.getNode(id));
    };
    const timer = setTimeout(proceed, DEPLOY_MS).unref();
    this.#afterDeploy.add(proceed);
  }
}
