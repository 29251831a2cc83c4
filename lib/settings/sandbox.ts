import { error } from '../rules/problem';
import { integer, readFields, text, type Reading, type Saved, type ValuesOf } from './fields';

export const SANDBOX_FIELDS = {
  name: text(),
  amlenPort: integer(18830, 1, 65535),
  mqPort: integer(14140, 1, 65535),
};

export type SandboxSettings = ValuesOf<typeof SANDBOX_FIELDS>;

export function readSandbox(saved: Saved): Reading<SandboxSettings> {
  return readFields(SANDBOX_FIELDS, saved, ({ amlenPort, mqPort }, report) => {
    if (amlenPort === mqPort) report('mqPort', error('is the same as the Amlen port. Give each its own.'));
  });
}
