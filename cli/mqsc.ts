import { ConfiguredFlow } from '../lib/config/flow-scopes';
import { error, isError, prefixed, quote, type Finding } from '../lib/common/diagnostics';
import { Fault } from '../lib/common/errors';
import { inForce, planDefinitions, type Definition } from '../lib/config/definitions';
import { FlowGraph, type SavedNode } from '../lib/config/graph';
import { LOCK_QUEUE_AUTHORITIES, LOCK_QUEUE_NOTE, lockQueueMqsc } from '../lib/config/lock-queue';
import { isVariable, type Saved } from '../lib/config/schemas/fields';
import { readConnection } from '../lib/config/schemas/connection';
import { REQUEST_NODE, SERVER_NODES } from '../lib/config/schemas/node-types';
import { readRequestNode } from '../lib/config/schemas/request';
import { REPLY_QUEUE_AUTHORITIES, replyQueueMqsc } from '../lib/config/reply-queue';
import { STATE_QUEUE_AUTHORITIES, STATE_QUEUE_NOTE, stateQueueMqsc } from '../lib/config/state-queue';
import { describeNode } from '../lib/config/wiring';
import { readFlowFile } from '../lib/import/sources';
import { checkMqName } from '../lib/rules/names';
import { aliasMqsc, comment, quoted, topicMqsc } from '../lib/topology/mqsc';
import type { Command } from './command';

/** The commands for each queue manager, by the name that its connection gives. */
type Sections = Map<string, string[]>;

/** The grant is a comment, since a flow file does not name the user. */
function stateQueueScript(name: string): string {
  return [
    ...comment(`${STATE_QUEUE_NOTE} Grant the bridge's user:`),
    `* SET AUTHREC PROFILE(${quoted(name)}) OBJTYPE(QUEUE)`,
    `*   PRINCIPAL('<user>') AUTHADD(${STATE_QUEUE_AUTHORITIES.join()})`,
    stateQueueMqsc(name),
  ].join('\n');
}

function lockQueueScript(name: string): string {
  return [
    ...comment(`${LOCK_QUEUE_NOTE} Grant the bridge's user:`),
    `* SET AUTHREC PROFILE(${quoted(name)}) OBJTYPE(QUEUE)`,
    `*   PRINCIPAL('<user>') AUTHADD(${LOCK_QUEUE_AUTHORITIES.join()})`,
    lockQueueMqsc(name),
  ].join('\n');
}

function replyQueueScript(name: string): string {
  return [
    ...comment("Its services need PUT on a reply queue. Grant the bridge's user:"),
    `* SET AUTHREC PROFILE(${quoted(name)}) OBJTYPE(QUEUE)`,
    `*   PRINCIPAL('<user>') AUTHADD(${REPLY_QUEUE_AUTHORITIES.join()})`,
    replyQueueMqsc(name),
  ].join('\n');
}

/**
 * The MQSC for a flow's state, lock and reply queues, and its enabled topics and aliases, however each is managed, or for those of `only` one
 * queue manager. A definition with an error is left out.
 */
