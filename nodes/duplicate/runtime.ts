import { DUPLICATE_NODE } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import { Duplicator } from './duplicator';
import { LinkStore } from './link-store';

export function register(bridge: Bridge): void {
  const store = new LinkStore(bridge);
  bridge.enlist(store);
  bridge.define(DUPLICATE_NODE, (node) => new Duplicator(bridge, store, node));
}
