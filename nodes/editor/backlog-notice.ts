import { findBacklogLosses } from '../../lib/flow/backlog-loss';
import { planFlow } from '../../lib/flow/plan';
import { flows } from './flows';

/** One action on the canvas raises an event for each node and wire that it touches. */
const SETTLE_MS = 100;
const MAX_LINES = 5;

function pendingLosses(): string[] {
  const { deployed } = flows;
  if (deployed.rules.size + deployed.readers.size === 0) return [];
  return [...new Set(findBacklogLosses(deployed, planFlow(flows.current)).map(({ message }) => message))];
}

function notify(losses: readonly string[]): RED.Notification {
  const lines = losses.slice(0, MAX_LINES);
  if (losses.length > MAX_LINES) lines.push(`So it does for ${losses.length - MAX_LINES} more.`);
  lines.push('To keep the waiting messages, undo the change, or let them cross before you deploy.');
  const content = $('<div class="amlen-mq-backlog-notice">').append(lines.map((line) => $('<p>').text(line)));
  const notice = RED.notify(content, {
    type: 'warning',
    fixed: true,
    buttons: [{ text: 'Close', click: () => notice.close() }],
  });
  return notice;
}

/** Keeps a notification up while deploying would remove a backlog. Once closed, it returns when the list changes. */
export function warnOfBacklogLoss(): void {
  let timer: number | undefined;
  let notice: RED.Notification | undefined;
  let announced = '';
  let editing = false;

  function review(): void {
    if (editing) return;
    const losses = pendingLosses();
    if (losses.join('\n') === announced) return;
    announced = losses.join('\n');
    notice?.close();
    notice = losses.length > 0 ? notify(losses) : undefined;
  }

  // It would cover a dialog's buttons, and the dialog has warnings of its own.
  RED.events.on('editor:open', () => {
    editing = true;
    notice?.hideNotification();
  });
  RED.events.on('editor:close', () => {
    editing = false;
    review();
    notice?.showNotification();
  });
  flows.onChange(() => {
    window.clearTimeout(timer);
    timer = window.setTimeout(review, SETTLE_MS);
  });
}
