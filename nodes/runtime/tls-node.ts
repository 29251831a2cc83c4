import type { ConnectionOptions } from 'node:tls';
import type { Red, RedNode } from './red';

interface TlsConfigNode extends RedNode {
  valid?: boolean;
  addTLSOptions?(options: ConnectionOptions): ConnectionOptions;
}

/** Undefined if the `tls-config` node is not running, or cannot read its files. */
export function runningTlsOptions(red: Red, id: string): ConnectionOptions | undefined {
  const config: TlsConfigNode | null | undefined = red.nodes.getNode(id);
  return config?.valid ? config.addTLSOptions?.({}) : undefined;
}
