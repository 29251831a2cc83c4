import { TOPIC_NODE } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';

export function register(bridge: Bridge): void {
  bridge.define(TOPIC_NODE, (node) => {
    bridge.topology.add(node);
    return undefined;
  });
}
