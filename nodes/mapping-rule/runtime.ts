import { RULE_NODE } from '../../lib/settings/node-types';
import type { Bridge } from '../runtime/bridge';
import { Router } from './router';

export function register(bridge: Bridge): void {
  bridge.define(RULE_NODE, (node) => new Router(bridge, node));
}
