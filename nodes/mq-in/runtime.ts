import { IN_NODES } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import { Reader } from '../runtime/reader';

export function register(bridge: Bridge): void {
  bridge.define(IN_NODES.mq, (node) => new Reader(bridge, node));
}
