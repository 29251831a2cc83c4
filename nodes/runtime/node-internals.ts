import type { RedNode } from './red';

// The two things that Node-RED's hooks do not tell. Nothing else in the package reaches past its public API.

interface Internals {
  _expectedDoneCount?: number;
  _inputCallback?: unknown;
  _inputCallbacks?: unknown;
}

/** False for a node, such as switch, whose handler takes no `done`, and for one that has closed. */
export function callsDone(node: RedNode): boolean {
  const { _expectedDoneCount = 0, _inputCallback, _inputCallbacks } = node as Internals;
  return _expectedDoneCount > 0 && Boolean(_inputCallback ?? _inputCallbacks);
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
