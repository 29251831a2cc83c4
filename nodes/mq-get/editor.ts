import { GET_FIELDS, readGetNode, type GetSettings } from '../../lib/config/schemas/mq-get';
import { GET_NODE, SERVER_NODES } from '../../lib/config/schemas/node-types';
import { showGuarantee } from '../editor/guarantee-view';
import { inNode } from '../editor/in-out-specs';
import type { NodeSpec } from '../editor/node-spec';

const { look, options } = inNode('mq');

function effectOf(match: GetSettings['match']): string {
  if (match === 'auto')
    return 'Matches the MsgId, CorrelId and GroupId that the flow has set. With none, it takes the first message.';
  return match === 'none' ? 'The ids in msg.mqmd are ignored.' : 'A msg that lacks this id is an error.';
}

export const mqGet: NodeSpec<GetSettings> = {
  type: GET_NODE,
  fields: GET_FIELDS,
  read: readGetNode,
  look: { ...look, paletteLabel: 'mq get', inputs: 1, outputs: 2 },
  references: { connection: SERVER_NODES.mq },
  options: {
    mode: { get: 'Get a message', browse: 'Browse a message, and leave it', depth: "Give the queue's depth" },
    match: {
      auto: 'The ids in msg.mqmd',
      MsgId: 'msg.mqmd.MsgId',
      CorrelId: 'msg.mqmd.CorrelId',
      GroupId: 'msg.mqmd.GroupId',
      none: 'No id',
    },
    payloadAs: options?.payloadAs,
    conversion: options?.conversion,
    whenDropped: options?.whenDropped,
  },
  applies({ mode }) {
    const [reads, takes] = [mode !== 'depth', mode === 'get'];
    return {
      match: reads,
      selector: reads,
      wait: reads,
      payloadAs: reads,
      conversion: reads,
      nelAsLineFeed: reads,
      whenDropped: takes,
      dropTimeout: takes,
      maxAttempts: takes,
      retryDelay: takes,
      maxRetryDelay: takes,
      maxInFlight: takes,
      concurrency: takes,
      deadLetter: takes,
      traceKey: takes,
      traceSize: takes,
      traceLog: takes,
    };
  },
  names: ({ connection: server }) => ({
    source: { server, use: 'queue to read' },
    deadLetter: { server, use: 'queue to write' },
  }),
  describe: ({ mode, source }) => (source ? `${mode === 'depth' ? 'depth of' : mode} ${source}` : 'mq get'),
  inputLabel: () => 'triggers',
  outputLabel({ mode }, port) {
    if (mode === 'depth') return port === 0 ? 'the depth' : 'not used';
    return port === 0 ? 'the message' : 'no message';
  },
  prepare: (form) => (settings, flow) => {
    showGuarantee(form, flow);
    form.part('match-effect').text(effectOf(settings.match));
    form.part('advanced').toggle(settings.mode !== 'depth');
  },
};
