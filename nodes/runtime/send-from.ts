import type { FlowMessage } from '../../lib/message/flow-message';
import type { RedNode } from './red';

export function sendFrom(node: RedNode, port: number, msg: FlowMessage): void {
  const byPort = new Array<FlowMessage | null>(port + 1).fill(null);
  byPort[port] = msg;
  node.send(byPort);
}
