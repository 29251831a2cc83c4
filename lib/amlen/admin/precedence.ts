import { isLimitPolicyName } from '../../settings/limit-policy';
import type { Configuration, Properties } from './configuration';

/** Judged by the text before the first wildcard and after the last, so it may say yes too often but never no. */
function mayMatch(pattern: string, clientId: string): boolean {
  const parts = pattern.split('*');
  if (parts.length === 1) return pattern === '' || pattern === clientId;
  return clientId.startsWith(parts[0] ?? '') && clientId.endsWith(parts.at(-1) ?? '');
}

function mayGovern({ ActionList: actions, ClientID: pattern }: Properties, clientId: string): boolean {
  return /subscribe/i.test(String(actions)) && (typeof pattern !== 'string' || mayMatch(pattern, clientId));
}

/** Amlen gives a subscription to the first policy that allows it. True if one of `ahead` might. */
export async function isOvertaken(
  configuration: Configuration,
  ahead: readonly string[],
  clientId: string,
): Promise<boolean> {
  // The limits of other rules each name another client, and need not be read.
  for (const name of ahead.filter((other) => !isLimitPolicyName(other))) {
    const policy = await configuration.readPolicy(name);
    if (policy && mayGovern(policy, clientId)) return true;
  }
  return false;
}
