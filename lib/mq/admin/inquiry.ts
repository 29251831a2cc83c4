import { fromPcf, type AttributeTable, type Values } from '../../topology/attribute';
import { pcfValue, type PcfMessage, type PcfParameter } from '../codec/pcf';
import { PCF } from '../codec/pcf-constants';
import { MQC } from '../constants';
import type { CommandClient } from './command-client';
import { refusalOf } from './refusals';

export const EVERY_NAME = '*';
/** Asks for the cluster's copies as well. Its value means nothing. */
export const WITH_CLUSTER: PcfParameter = { id: PCF.MQIACF_CLUSTER_INFO, value: 1 };

const NONE_FOUND: number[] = [
  MQC.MQRC_UNKNOWN_OBJECT_NAME,
  PCF.MQRCCF_NONE_FOUND,
  PCF.MQRCCF_UNKNOWN_OBJECT_NAME,
];

export interface Found {
  items: PcfMessage[];
  /** Why there may be more. */
  refusal?: number;
}

/** Finding nothing is no refusal. */
export async function inquire(
  client: CommandClient,
  command: number,
  ...parameters: PcfParameter[]
): Promise<Found> {
  const { items, refusal } = await client.run(command, parameters);
  return refusal === undefined || NONE_FOUND.includes(refusal) ? { items } : { items, refusal };
}

/** Throws if the refusal left nothing to go on. */
export function insistOn(client: CommandClient, found: Found, object: string): Found {
  if (found.refusal === undefined || found.items.length > 0) return found;
  throw refusalOf(found.refusal, client.label, 'read', object);
}

export function textIn(item: PcfMessage | undefined, id: number): string {
  const value = item && pcfValue(item, id);
  return typeof value === 'string' ? value : '';
}

/** The attributes of a table that a reply has. */
export function valuesIn<K extends string>(table: AttributeTable<K>, item: PcfMessage): Partial<Values<K>> {
  const values: Partial<Record<K, string>> = {};
  for (const key of Object.keys(table) as K[]) {
    const carried = pcfValue(item, table[key].pcf);
    if (typeof carried === 'number' || typeof carried === 'string')
      values[key] = fromPcf(table[key], carried);
  }
  return values;
}