function mqscOfFlow(flow: readonly SavedNode[], only?: string): { sections: Sections; problems: Finding[] } {
  const noCredentials = (): Saved => ({});
  const { configured } = new ConfiguredFlow(flow, noCredentials, (name) => process.env[name]);
  const graph = new FlowGraph(flow);
  const { topics, aliases } = planDefinitions(graph, (id) => configured(id)?.saved ?? {});
  const sections: Sections = new Map();
  const problems: Finding[] = [];

  const isLeftOut = (queueManager: string): boolean =>
    only !== undefined && isNamed(queueManager) && queueManager !== only;

  function addQueues(property: 'stateQueue' | 'lockQueue', scriptOf: (name: string) => string): void {
    for (const node of graph.nodes.values()) {
      if (node.type !== SERVER_NODES.mq || node.disabled) continue;
      const { settings, problems: own } = readConnection(configured(node.id)?.saved ?? {});
      const { [property]: queue, queueManager } = settings;
      if (isLeftOut(queueManager)) continue;
      const flaw = own.find(({ field }) => field === property) ?? (queue && flawOf(queueManager));
      if (flaw) problems.push(prefixed(`${describeNode(node)}:`, flaw));
      if (flaw || !queue) continue;
      const commands = new Set(sections.get(queueManager)).add(scriptOf(queue));
      sections.set(queueManager, [...commands]);
    }
  }

  function addReplyQueues(): void {
    for (const node of graph.nodes.values()) {
      if (node.type !== REQUEST_NODE || node.disabled) continue;
      const { settings, problems: own } = readRequestNode(configured(node.id)?.saved ?? {});
      const { queueManager } = readConnection(configured(settings.connection)?.saved ?? {}).settings;
      if (settings.replyQueue === '' || isLeftOut(queueManager)) continue;
      const flaw =
        own.find(({ field }) => ['connection', 'replyQueue'].includes(field)) ?? flawOf(queueManager);
      if (flaw) problems.push(prefixed(`${describeNode(node)}:`, flaw));
      else
        sections.set(queueManager, [
          ...new Set(sections.get(queueManager)).add(replyQueueScript(settings.replyQueue)),
        ]);
    }
  }

  function add<S>(
    definitions: ReadonlyMap<string, Definition<S>>,
    nameOf: (settings: S) => string,
    write: (settings: S) => string,
  ): void {
    const usable = inForce(definitions);
    const written = new Map<string, string>();
    for (const definition of definitions.values()) {
      const { node, settings, queueManager } = definition;
      if (node.disabled || isLeftOut(queueManager)) continue;
      const report = (finding: Finding): void =>
        void problems.push(prefixed(`${node.type} ${quote(nameOf(settings) || node.id)}:`, finding));
      definition.problems.forEach(report);
      if (!usable.includes(definition)) continue;
      const [key, command] = [JSON.stringify([queueManager, nameOf(settings)]), write(settings)];
      const flaw = flawOf(queueManager, written.get(key), command);
      if (flaw) report(flaw);
      // Each instance of a subflow has the same definition.
      if (flaw || written.has(key)) continue;
      written.set(key, command);
      sections.set(queueManager, [...(sections.get(queueManager) ?? []), command]);
    }
  }

  addQueues('stateQueue', stateQueueScript);
  addQueues('lockQueue', lockQueueScript);
  addReplyQueues();
  add(topics, ({ topicName }) => topicName, topicMqsc);
  add(aliases, ({ alias }) => alias, aliasMqsc);
  return { sections, problems };
}

/** A leading "*" names a group of queue managers in a channel table. */
const isNamed = (queueManager: string): boolean =>
  queueManager === '*' || !checkMqName(queueManager.replace(/^\*/, ''));

function flawOf(queueManager: string, earlier?: string, command?: string): Finding | undefined {
  if (!isNamed(queueManager)) {
    const cure = isVariable(queueManager) ? 'Define that environment variable.' : 'Correct it.';
    return error('NAME_INVALID', `Its connection names the queue manager ${quote(queueManager)}`, cure);
  }
  if (earlier === undefined || earlier === command) return undefined;
  const reason = `It is defined differently for two queue managers named ${queueManager}, which one script cannot tell apart`;
  return error('QUEUE_MANAGER_AMBIGUOUS', reason, 'Put them in two flow files.');
}

/** A comment heads each section. The sandbox reads it; runmqsc does not. */
function scriptOf(sections: Sections): string {
  const headingOf = (name: string): string => `* Queue manager: ${name.startsWith('*') ? '(default)' : name}`;
  return [...sections].map(([name, commands]) => `${headingOf(name)}\n${commands.join('\n\n')}`).join('\n\n');
}

export const mqsc: Command = {
  summary: "Print the MQSC that defines a flow's state and reply queues, cluster topics and aliases",
  operands: ['FLOWS'],
  options: { 'queue-manager': { value: 'NAME', help: 'Only those of this queue manager' } },
  async run({ 'queue-manager': only }, [path = '']) {
    const { sections, problems } = mqscOfFlow(await readFlowFile(path), only);
    for (const { severity, message } of problems) console.error(`${severity}: ${message}`);
    if (sections.size > 0) console.log(scriptOf(sections));
    if (sections.size > 1)
      console.error('The script has a section for each queue manager. --queue-manager prints one.');
    if (problems.some(isError)) return 1;
    if (sections.size > 0) return 0;
    const nothing = 'the flow has no state or reply queue, and no enabled cluster-topic or mq-alias';
    const cure = 'Give the name as its connection does.';
    if (only !== undefined) throw new Fault('config', 'NO_DEFINITIONS', `${nothing} on ${quote(only)}`, cure);
    console.error(`Nothing to define: ${nothing}.`);
    return 0;
  },
};
