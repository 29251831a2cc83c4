import { error, type Finding } from '../rules/problem';

/** Safe as a level of an MQTT filter, and in the name of a subscription on Amlen or MQ. */
const GROUP_NAME = /^[A-Za-z][\w.-]{0,63}$/;

export function checkShareGroup(group: string): Finding | undefined {
  if (group === '' || GROUP_NAME.test(group)) return undefined;
  return error('is not a valid name. Use a letter, and then up to 63 letters, digits, ".", "-" or "_".');
}
