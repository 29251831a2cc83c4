import { WINDOW } from '../../engine/window';
import { contract } from '../contract/cases';
import { onBoth, type Check } from './check';
import { COMMAND_CHECKS } from './commands';
import { CONNECTION_CHECKS } from './connections';
import { CONTENT_CHECKS } from './content';
import { GROUP_CHECKS } from './groups';
import { STATE_CHECKS } from './state';
import { SUBSCRIPTION_CHECKS } from './subscriptions';

const AREAS = ['queue', 'topic', 'subscription', 'publication', 'group', 'connection', 'state', 'pcf'];

const CONTRACT_CHECKS = contract({ oneUnitOfWork: true, mostInFlight: WINDOW.count }).flatMap(
  ({ meaning, cases }) =>
    cases.flatMap(({ id, title, run }) =>
      onBoth(
        { id, title, meaning, needs: id === 'dead-letter' ? ['deadLetterQueue'] : [] },
        async (tools, kind) => run(await tools.rig(kind)),
      ),
    ),
);

const placeOf = ({ id }: Check): number => AREAS.findIndex((area) => id.startsWith(`${area}.`));

export const CHECKS: readonly Check[] = [
  ...CONTRACT_CHECKS,
  ...CONTENT_CHECKS,
  ...SUBSCRIPTION_CHECKS,
  ...GROUP_CHECKS,
  ...CONNECTION_CHECKS,
  ...STATE_CHECKS,
  ...COMMAND_CHECKS,
].sort((one, other) => placeOf(one) - placeOf(other));

/** `name` is a check's id, or the part before its dot. */
export const isCalled = ({ id }: Check, name: string): boolean => id === name || id.startsWith(`${name}.`);
