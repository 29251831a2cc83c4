import { error, isError, type FieldProblem } from '../lib/common/diagnostics';
import type { FlowNode, SavedNode } from '../lib/config/graph';
import type { Plan } from '../lib/config/plan';
import { planFlow } from '../lib/config/planner';
import { readBroker } from '../lib/config/schemas/broker';
import { readConnection } from '../lib/config/schemas/connection';
import { isVariable, problemAt, type Reading, type Saved } from '../lib/config/schemas/fields';
import { SANDBOX_NODE, SERVER_FIELDS, SERVER_NODES, SETTLE_NODE } from '../lib/config/schemas/node-types';
import { readSandbox } from '../lib/config/schemas/sandbox';
import { readSettle } from '../lib/config/schemas/settle';
import { compileRulesets } from '../lib/duplicate/rulesets/ruleset';
import { importAmlen } from '../lib/import/import';
import type { Diagnostic } from '../lib/import/inventory';
import type { AmlenFile } from '../lib/import/read';
import { counted } from '../lib/common/words';
import { diagnosticLine } from '../lib/import/report';
import { looksLikeFlow, parseFlowFile, placeFindings, type NodeFinding } from '../lib/import/user-file';
import { ADMIN_OPTIONS, readOperands } from './amlen-files';
import type { Command } from './command';

/** The nodes that a plan does not check. */
const READERS = new Map<string, (saved: Saved) => Reading<unknown>>([
  [SERVER_NODES.amlen, readBroker],
  [SERVER_NODES.mq, readConnection],
  [SANDBOX_NODE, readSandbox],
  [SETTLE_NODE, readSettle],
]);

/** A flow file holds no credentials, so their absence says nothing. */
const UNKNOWABLE = ['keyRepositoryPassword'];

function serverProblems(plan: Plan, id: string): FieldProblem[] {
  const end = plan.readers.get(id) ?? plan.writers.get(id) ?? plan.requests.get(id) ?? plan.lookups.get(id);
  const server = end && plan.graph.nodes.get(end.server);
  if (!end?.server || (server?.type === SERVER_NODES[end.side] && !server.disabled)) return [];
  const missing = error('SERVER_MISSING', 'is missing or disabled', 'Enable it, or pick another.');
  return [problemAt(SERVER_FIELDS[end.side], missing)];
}

function problemsOf(plan: Plan, { id, type, saved }: FlowNode): FieldProblem[] {
  const planned = [plan.readers, plan.writers, plan.rules, plan.duplicates, plan.topics, plan.aliases];
  const duplicate = plan.duplicates.get(id);
  return [
    ...planned.flatMap((byId) => byId.get(id)?.problems ?? []),
    ...(plan.lookups.get(id)?.problems ?? []),
    ...(plan.requests.get(id)?.problems ?? []),
    ...(READERS.get(type)?.(saved).problems ?? []),
    ...(duplicate ? compileRulesets(duplicate.settings).problems : []),
    ...serverProblems(plan, id),
    // Only the runtime knows the value of a variable.
  ].filter(({ field }) => !isVariable(saved[field]) && !UNKNOWABLE.includes(field));
}

function validateFlow(flow: readonly SavedNode[]): { findings: NodeFinding[]; rules: number } {
  const plan = planFlow(flow);
  const enabled = [...plan.graph.nodes.values()].filter(({ disabled }) => !disabled);
  return {
    findings: enabled.flatMap((node) =>
      problemsOf(plan, node).map((problem) => ({ ...problem, id: node.id })),
    ),
    rules: enabled.filter(({ id }) => plan.rules.has(id)).length,
  };
}

/** Checks each flow file by itself, and all other files as one Amlen configuration. Throws a Fault. */
export function validateFiles(files: readonly AmlenFile[]): { summary: string; problems: Diagnostic[] } {
  const flows = files.filter(({ text }) => looksLikeFlow(text));
  const results = flows.map(parseFlowFile).map((file) => {
    const { findings, rules } = validateFlow(file.nodes);
    return {
      summary: `Read a flow with ${counted(rules, 'rule')}.`,
      problems: placeFindings(file, findings),
    };
  });
  if (flows.length < files.length)
    results.push(importAmlen(files.filter((file) => !flows.includes(file))).report);
  return {
    summary: results.map(({ summary }) => summary).join(' '),
    problems: results.flatMap(({ problems }) => problems),
  };
}

export const validate: Command = {
  summary: 'List the problems in a flow file or an Amlen configuration',
  operands: ['FILE...'],
  options: ADMIN_OPTIONS,
  async run(options, operands) {
    const { summary, problems } = validateFiles(await readOperands(operands, options));
    const errors = problems.filter(isError).length;
    const tally = `${counted(errors, 'error')} and ${counted(problems.length - errors, 'warning')}`;
    for (const problem of problems) console.log(diagnosticLine(problem));
    console.log(`${summary} Found ${problems.length > 0 ? tally : 'nothing wrong'}.`);
    return errors > 0 ? 1 : 0;
  },
};
