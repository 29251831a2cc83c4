import { Fault, textOf } from '../../lib/delivery/fault';
import type { Ticket } from '../../lib/delivery/ledger';
import { SETTLE_NODE } from '../../lib/settings/node-types';
import { readSettle, type SettleSettings } from '../../lib/settings/settle';
import type { Bridge } from '../runtime/bridge';
import { RUNNING } from '../../lib/delivery/condition';
import { invalidity, StatusBoard } from '../runtime/status-board';

function settle(
  { entry: { attempt }, failedAt }: Ticket,
  action: SettleSettings['action'],
  why: () => Fault,
): void {
  for (const node of failedAt) attempt.answer(node);
  if (action === 'acknowledge') attempt.commit();
  else if (action === 'retry') attempt.demand({ kind: 'failed', fault: why() });
  else attempt.demand({ kind: 'refused', fault: why(), reported: false });
}

export function register(bridge: Bridge): void {
  const { tracker } = bridge;
  bridge.define(SETTLE_NODE, (node, saved) => {
    const { settings, problems } = readSettle(saved);
    const invalid = invalidity(problems)?.fault;
    if (invalid) new StatusBoard(node).describe(RUNNING, problems, { sandbox: false });

    node.on('input', (msg, _send, done) => {
      const ticket = tracker.ticketOf(msg);
      const why = (): Fault => {
        const cause = ticket?.role === 'caught' ? ` after the error: ${textOf(msg.error)}` : '';
        const reason = `${tracker.describeNode(node.id)} said ${settings.action}${cause}`;
        return new Fault('message', reason, 'See why the flow sent it there.');
      };
      if (ticket && ticket.role !== 'aside') {
        // An action that cannot be read must not be taken for the default, which acknowledges.
        if (invalid) ticket.entry.attempt.parkAt(node.id, invalid);
        else settle(ticket, settings.action, why);
      }
      done();
    });
    return undefined;
  });
}
