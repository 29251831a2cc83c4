// MQ's cures are written for rules, which try again by themselves. An operator's action does not.

const PROMISE = /\bthe bridge (reconnects|connects again|tries again|repeats|goes on)\b/i;
const CLIENT_LINES = / IBM's client says: .*/s;
const TRY_AGAIN =
  'Try again once the queue manager is available. If this recurs, check the network and its log.';

export function cureByHand(cure: string): string {
  return PROMISE.test(cure) ? TRY_AGAIN + (CLIENT_LINES.exec(cure)?.[0] ?? '') : cure;
}
