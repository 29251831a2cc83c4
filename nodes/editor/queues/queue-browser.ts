import { SERVER_NODES } from '../../../lib/config/schemas/node-types';
import type { QueueInfo, QueueList as Listing } from '../../../lib/queues/views';
import { hasEnded, type Run } from '../../runtime/http/queue-views';
import { callAdmin, mayAct } from '../admin-call';
import { button, centreModal, openModal, part } from '../elements';
import { editorNodeOf, flows, runsAs } from '../flows';
import { optionOf } from '../form';
import { whileEnabled } from '../register';
import { timeText } from '../sidebar/numbers';
import { Panel } from './panel';
import { QueueList } from './queue-list';
import { QueueView } from './queue-view';
import { followRun } from './runs';
import { placeholder } from './widgets';

const BROWSE_ACTION = 'amlen-mq:browse-queues';
const WIDTH = 1400;

/** The runtime's ids of the connections that are deployed and enabled. */
const deployedConnections = (): string[] =>
  [...flows.deployed.graph.nodes.values()]
    .filter(({ type, disabled }) => type === SERVER_NODES.mq && !disabled)
    .map(({ id }) => id);

function optionFor(id: string): JQuery {
  const node = editorNodeOf(id);
  const label = node ? RED.utils.getNodeLabel(node, id) : id;
  // The instances of a subflow share one label.
  return optionOf(id, node && node.id !== id ? `${label} (${id})` : label);
}

let lastConnection = '';

/** The queues of a deployed `mq-connection`, and their messages. It asks only when the user does, and never polls. */
class QueueBrowser {
  readonly #element = part('dialog').addClass('amlen-mq-browser');
  readonly #connections = $('<select id="amlen-mq-browser-connection">');
  readonly #status = part('muted', 'span').addClass('amlen-mq-clipped');
  readonly #main = part('main');
  readonly #queues = new QueueList(
    (queue) => this.#open(queue),
    (listing) => this.#onListed(listing),
  );
  readonly #panel = new Panel({
    onChange: () => this.#view?.enableActions(),
    onLeave: () => (this.#view ?? this.#queues).focus(),
  });
  #view: QueueView | undefined;
  #queueManager = '';

  /** `wanted` is the id of a connection in the editor. */
  constructor(wanted: string | undefined, queue: string | undefined, onClose: () => void) {
    const ids = deployedConnections();
    const chosen =
      wanted === undefined
        ? (ids.find((id) => id === lastConnection) ?? ids[0])
        : ids.find((id) => runsAs(wanted, id));
    this.#element.append(chosen ? this.#layOut(ids, chosen) : this.#whyNone(wanted));
    openModal(this.#element, {
      title: 'Queue browser',
      width: chosen ? WIDTH : 500,
      buttons: [{ text: 'Close', click: () => this.#element.dialog('close') }],
      onClose: () => {
        this.#view?.close();
        this.#queues.close();
        onClose();
      },
    });
    centreModal(this.#element);
    if (!chosen) return;
    this.#choose(queue);
    this.#queues.focus();
  }

  get #connection(): string {
    return String(this.#connections.val());
  }

  #whyNone(wanted: string | undefined): JQuery {
    return wanted === undefined
      ? placeholder(
          'plug',
          'No MQ connection is deployed',
          'Add one in the dialog of an mq in or mq out node, and deploy.',
        )
      : placeholder(
          'plug',
          'This connection is not deployed',
          'Deploy it, enabled, and its queues can be browsed.',
        );
  }

  #layOut(ids: string[], chosen: string): JQuery {
    this.#connections.append(ids.map(optionFor)).val(chosen);
    this.#connections.on('change', () => this.#choose());
    return part('browser-frame').append(
      part('browser-head').append(
        $('<label for="amlen-mq-browser-connection">').text('Connection'),
        this.#connections,
        this.#status,
        button('refresh', 'Refresh', () => this.#refresh()),
      ),
      part('browser-body').append(this.#queues.element, this.#main),
      this.#panel.element,
    );
  }

  #choose(queue?: string): void {
    lastConnection = this.#connection;
    this.#queueManager = '';
    this.#status.empty();
    this.#view?.close();
    this.#view = undefined;
    const next = mayAct() ? 'Its messages are shown here. Looking at them takes none off the queue.' : '';
    this.#main.empty().append(placeholder('inbox', 'Choose a queue', next));
    this.#queues.choose(this.#connection, queue);
    // Without it the browser still works, and a second run on that queue is refused with the reason.
    if (mayAct()) this.#showRunUnderWay().catch(() => undefined);
  }

  /** One that began before the browser was opened, here or in another editor. */
  async #showRunUnderWay(): Promise<void> {
    const runs = await callAdmin<Run[]>('queues/runs');
    const run = runs.find((each) => each.connection === this.#connection && !hasEnded(each));
    if (!run || this.#panel.isBusy || !this.#isOpen) return;
    await followRun(this.#panel, run.action, Promise.resolve(run));
    this.#afterChangeTo(run.queue);
  }

  get #isOpen(): boolean {
    return this.#element[0]?.isConnected === true;
  }

  /** The user may have gone on to another queue meanwhile, and keeps what is selected there. */
  #afterChangeTo(queue: string): void {
    if (!this.#isOpen) return;
    if (this.#view?.hasSelection && this.#view.name !== queue) this.#queues.refresh();
    else this.#refresh();
  }

  #refresh(): void {
    this.#queues.refresh();
    this.#view?.refresh();
  }

  #onListed({ queueManager, queues }: Listing): void {
    this.#queueManager = queueManager;
    this.#status.text(`Queue manager ${queueManager}, depths at ${timeText(Date.now())}`);
    const opened = queues.find(({ name }) => name === this.#view?.name);
    if (opened) this.#view?.describe(opened);
  }

  #open(queue: QueueInfo): void {
    this.#view?.close();
    this.#view = new QueueView(queue, {
      connection: this.#connection,
      panel: this.#panel,
      queueManager: () => this.#queueManager,
      onDepth: (depth) => this.#queues.setDepth(queue.name, depth),
      onChanged: () => this.#afterChangeTo(queue.name),
    });
    this.#main.empty().append(this.#view.element);
  }
}

let browser: QueueBrowser | undefined;

/** `connection` is the id of an `mq-connection` in the editor. Without it, the one that was last browsed. */
export function browseQueues(connection?: string, queue?: string): void {
  browser ??= new QueueBrowser(connection, queue, () => (browser = undefined));
}

/** For the sidebar's toolbar. */
export const browseButton = (): JQuery =>
  button('inbox', 'Queues', () => browseQueues()).attr('title', 'Browse the queues of an MQ connection');

export function offerQueueBrowser(): void {
  whileEnabled(() => {
    RED.actions.add(BROWSE_ACTION, () => browseQueues());
    return () => RED.actions.remove(BROWSE_ACTION);
  });
}
