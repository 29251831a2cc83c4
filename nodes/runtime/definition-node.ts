import { oneLine } from '../../lib/basics/words';
import type { PlannedAlias, PlannedTopic } from '../../lib/flow/definitions';
import { aliasSubject, topicSubject } from '../../lib/mq/admin/subjects';
import { Ward } from '../../lib/mq/admin/ward';
import { isError } from '../../lib/rules/problem';
import { SEVERITIES, standing, type DefinitionStatus, type Standing } from '../../lib/topology/standing';
import type { RedNode } from './red';
import { serverProblems, type Server } from './server';
import { lookOfStanding } from './state-looks';
import { invalidity } from './status-board';

export type PlannedDefinition = PlannedTopic | PlannedAlias;

const CHECKING = standing('checking', { reason: 'the queue manager is being read', cure: '' });
const OFF = standing('off', { reason: 'it is not compared with the queue manager', cure: '' });
const DISABLED = standing('disabled', { reason: 'its node is not running', cure: '' });

export function statusOf(planned: PlannedDefinition, shown = DISABLED): DefinitionStatus {
  const { node, settings, queueManager } = planned;
  const object = 'alias' in settings ? settings.alias : settings.topicName;
  const { manage } = settings;
  return {
    id: node.id,
    type: node.type,
    object,
    queueManager,
    manage,
    severity: SEVERITIES[shown.state],
    ...shown,
  };
}

/** A running `cluster-topic` or `mq-alias`. It has no place on the canvas, so it speaks in the log. */
export class DefinitionNode {
  standing: Standing = CHECKING;
  /** Present while it is checked or applied. */
  care: { ward: Ward; server: Server; planned: PlannedDefinition } | undefined;
  readonly #node: RedNode;
  readonly #onChange: () => void;
  #warnings = '';

  constructor(node: RedNode, onChange: () => void) {
    this.#node = node;
    this.#onChange = onChange;
  }

  /** A deploy that leaves the node running can still end or begin a conflict with another. */
  follow(planned: PlannedDefinition, server: Server | undefined): void {
    const { settings, problems } = planned;
    const warnings = problems.flatMap((problem) => (isError(problem) ? [] : problem.message)).join(' ');
    if (warnings && warnings !== this.#warnings) this.#node.warn(oneLine(warnings));
    this.#warnings = warnings;

    const own = invalidity(problems);
    const invalid = own ?? invalidity(serverProblems({ side: 'mq', server: planned.server }, server));
    if (invalid?.fault || !server || settings.manage === 'off') {
      this.release();
      this.#show(planned, invalid?.fault ? standing('invalid', invalid.fault) : OFF);
    } else if (this.care?.server !== server) {
      this.release();
      const ward = new Ward('alias' in settings ? aliasSubject(settings) : topicSubject(settings), {
        manage: settings.manage,
        onStanding: (shown) => this.#show(planned, shown),
        onApplied: (deed) => this.#node.log(oneLine(deed)),
      });
      this.care = { ward, server, planned };
      this.#show(planned, CHECKING);
    }
  }

  release(): void {
    this.care?.ward.release();
    this.care = undefined;
  }

  #show(planned: PlannedDefinition, now: Standing): void {
    const before = this.standing;
    if (now !== CHECKING && JSON.stringify(before) === JSON.stringify(now)) return;
    this.standing = now;
    const status = statusOf(planned, now);
    const { state, severity, reason, cure, object } = status;
    const text = oneLine(`${state}: ${reason}. ${cure}`.trimEnd());
    if (severity)
      this.#node[severity === 'error' ? 'error' : 'warn'](`${oneLine(object)} ${text}`.trimStart());
    else if (SEVERITIES[before.state] && now !== CHECKING) this.#node.log(`${oneLine(object)} ${text}`);
    this.#node.status({ ...lookOfStanding(status), text, ...now });
    this.#onChange();
  }
}
