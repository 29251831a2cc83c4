import { error, quote, warning, type Finding } from '../common/diagnostics';
import { isRecord } from '../common/records';
import { isConduit, type SavedNode } from '../config/graph';
import type { ConnectionSecrets } from '../config/schemas/connection';
import { isVariable } from '../config/schemas/fields';
import { describeNode, isRule } from '../config/wiring';
import { validateRule } from '../rules/validate';
import {
  byName,
  CONNECTION_PROPERTIES,
  CONNECTION_TYPE,
  RULE_PROPERTIES,
  RULE_TYPE,
} from './model/configuration';
import { viewOf, type FlowView, type RuleView } from './model/from-flow';
import type { NodeFinding } from './user-file';

/** What changes where a message goes, and has no field in Amlen. */
const RULE_EXTRAS = ['selector', 'deadLetter', 'targetQueueManager', 'shareGroup', 'idempotencyKey'];
const CONNECTION_EXTRAS = ['ccdtUrl', 'peerName', 'certificateLabel'];

const leftOut = (reason: string): Finding => warning('NOT_EXPORTED', reason, '');

function propertyFindings(saved: SavedNode, extras: readonly string[], fields: object): Finding[] {
  const variables = Object.values(fields).filter((property: string) => isVariable(saved[property]));
  return [
    ...extras
      .filter((name) => saved[name])
      .map((name) => leftOut(`Amlen has no field for its ${name}, which is left out`)),
    ...variables.map((name: string) =>
      error(
        'VALUE_IS_VARIABLE',
        `Its ${name} is the variable ${quote(saved[name])}`,
        'Put the value in the JSON.',
      ),
    ),
  ];
}

function ruleFindings({ rule, planned, sinks }: RuleView, { plan, rules }: FlowView): Finding[] {
  const { node } = planned;
  const inBetween = plan.graph
    .downstream(node.wires.flat(), (other) => !isRule(other))
    .find(
      (other) => !isConduit(other) && !plan.writers.has(other.id) && plan.graph.leadsToAnyCommit(other.id),
    );
  const overriding = sinks.flat().find(({ settings }) => settings.kind !== 'rule')?.node;
  const extraNode = inBetween ?? overriding;
  const passing = sinks.flat().find((sink) => sink.node.wires.flat().length > 0)?.node;
  const limited = sinks.flat().find(({ settings }) => settings.deadline)?.node;
  const replaced = 'A later rule has its name, so it is left out';
  const isReplaced = rules.findLast((other) => other.rule.Name === rule.Name)?.planned !== planned;
  return [
    ...(isReplaced ? [error('NAME_TAKEN', replaced, 'Give each a unique name.')] : []),
    ...propertyFindings(node.saved, RULE_EXTRAS, RULE_PROPERTIES),
    ...validateRule(rule).filter(({ field }) => {
      const property = (RULE_PROPERTIES as Record<string, string | undefined>)[field];
      return !isVariable(node.saved[property ?? '']);
    }),
    ...(extraNode ? [leftOut(`What ${describeNode(extraNode)} does to its messages is left out`)] : []),
    ...(passing ? [leftOut(`The nodes after ${describeNode(passing)} are left out`)] : []),
    ...(limited ? [leftOut(`The deadline of ${describeNode(limited)} is left out`)] : []),
  ];
}

/** A flow's rules and connections as Amlen's REST JSON, and all that this cannot say of them. */
export function exportFlow(flow: readonly SavedNode[]): { json: object; findings: NodeFinding[] } {
  // Only a flow that has not been through a deploy has any credentials in it. Amlen refuses a masked password.
  const secretsOf = (id: string): ConnectionSecrets => {
    const credentials = flow.find((node) => node.id === id)?.credentials;
    return isRecord(credentials) && typeof credentials.user === 'string' ? { user: credentials.user } : {};
  };
  const view = viewOf(flow, { secretsOf });
  const about = (id: string, findings: readonly Finding[]): NodeFinding[] =>
    findings.map((finding) => ({ ...finding, id }));
  const disabled = [...view.plan.rules.values()].filter(({ node }) => node.disabled);
  return {
    json: {
      Version: 'v1',
      [CONNECTION_TYPE]: byName(view.connections.map(({ connection }) => connection)),
      [RULE_TYPE]: byName(view.rules.map(({ rule }) => rule)),
    },
    findings: [
      ...view.connections.flatMap(({ node }) =>
        about(node.id, propertyFindings(node.saved, CONNECTION_EXTRAS, CONNECTION_PROPERTIES)),
      ),
      ...view.rules.flatMap((one) => about(one.planned.node.id, ruleFindings(one, view))),
      ...disabled.flatMap(({ node }) =>
        about(node.id, [leftOut('It is disabled in the editor, so it is left out')]),
      ),
    ],
  };
}
