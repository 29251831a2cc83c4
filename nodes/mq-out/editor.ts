import { TOPIC_NODE } from '../../lib/settings/node-types';
import type { OutSettings } from '../../lib/settings/out-node';
import { outNode } from '../editor/ends';
import type { NodeSpec } from '../editor/node-spec';
import { BIND_OPTIONS, showTargetPreview } from '../editor/target-preview';
import { TopicPicker } from '../editor/topic-picker';

const common = outNode('mq');

export const mqOut: NodeSpec<OutSettings> = {
  ...common,
  references: { ...common.references, clusterTopic: TOPIC_NODE },
  options: { ...common.options, bind: BIND_OPTIONS },
  applies: (settings) => ({
    ...common.applies?.(settings),
    clusterTopic: settings.kind === 'topic',
    targetQueueManager: settings.kind !== 'topic',
    bind: settings.kind !== 'topic',
  }),
  prepare(form, node) {
    const [update, picker] = [common.prepare?.(form, node), new TopicPicker(form)];
    return (settings, flow) => {
      update?.(settings, flow);
      picker.update(settings.clusterTopic, settings.kind === 'topic' ? 'destination' : undefined, flow);
      showTargetPreview(form, settings.targetQueueManager, flow);
    };
  },
};
