import { SERVER_NODES } from '../../../lib/config/schemas/node-types';
import type { DeadLetterQueueFigures } from '../../../lib/metrics/figures';
import { mayAct } from '../admin-call';
import { button, part, Section, show, showLook } from '../elements';
import { editorNodeOf } from '../flows';
import { browseQueues } from '../queues/queue-browser';
import { exactly, plural, UNKNOWN } from './numbers';

const ROLES = { 'dead-letter': 'Dead-letter queue', backout: 'Backout queue' };
const MAX_USERS = 5;

/** For the details of the rule or in-node `id`. */
export function deadLettersOf(id: string, queues: readonly DeadLetterQueueFigures[]): string {
  const sentences = queues.flatMap(({ queue, depth, users }) => {
    const amount = depth === undefined ? 'depth unknown' : plural(depth, 'message');
    return users.filter((user) => user.id === id).map(({ role }) => `${ROLES[role]} ${queue}: ${amount}.`);
  });
  return sentences.join(' ');
}

function usersOf({ server, serverId, users }: DeadLetterQueueFigures): string {
  // The runtime gives the id of a node that has no name.
  const node = server === serverId ? editorNodeOf(serverId) : undefined;
  const label = node ? RED.utils.getNodeLabel(node, server) : server;
  const names = users.slice(0, MAX_USERS).map(({ name }) => name);
  const more = users.length > MAX_USERS ? ` and ${users.length - MAX_USERS} more` : '';
  return `On ${label}, for ${names.join(', ')}${more}`;
}

/** It changes in place, so that a name can be selected while its depth changes. */
class QueueCard {
  readonly element = part('card', 'li');
  readonly #mark = part('mark', 'span');
  readonly #name = part('name', 'span');
  readonly #depth = part('depth', 'span');
  readonly #users = part('muted');
  readonly #why = part('muted');
  readonly #browse: JQuery;

  constructor(serverId: string, queue: string) {
    this.#browse = button('inbox', 'Browse', () => browseQueues(serverId, queue));
    this.element
      .attr('data-queue', queue)
      .append(
        part('row').append(this.#mark, this.#name, this.#depth),
        part('row').append(this.#users, this.#browse),
        this.#why,
      );
  }

  update(figures: DeadLetterQueueFigures): void {
    const { queue, serverId, depth, whyUnknown } = figures;
    this.#browse.prop('hidden', !mayAct() || editorNodeOf(serverId)?.type !== SERVER_NODES.mq);
    const fill = depth === undefined ? 'grey' : depth > 0 ? 'yellow' : 'green';
    showLook(this.#mark, { fill, shape: depth === undefined ? 'ring' : 'dot' });
    show(this.#name.attr('title', queue), queue);
    show(this.#depth, depth === undefined ? UNKNOWN : plural(depth, 'message'));
    show(this.#users, usersOf(figures));
    show(this.#why, whyUnknown ? `The depth is unknown: ${whyUnknown.reason}. ${whyUnknown.cure}` : '');
  }
}

function summaryOf(queues: readonly DeadLetterQueueFigures[], total: number): string {
  const unknown = queues.filter(({ depth }) => depth === undefined).length;
  if (unknown === 0) return total > 0 ? plural(total, 'message') : 'empty';
  return [...(total > 0 ? [plural(total, 'message')] : []), `${exactly(unknown)} unknown`].join(', ');
}

/** The dead-letter and backout queues. It starts folded, since its heading says whether any has messages. */
export class DeadLetterList {
  readonly section = new Section('Dead-letter queues');
  #cards = new Map<string, QueueCard>();

  constructor() {
    this.section.element.addClass('amlen-mq-dead-letter-list').prop('open', false);
  }

  update(queues: readonly DeadLetterQueueFigures[], matches: (texts: string[]) => boolean): void {
    const cards = new Map<string, QueueCard>();
    for (const each of queues.toSorted((one, other) => Number(!one.depth) - Number(!other.depth))) {
      const { queue, server, serverId, users, whyUnknown } = each;
      const key = JSON.stringify([serverId, queue]);
      const card = this.#cards.get(key) ?? new QueueCard(serverId, queue);
      card.update(each);
      const texts = [queue, server, whyUnknown?.reason ?? '', ...users.map(({ name }) => name)];
      card.element.prop('hidden', !matches(texts));
      cards.set(key, card);
    }
    this.#cards = cards;
    const total = queues.reduce((sum, { depth = 0 }) => sum + depth, 0);
    this.section.element.toggleClass('amlen-mq-has-messages', total > 0);
    this.section.fill(cards.values(), summaryOf(queues, total));
  }
}
