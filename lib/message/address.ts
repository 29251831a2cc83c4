import type { Address } from './message';

/** The JMS form: `topic://a/b` or `queue://QMGR/NAME`. */
export function formatAddress({ kind, name, queueManager = '' }: Address): string {
  return kind === 'topic' ? `topic://${name}` : `queue://${queueManager}/${name}`;
}

/** Reads the JMS form. Text without a scheme is a topic. */
export function parseAddress(text: string): Address {
  // A queue's name cannot hold "?", so what follows one is JMS options.
  const queue = /^queue:\/\/([^/]*)\/([^?]*)/.exec(text);
  if (!queue) return { kind: 'topic', name: text.replace(/^topic:\/\//, '') };
  const [, queueManager, name = ''] = queue;
  return queueManager ? { kind: 'queue', name, queueManager } : { kind: 'queue', name };
}
