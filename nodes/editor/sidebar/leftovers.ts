import { quote } from '../../../lib/common/diagnostics';
import { uniqueBy } from '../../../lib/common/records';
import type { Leftover } from '../../../lib/config/subscription-disposition';
import { callAdmin, mayAct } from '../admin-call';
import { button, part, Section } from '../elements';
import { ActionDialog } from './action-dialog';
import { exactly, plural } from './numbers';

const noticeOf = ({ reason, cure }: Leftover): string => `${reason}. ${cure}`;

function entryOf(leftover: Leftover, onClose: () => void): JQuery {
  const { name, filter, ownerName } = leftover;
  const route = ownerName === undefined || ownerName === filter ? filter : `${ownerName}: ${filter}`;
  return part('leftover').append(
    $('<div>').append($('<div>').text(name), part('route').attr('title', route).text(route)),
    mayAct() ? button('download', 'Save and remove…', () => askToRemove(leftover, onClose)) : [],
  );
}

/** A reason that several have in common is given once. */
function cardOf(server: string, leftovers: readonly Leftover[], onClose: () => void): JQuery {
  const groups = uniqueBy(leftovers, noticeOf).map((first) => {
    const alike = leftovers.filter((other) => noticeOf(other) === noticeOf(first));
    return part('entry').append(
      part('reason', 'p').text(`${alike.length > 1 ? 'Each of these' : 'This one'} ${noticeOf(first)}`),
      alike.map((leftover) => entryOf(leftover, onClose)),
    );
  });
  const forget = button('times', 'Forget this server…', () => askToForget(server, leftovers, onClose));
  return part('card', 'li')
    .attr('data-server', server)
    .append(part('leftover').append(part('server').text(server), mayAct() ? forget : []), groups);
}

/** The subscriptions that nothing reads, by server. */
export class LeftoverList {
  readonly section = new Section('Leftover subscriptions');
  /** By all that they show, so that only a card that changes is made again. */
  #cards = new Map<string, JQuery>();
  readonly #onClose: () => void;

  /** `onClose` is called when one of its dialogs closes. */
  constructor(onClose: () => void) {
    this.#onClose = onClose;
    this.section.element.addClass('amlen-mq-leftover-list');
  }

  update(leftovers: readonly Leftover[], matches: (texts: string[]) => boolean): void {
    const cards = new Map<string, JQuery>();
    for (const server of [...new Set(leftovers.map((each) => each.server))].sort()) {
      const own = leftovers.filter((each) => each.server === server);
      const content = JSON.stringify([own, mayAct()]);
      const card = this.#cards.get(content) ?? cardOf(server, own, this.#onClose);
      const texts = own.flatMap(({ name, filter, ownerName = '', reason }) => [
        name,
        filter,
        ownerName,
        reason,
      ]);
      cards.set(content, card.prop('hidden', !matches([server, ...texts])));
    }
    this.#cards = cards;
    this.section.fill(cards.values(), exactly(leftovers.length));
  }
}

interface Confirmation {
  title: string;
  paragraphs: string[];
  yes: string;
  path: string;
  body: object;
  outcome: string;
}

function confirm(onClose: () => void, { title, paragraphs, yes, path, body, outcome }: Confirmation): void {
  const dialog: ActionDialog = new ActionDialog({
    title,
    width: 520,
    content: paragraphs.map((text) => $('<p>').text(text)),
    closeWords: 'Cancel',
    actions: { [yes]: () => dialog.finishWith(() => callAdmin(path, { body }), outcome) },
    onClose,
  });
}

function askToRemove({ key, name, filter, server }: Leftover, onClose: () => void): void {
  confirm(onClose, {
    title: 'Save its backlog and remove it?',
    paragraphs: [
      `The messages that wait on ${quote(name)} are saved, and the subscription is then removed from ${server}. Nothing more is collected for it from ${quote(filter)}.`,
      'If another Node-RED that is stopped now uses this subscription, it loses these messages.',
    ],
    yes: 'Save and remove',
    path: 'leftovers/remove',
    body: { key },
    outcome: `The backlog of ${quote(name)} is being saved. The subscription stays listed until it is removed.`,
  });
}

function askToForget(server: string, leftovers: readonly Leftover[], onClose: () => void): void {
  const what = `${plural(leftovers.length, 'leftover subscription')} on ${server}`;
  confirm(onClose, {
    title: 'Forget this server?',
    paragraphs: [
      `Node-RED forgets ${what}, without reaching that server. It saves no backlog, removes nothing there, and warns no more. Running rules are not affected.`,
      'Do this only for a server that is gone for good. On one that still exists, a forgotten subscription goes on collecting, and blocks publishers once it is full.',
    ],
    yes: 'Forget',
    path: 'leftovers/forget',
    body: { server },
    outcome: `Forgot ${what}.`,
  });
}
