import { SANDBOX_NODE } from '../../lib/settings/node-types';
import { readSandbox, SANDBOX_FIELDS, type SandboxSettings } from '../../lib/settings/sandbox';
import type { NodeSpec } from '../editor/node-spec';

export const bridgeSandbox: NodeSpec<SandboxSettings> = {
  type: SANDBOX_NODE,
  fields: SANDBOX_FIELDS,
  read: readSandbox,
  hasUsers: false,
  describe: () => 'Amlen and MQ sandbox',
};
