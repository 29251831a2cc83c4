import { REQUEST_NODE, SERVER_NODES } from '../../lib/config/schemas/node-types';
import { readRequestNode, REQUEST_FIELDS, type RequestSettings } from '../../lib/config/schemas/request';
import { inNode } from '../editor/in-out-specs';
import { BIND_OPTIONS, showTargetPreview } from '../editor/mq-routing';
import type { NodeSpec } from '../editor/node-spec';

const TEMPORARY =
  'A temporary queue takes no persistent reply, so requests are not persistent. It is lost with its connection.';
const NAMED = 'Any number of nodes and Node-REDs can share it. Each takes only its own replies.';

const { look, options } = inNode('mq');

export const mqRequest: NodeSpec<RequestSettings> = {
  type: REQUEST_NODE,
  fields: REQUEST_FIELDS,
  read: readRequestNode,
  look: { ...look, paletteLabel: 'mq request', inputs: 1, outputs: 1 },
  references: { connection: SERVER_NODES.mq },
  options: { payloadAs: options?.payloadAs, bind: BIND_OPTIONS },
  names: ({ connection: server }) => ({
    destination: { server, use: 'queue to write' },
    replyQueue: { server, use: 'queue to read' },
  }),
  describe: ({ destination }) => destination || 'mq request',
  inputLabel: ({ destination }) => `requests to queue ${destination || 'named by msg.topic'}`,
  outputLabel: () => 'replies',
  prepare: (form) => (settings, flow) => {
    form.part('reply-effect').text(settings.replyQueue ? NAMED : TEMPORARY);
    showTargetPreview(form, settings.targetQueueManager, flow);
  },
};
