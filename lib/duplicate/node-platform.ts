import { isUtf8 } from 'node:buffer';
import { createContext, Script, type Context } from 'node:vm';
import { isRecord } from '../basics/records';
import { bufferOf } from '../message/plain-values';
import type { Platform } from './rulesets/platform';

/** How often work is started when the machine, and not the work, uses up the time. */
const MAX_STARTS = 3;

// The timeout of node:vm is the one way to stop a running pattern. The script is only ever this call.
const CALL = new Script('work()');
let context: Context | undefined;

function runOnce<T>(milliseconds: number, work: () => T): T | undefined {
  context ??= createContext({});
  context.work = work;
  try {
    return CALL.runInContext(context, { timeout: milliseconds, displayErrors: false }) as T;
  } catch (fault) {
    if (isRecord(fault) && fault.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return undefined;
    throw fault;
  } finally {
    context.work = undefined;
  }
}

/** The limit is on the clock, so a process that was kept off the CPU gets another try. */
function runWithin<T>(milliseconds: number, work: () => T): T | undefined {
  const before = process.cpuUsage();
  for (let start = 0; start < MAX_STARTS; start += 1) {
    const result = runOnce(milliseconds, work);
    if (result !== undefined) return result;
    const { user, system } = process.cpuUsage(before);
    if ((user + system) / 1000 >= milliseconds / 2) break;
  }
  return undefined;
}

export const NODE_PLATFORM: Platform = {
  decode(bytes) {
    const charset = isUtf8(bytes) ? 'utf8' : 'latin1';
    return { text: bufferOf(bytes).toString(charset), charset };
  },
  encode: (text, charset) => Buffer.from(text, charset),
  runWithin,
};
