import type { FlowMessage } from '../../lib/message/flow-message';
import type { Done, RedNode } from './red';

// What the package needs of a node beyond Node-RED's public API.

interface Internals {
  _expectedDoneCount?: number;
  _inputCallback?: unknown;
  _inputCallbacks?: unknown;
  _complete?: (msg: FlowMessage, error?: Error) => void;
}

/** False for a node, such as switch, whose handler takes no `done`, and for one that has closed. */
export function callsDone(node: RedNode): boolean {
  const { _expectedDoneCount = 0, _inputCallback, _inputCallbacks } = node as Internals;
  return _expectedDoneCount > 0 && Boolean(_inputCallback ?? _inputCallbacks);
}

/**
 * The same as `done`, for a node that keeps many messages for a while. Node-RED's own holds on to an object
 * literal of its making, which would have V8 keep every message for long after it is finished: see `young`.
 */
export function lightDone(node: RedNode, msg: FlowMessage, done: Done): Done {
  const { _complete, _inputCallback } = node as Internals;
  return _complete && _inputCallback ? _complete.bind(node, msg) : done;
}

const watched = new WeakSet<RedNode>();

/** Hears each error that a node reports, before catch nodes do: `done(error)`, a throw and `node.error` all end here. */
export function watchErrors(
  node: RedNode,
  onError: (node: RedNode, error: unknown, msg: unknown) => void,
): void {
  if (watched.has(node)) return;
  watched.add(node);
  const report = node.error.bind(node);
  Object.defineProperty(node, 'error', {
    configurable: true,
    writable: true,
    value(error: unknown, msg?: unknown): void {
      onError(node, error, msg);
      report(error, msg);
    },
  });
}
