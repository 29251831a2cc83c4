import { SANDBOX_NODE } from '../../lib/settings/node-types';
import { readSandbox } from '../../lib/settings/sandbox';
import type { Bridge } from '../runtime/bridge';
import { invalidity } from '../runtime/status-board';

export function register(bridge: Bridge): void {
  bridge.define(SANDBOX_NODE, (node, saved) => {
    const { settings, problems } = readSandbox(saved);
    const invalid = invalidity(problems)?.fault;
    if (invalid) node.error(`Not started: ${invalid.message}`);
    else bridge.sandboxes.want(node, settings);
    return undefined;
  });
}
