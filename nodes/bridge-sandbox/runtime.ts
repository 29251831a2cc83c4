import { SANDBOX_NODE } from '../../lib/settings/node-types';
import { readSandbox } from '../../lib/settings/sandbox';
import type { Bridge } from '../runtime/bridge';
import { invalidity } from '../runtime/status-board';

export function register(bridge: Bridge): void {
  bridge.define(SANDBOX_NODE, (node, saved) => {
    const { settings, problems } = readSandbox(saved);
    const invalid = invalidity(problems)?.fault;
    const isWanted = bridge.sandboxes.want(node, invalid ? undefined : settings);
    if (invalid) node.error(`${isWanted ? 'Left as it was' : 'Not started'}: ${invalid.message}`);
    return undefined;
  });
}
