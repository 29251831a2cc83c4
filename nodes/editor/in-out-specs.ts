import { deadLetterKind } from '../../lib/config/capabilities';
import { IN_FIELDS, readInNode, type InSettings } from '../../lib/config/schemas/in-node';
import { IN_NODES, OUT_NODES, SERVER_FIELDS, SERVER_NODES } from '../../lib/config/schemas/node-types';
import {
  CALLER_DEADLINE_SECONDS,
  OUT_FIELDS,
  readOutNode,
  type OutSettings,
} from '../../lib/config/schemas/out-node';
import type { Side } from '../../lib/rules/rule-types';
import { DELIVERY_OPTIONS, showGuarantee } from './guarantee-view';
import type { NodeSpec } from './node-spec';
import { namesForEnd } from './queues/name-list';

const LOOKS = {
  amlen: { color: '#c9b8e3', icon: 'amlen-mq-broker.svg' },
  mq: { color: '#9dbfe3', icon: 'amlen-mq-queue.svg' },
};

const CONVERSIONS = { full: 'Keep all that both sides can carry', amlen: "As Amlen's own bridge" };

const titleOf = (kind: string): string => (kind === 'queue' ? 'Queue' : 'Topic');

/** What amlen-in and mq-in have in common. */
export function inNode(side: Side): NodeSpec<InSettings> {
  return {
    type: IN_NODES[side],
    fields: IN_FIELDS[side],
    read: (saved) => readInNode(side, saved),
    look: { ...LOOKS[side], paletteLabel: `${side} in`, inputs: 0, outputs: 1 },
    references: { [SERVER_FIELDS[side]]: SERVER_NODES[side] },
    options: {
      kind: { rules: 'The sources of the rules wired to it', topic: 'A topic', queue: 'A queue' },
      qos: { 0: '0, at most once', 1: '1, or 2 where delivery is exactly once', 2: null },
      delivery: DELIVERY_OPTIONS,
      payloadAs: { auto: 'Auto-detect', text: 'A string', buffer: 'A Buffer', json: 'A parsed JSON object' },
      conversion: CONVERSIONS,
      whenDropped: { retry: 'Retry the message', acknowledge: 'Acknowledge the message' },
    },
    applies: ({ kind }) => ({
      source: kind !== 'rules',
      durable: kind === 'topic',
      selector: kind !== 'rules',
      qos: kind !== 'queue',
      shareQueue: kind === 'queue',
      shareGroup: kind !== 'queue',
      deadLetter: kind !== 'rules',
      maxAttempts: kind !== 'rules',
    }),
    names: ({ [SERVER_FIELDS[side]]: server, kind }) =>
      kind === 'rules'
        ? {}
        : {
            source: namesForEnd(server, kind, 'read'),
            deadLetter: namesForEnd(server, deadLetterKind(side, kind), 'write'),
          },
    describe: ({ kind, source }) => (kind !== 'rules' && source) || `${side} in`,
    outputLabel: ({ kind, source }) =>
      kind === 'rules' ? 'messages for each rule' : `from ${kind} ${source}`,
    prepare:
      (form) =>
      ({ kind }, flow) => {
        showGuarantee(form, flow);
        form.part('source-title').text(titleOf(kind));
        const forRules = 'Each of these three applies to the rules that leave their own at its default.';
        form.showText('shared-settings', kind === 'rules' ? forRules : '');
      },
  };
}

function effectOfDeadline({ outputs, deadline }: OutSettings): string {
  if (deadline) return 'Any message that is not sent in that time fails, also during an outage.';
  if (outputs === 0) return 'Messages wait for as long as it takes.';
  return deadline === 0
    ? 'Messages wait for as long as it takes, unless their HTTP caller disconnects.'
    : `If blank, an HTTP request fails after ${CALLER_DEADLINE_SECONDS} s, and other messages wait. 0 means no deadline.`;
}

/** What amlen-out and mq-out have in common. */
export function outNode(side: Side): NodeSpec<OutSettings> {
  return {
    type: OUT_NODES[side],
    fields: OUT_FIELDS[side],
    read: (saved) => readOutNode(side, saved),
    look: { ...LOOKS[side], paletteLabel: `${side} out`, inputs: 1, outputs: 0 },
    references: { [SERVER_FIELDS[side]]: SERVER_NODES[side] },
    options: {
      kind: { rule: 'Where the rule says', topic: 'A topic', queue: 'A queue' },
      conversion: CONVERSIONS,
      outputs: { 0: 'None', 1: 'Pass each message on after its commit' },
    },
    applies: ({ kind }) => ({ destination: kind !== 'rule' }),
    names: ({ [SERVER_FIELDS[side]]: server, kind }) => ({
      destination: namesForEnd(server, kind, 'write'),
      ...(side === 'mq' && { replyToQueue: namesForEnd(server, 'queue', 'write') }),
    }),
    describe: ({ kind, destination }) => (kind !== 'rule' && destination) || `${side} out`,
    inputLabel: ({ kind, destination }) =>
      kind === 'rule' ? 'messages from a rule' : `to ${kind} ${destination || 'named by msg.topic'}`,
    outputLabel: () => 'committed messages, with their ids',
    prepare: (form) => (settings) => {
      form.part('destination-title').text(titleOf(settings.kind));
      form.part('deadline-effect').text(effectOfDeadline(settings));
    },
  };
}
