import { isRecord } from '../../lib/common/records';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import type { Outgoing } from '../../lib/engine/sink';
import type { FlowMessage } from '../../lib/message/flow-message';
import { forgetOtherOutputs } from '../mapping-rule/mapping';
import { Caller } from '../runtime/caller';
import type { TrackingParts } from '../runtime/dispatcher';
import type { Done, RedNode } from '../runtime/red';
import type { SavedInputs } from '../runtime/saved-inputs';
import type { Answers } from './answers';
import { giveIds, withoutGivenIds } from '../../lib/message/given-ids';

/** On a saved message that its out-node has committed, and has only to pass on: the ids that it was given. */
const COMMITTED = '_committed';

export interface OutputParts extends TrackingParts {
  answers: Answers;
}

export interface Committed {
  msg: FlowMessage;
  done: Done;
  ids: Outgoing['ids'];
  /** It is one of the node's saved messages. A failure further on must not make the node send it again. */
  isSaved: boolean;
  /** `Output.deploys` when it arrived. */
  deploys: number;
}

/** Removes the note from a message that was saved after its commit. Undefined for any other message. */
export function takeCommitNote(msg: FlowMessage): Pick<Committed, 'ids'> | undefined {
  const note = msg[COMMITTED];
  Reflect.deleteProperty(msg, COMMITTED);
  return isRecord(note) ? { ids: note.ids as Committed['ids'] } : undefined;
}

/** The output of an out-node: passes each message on after its commit, also across a deploy. */
export class Output {
  /** How many deploys have changed this node, or one before it. */
  deploys = 0;
  readonly #parts: OutputParts;
  readonly #node: RedNode;
  readonly #saved: SavedInputs;
  /** Node-RED would drop what is sent to a node that is being deployed. */
  #areLaterNodesChanging = false;
  #leadsToEffect = false;
  #isClosed = false;
  readonly #waiting: Committed[] = [];

  constructor(parts: OutputParts, node: RedNode, saved: SavedInputs) {
    this.#parts = parts;
    this.#node = node;
    this.#saved = saved;
  }

  /** True if a message cannot reach the nodes that it must, so that its source will send it here again. */
  get isCutOff(): boolean {
    return this.#isClosed && this.#areLaterNodesChanging && this.#leadsToEffect;
  }

  prepare(deployDiff: DeployDiff): void {
    const { graph } = this.#parts.flow.plan;
    const { id } = this.#node;
    const wires = graph.nodes.get(id)?.wires.flat() ?? [];
    this.#areLaterNodesChanging ||= graph.downstream(wires).some((node) => deployDiff.touches(node.id));
    this.#leadsToEffect = wires.some((next) => graph.leadsToEffect(next));
    if ([{ id }, ...graph.upstream(id)].some((node) => deployDiff.touches(node.id))) this.deploys++;
  }

  /** The flow has started. */
  resume(): void {
    this.#areLaterNodesChanging = false;
    for (const committed of this.#waiting.splice(0)) this.passOn(committed);
  }

  close(): void {
    this.#isClosed = true;
    for (const committed of this.#waiting.splice(0)) this.passOn(committed);
  }

  passOn(committed: Committed): void {
    const { msg, done, ids, isSaved } = committed;
    const { tracker, answers, flow } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    const { hasSource, isTracked } = tracker.ackHandleOf(msg);
    const isInterrupted = this.#areLaterNodesChanging && flow.isDeploying;
    const caller = isInterrupted && !hasSource ? Caller.of(msg) : undefined;
    if (isInterrupted && !caller && !this.#isClosed) {
      this.#waiting.push(committed);
      return;
    }

    forgetOtherOutputs(msg);
    if (!caller && this.isCutOff && (isSaved || !isTracked)) {
      this.#saved.save({ ...withoutGivenIds(msg), [COMMITTED]: { ids } });
      return done();
    }
    if (ids) giveIds(msg, ids);
    // After a deploy, a source sends again what it finds in the flow. A tap does not justify that repeat.
    const endsHere = isSaved || (committed.deploys !== this.deploys && !this.#leadsToEffect);
    if (caller) answers.sendAfterDeploy({ node: this.#node, msg: untracked(msg), caller });
    else this.#node.send(endsHere ? untracked(msg) : msg);
    done();
  }
}

/** Without its id, by which the tracker would restore its token. Node-RED gives it a new one. */
function untracked(msg: FlowMessage): FlowMessage {
  const copy = { ...msg };
  delete copy._msgid;
  delete copy._delivery;
  return copy;
}
