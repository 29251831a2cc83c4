// The `msg` that leaves the node.
import { fieldsOf, type FlowMessage, type Original } from '../../lib/message/flow-message';
import { forgetGivenIds } from '../../lib/message/given-ids';

/**
 * Puts a message's fields in the place of a trigger's, which move to `msg.trigger`. One that stayed, such as
 * `userProperties`, would be sent on as part of the message.
 */
export function replaceMessage(msg: FlowMessage, fields: FlowMessage, original: Original): FlowMessage {
  const trigger: FlowMessage = {};
  for (const name of ['payload', 'deliveryId', ...Object.keys(fieldsOf(original))]) {
    if (name in msg) trigger[name] = msg[name];
    Reflect.deleteProperty(msg, name);
  }
  // An out-node must not take the message's ids for those that it gave the trigger.
  forgetGivenIds(msg);
  return Object.assign(msg, fields, { trigger });
}
