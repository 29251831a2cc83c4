import { DESCRIPTION_BYTES, NAME_BYTES, type Attribute, type Values } from './attribute';

/** A queue manager alias is a remote queue definition whose RNAME is blank. */
// prettier-ignore
const TABLE = {
  alias: { keyword: 'QREMOTE', pcf: 2016, access: 'fixed', label: 'Alias', maxBytes: NAME_BYTES },
  rname: { keyword: 'RNAME', pcf: 2018, access: 'live', label: 'Remote queue', maxBytes: NAME_BYTES },
  rqmname: { keyword: 'RQMNAME', pcf: 2017, access: 'settable', label: 'Remote queue manager', maxBytes: NAME_BYTES },
  xmitq: { keyword: 'XMITQ', pcf: 2024, access: 'settable', label: 'Transmission queue', maxBytes: NAME_BYTES },
  cluster: { keyword: 'CLUSTER', pcf: 2029, access: 'settable', label: 'Cluster name', maxBytes: NAME_BYTES },
  descr: { keyword: 'DESCR', pcf: 2013, access: 'settable', label: 'Description', maxBytes: DESCRIPTION_BYTES },
  altdate: { keyword: 'ALTDATE', pcf: 2027, access: 'live', label: 'Alteration date', maxBytes: 12 },
  alttime: { keyword: 'ALTTIME', pcf: 2028, access: 'live', label: 'Alteration time', maxBytes: 8 },
} as const satisfies Record<string, Attribute>;

export type AliasKey = keyof typeof TABLE;

export const ALIAS_ATTRIBUTES: Readonly<Record<AliasKey, Attribute>> = TABLE;

/** What a definition holds. */
export const ALIAS_KEYS = ['alias', 'rqmname', 'xmitq', 'cluster', 'descr'] as const;

export type Alias = Values<(typeof ALIAS_KEYS)[number]>;
export type LiveAlias = Alias & Partial<Values<AliasKey>>;
