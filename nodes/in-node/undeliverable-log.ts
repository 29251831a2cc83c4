import { quote } from '../../lib/common/diagnostics';
import { Fault } from '../../lib/common/errors';
import { oneLine } from '../../lib/common/words';
import type { DeadLetterEvents } from '../../lib/engine/dead-letters';
import type { Received } from '../../lib/engine/source';
import { Original, toFlowMessage } from '../../lib/message/flow-message';
import type { SourceSaver } from '../../lib/state/saved/source-saver';
import type { RedNode } from '../runtime/red';
import { logLine } from '../runtime/status';

export function describeMessage({ message: { origin, headers } }: Received): string {
  return `message${headers.messageId ? ` ${quote(headers.messageId)}` : ''} from ${quote(origin?.name ?? '')}`;
}

function reportDiscard(owner: RedNode, received: Received, { code, reason, cure }: Fault): void {
  const msg = toFlowMessage(new Original(received.message, 'auto', Date.now()));
  const what = oneLine(`Discarded a non-persistent ${describeMessage(received)}: ${reason}`);
  owner.error(new Fault('message', 'MESSAGE_DISCARDED', what, `${cure} [${code}]`), msg);
}

/** Logs where each undeliverable message of one consumer went. */
export function undeliverableLog(
  owner: () => RedNode,
  saver: SourceSaver,
): Omit<DeadLetterEvents, 'onCount'> {
  const reasonsLogged = new Set<string>();
  return {
    onDiscarded(received, why, reported) {
      if (reported) owner().warn(logLine(`Discarded a non-persistent ${describeMessage(received)}`, why));
      else reportDiscard(owner(), received, why);
    },
    onDeadLettered(received, why) {
      owner().warn(logLine(`Dead-lettered a ${describeMessage(received)}`, why));
    },
    async setAside(received, why) {
      await saver.setAside(received, why);
      // Logged once for each reason, since a whole backlog can be set aside.
      if (reasonsLogged.size === reasonsLogged.add(why.reason).size) return;
      owner().warn(logLine(`Saved a ${describeMessage(received)}, and the sidebar lists all such`, why));
    },
  };
}
