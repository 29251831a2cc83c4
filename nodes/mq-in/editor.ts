import type { InSettings } from '../../lib/settings/in-node';
import { TOPIC_NODE } from '../../lib/settings/node-types';
import { inNode } from '../editor/ends';
import type { NodeSpec } from '../editor/node-spec';
import { TopicPicker } from '../editor/topic-picker';

const common = inNode('mq');

export const mqIn: NodeSpec<InSettings> = {
  ...common,
  references: { ...common.references, clusterTopic: TOPIC_NODE },
  applies: (settings) => ({ ...common.applies?.(settings), clusterTopic: settings.kind === 'topic' }),
  prepare(form, node) {
    const [update, picker] = [common.prepare?.(form, node), new TopicPicker(form)];
    return (settings, flow) => {
      update?.(settings, flow);
      picker.update(settings.clusterTopic, settings.kind === 'topic' ? 'source' : undefined, flow);
    };
  },
};
