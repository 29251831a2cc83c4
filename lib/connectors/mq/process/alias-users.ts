// MQ does not change a queue manager alias while a queue is open through it, and a put leaves its queue open.
import { connectionAddresses } from '../../../config/schemas/connection';
import { sharesAddress } from '../../../rules/names';
import type { MqTarget } from '../session';

/** A session that has put to a named queue manager. */
export interface AliasUser {
  target: MqTarget;
  /** Closes the queues that it has open through the alias. Its later calls wait for `resume`. */
  closeOutputs(alias: string, resume: Promise<void>): Promise<void>;
}

export const aliasUsers = new Set<AliasUser>();

/** Runs `change` while no session of this Node-RED has the alias open. Their units of work go on afterwards. */
export async function withAliasClosed<Result>(
  { settings }: MqTarget,
  alias: string,
  change: () => Promise<Result>,
): Promise<Result> {
  const addresses = connectionAddresses(settings);
  const users = [...aliasUsers].filter(({ target }) =>
    sharesAddress(addresses, connectionAddresses(target.settings)),
  );
  let release = (): void => undefined;
  const resume = new Promise<void>((resolve) => (release = resolve));
  try {
    // A session that fails has lost its handles too.
    await Promise.allSettled(users.map((user) => user.closeOutputs(alias, resume)));
    return await change();
  } finally {
    release();
  }
}
