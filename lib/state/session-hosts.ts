import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Fault, textOf } from '../common/errors';
import { isRecord } from '../common/records';
import { readJsonFile, WRITE_FAILED_CURE, writeJsonFile } from './json-file';

const FILE_NAME = 'amlen-mq-hosts.json';
const FORMAT_VERSION = 1;

/** Where a durable MQTT session is, among the hosts of a list. */
export interface SessionPlace {
  clientId: string;
  /** The addresses of the list. They tell this broker from another that has the same client id. */
  hosts: string[];
  /** The host that last had it. */
  home?: string;
  /** Those that may have an empty session, which was made by asking for the real one. */
  asked: string[];
}

const isTexts = (value: unknown): boolean =>
  Array.isArray(value) && value.every((each) => typeof each === 'string');

export function isSessionPlace(value: unknown): value is SessionPlace {
  if (!isRecord(value)) return false;
  const { clientId, home = '', hosts, asked } = value;
  return isTexts([clientId, home]) && isTexts(hosts) && isTexts(asked);
}

const isOf = (place: SessionPlace, clientId: string, hosts: readonly string[]): boolean =>
  place.clientId === clientId && place.hosts.some((host) => hosts.includes(host));

/** Keeps each session's place across a restart and a handover. Without a folder, it keeps them in memory. */
export class SessionHosts {
  readonly #file: string | undefined;
  readonly #handOver: (() => Promise<void>) | undefined;
  #places: SessionPlace[] = [];
  #unreadable: Fault | undefined;

  /** `handOver` resolves once the next holder of any lock would get the places as they are now. */
  constructor(folder?: string, handOver?: () => Promise<void>) {
    const file = (this.#file = folder && path.join(folder, FILE_NAME));
    this.#handOver = handOver;
    try {
      const content = file ? readJsonFile(file) : undefined;
      if (!content) return;
      const { version, sessions } = content;
      if (version !== FORMAT_VERSION || !Array.isArray(sessions) || !sessions.every(isSessionPlace))
        throw new Error('it is damaged, or from a later version of this package');
      this.#places = sessions;
    } catch (error) {
      const reason = `${FILE_NAME}, which says which host has its session, cannot be read (${textOf(error)})`;
      const cure = 'Repair or delete that file in the user directory, and restart Node-RED.';
      this.#unreadable = new Fault('config', 'HOSTS_FILE_UNREADABLE', reason, cure);
    }
  }

  get all(): readonly SessionPlace[] {
    return this.#places;
  }

  find(clientId: string, hosts: readonly string[]): SessionPlace | undefined {
    return this.#places.find((place) => isOf(place, clientId, hosts));
  }

  /** Resolves once it would survive a kill. A place that names no host is forgotten. Rejects with a Fault. */
  async record(place: SessionPlace): Promise<void> {
    const { clientId, hosts, home, asked } = place;
    if (this.#unreadable) throw this.#unreadable;
    const wanted = home === undefined && asked.length === 0 ? undefined : place;
    if (!isDeepStrictEqual(wanted, this.find(clientId, hosts))) {
      const others = this.#places.filter((other) => !isOf(other, clientId, hosts));
      this.#replace(wanted ? [...others, wanted] : others);
    }
    await this.#handOver?.();
  }

  /** Gives these client ids just the places that another instance had. Throws a Fault. */
  adopt(clientIds: readonly string[], places: readonly SessionPlace[]): void {
    const replaced = new Set([...clientIds, ...places.map(({ clientId }) => clientId)]);
    const next = [...this.#places.filter(({ clientId }) => !replaced.has(clientId)), ...places];
    if (!this.#unreadable && !isDeepStrictEqual(next, this.#places)) this.#replace(next);
  }

  #replace(places: SessionPlace[]): void {
    try {
      if (this.#file) writeJsonFile(this.#file, { version: FORMAT_VERSION, sessions: places });
    } catch (error) {
      const reason = `the host of its session cannot be recorded in ${FILE_NAME} (${textOf(error)})`;
      throw new Fault('busy', 'HOST_NOT_RECORDED', reason, WRITE_FAILED_CURE);
    }
    this.#places = places;
  }
}
