import { existsSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { isRecord } from '../basics/records';
import { MIB } from '../basics/sizes';
import type { Subscription } from '../flow/intakes';
import { textOf } from './fault';

export interface RecordedSubscription extends Subscription {
  /** False until the server has confirmed it. It is recorded before that, in case of a crash between. */
  established: boolean;
  /** A deploy did away with it, and it has yet to be removed from its server. */
  doomed: boolean;
}

const FORMAT_VERSION = 1;
const MAX_FILE_BYTES = 16 * MIB;

function isRecorded(value: unknown): value is RecordedSubscription {
  if (!isRecord(value)) return false;
  const {
    side,
    protocol,
    addresses,
    name,
    filter,
    selector,
    level,
    limited,
    group = '',
    owner,
    reader,
    established,
    doomed,
  } = value;
  return (
    (side === 'amlen' || side === 'mq') &&
    (protocol === 'mqtt' || protocol === 'native' || protocol === 'mq') &&
    Array.isArray(addresses) &&
    [name, filter, selector, group, owner, reader, ...(addresses as unknown[])].every(
      (text) => typeof text === 'string',
    ) &&
    typeof level === 'number' &&
    [limited, established, doomed].every((flag) => typeof flag === 'boolean')
  );
}

/** Operators edit this file to drop an entry, and their editors may add a byte order mark or use UTF-16. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}

/** The state file. A problem with it is reported and never stops a rule, nor destroys what the file held. */
export class SubscriptionFile {
  #writable = true;
  #saved = '[]';

  constructor(
    readonly path: string,
    private readonly warn: (text: string) => void,
  ) {}

  load(): RecordedSubscription[] {
    if (!existsSync(this.path)) return [];
    try {
      const subscriptions = this.#read();
      this.#saved = JSON.stringify(subscriptions);
      return subscriptions;
    } catch (error) {
      this.#writable = false;
      const effect =
        'Until then it is left as it is, and a subscription that a deploy replaces may stay on its server.';
      this.warn(
        `Cannot read ${this.path}: ${textOf(error)}. Repair or delete it, and restart Node-RED. ${effect}`,
      );
      return [];
    }
  }

  save(subscriptions: readonly RecordedSubscription[]): void {
    const content = JSON.stringify(subscriptions);
    if (!this.#writable || content === this.#saved) return;
    this.#saved = content;
    try {
      const draft = `${this.path}.new`;
      writeFileSync(draft, `${JSON.stringify({ version: FORMAT_VERSION, subscriptions }, null, 2)}\n`, {
        flush: true,
      });
      renameSync(draft, this.path);
    } catch (error) {
      this.warn(
        `Cannot record subscriptions in ${this.path}: ${textOf(error)}. Let Node-RED write to that folder.`,
      );
    }
  }

  #read(): RecordedSubscription[] {
    if (statSync(this.path).size > MAX_FILE_BYTES) throw new Error('it is larger than 16 MiB');
    const content: unknown = JSON.parse(decode(readFileSync(this.path)));
    const { version, subscriptions } = isRecord(content) ? content : {};
    if (version !== FORMAT_VERSION)
      throw new Error(`its "version" is not ${FORMAT_VERSION}, so a later release may have written it`);
    if (!Array.isArray(subscriptions)) throw new Error('it has no list of "subscriptions"');
    const damaged = subscriptions.findIndex((entry) => !isRecorded(entry));
    if (damaged >= 0)
      throw new Error(`entry ${damaged + 1} of "subscriptions" lacks a field or has one of the wrong type`);
    return subscriptions as RecordedSubscription[];
  }
}
