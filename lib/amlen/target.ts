import type { ConnectionOptions } from 'node:tls';
import type { BrokerSettings } from '../settings/broker';

/** All that it takes to reach a broker. With `tls`, even empty, nothing is sent in plain text. */
export interface BrokerTarget {
  settings: BrokerSettings;
  user?: string;
  password?: string;
  tls?: ConnectionOptions;
}
