// A node can give a `msg` the content of another message, such as a reply. The `msg` keeps its own headers, and
// so its persistence and its way back. The new body then keeps its bytes and labels, as if an in-node had read it.
import type { FlowMessage, Original } from './flow-message';
import type { Message } from './message';

const CONTENT = Symbol('replaced content');

/** A function, because Node-RED's clones share one. `read` is what an in-node read for the `msg`, if one did. */
type Marked = FlowMessage & { [CONTENT]?: (read: Message | undefined) => Original | undefined };

/** `original` is that of the `msg` itself. */
export function noteContent(msg: Marked, original: Original | undefined, content: Original): void {
  msg[CONTENT] = (read) => (read === original?.message ? content : undefined);
}

/** The message that the payload and the properties are from. */
export function contentOf(msg: Marked, original: Original | undefined): Original | undefined {
  return msg[CONTENT]?.(original?.message) ?? original;
}
