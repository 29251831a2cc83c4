import { OUT_NODES } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import { Writer } from '../runtime/writer';

export function register(bridge: Bridge): void {
  bridge.define(OUT_NODES.amlen, (node) => new Writer(bridge, node));
}
