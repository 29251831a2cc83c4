import { createHash } from 'node:crypto';
import { quote } from '../../../lib/common/diagnostics';
import { Fault } from '../../../lib/common/errors';
import type { InputSpec } from '../../../lib/config/inputs';
import type { Consumer } from '../../../lib/engine/consumer';
import { NOT_HELD, type Hold } from '../../../lib/engine/hold';
import { BODY_SKIPPED } from '../../../lib/engine/source';
import type { HeldMessage, Retried, RuleFigures } from '../../../lib/metrics/figures';
import { describeHeld } from '../../../lib/metrics/held-message';
import type { Pauses } from '../../../lib/state/pauses';
import type { SubscriptionRegistry } from '../../../lib/state/subscription-registry';
import { describeMessage } from '../../in-node/undeliverable-log';
import type { Monitor } from '../monitor';
import { HttpError } from './route-support';

/** Undefined where Node-RED has no login. */
export type User = string | undefined;

export type ActionLog = (level: 'info' | 'warn', user: User, action: string) => void;

export function actionLogOf(log: Record<'info' | 'warn', (text: string) => void>): ActionLog {
  return (level, user, action) => {
    const who = user === undefined ? 'An anonymous user (Node-RED has no login)' : `User ${quote(user)}`;
    log[level](`${who} ${action}.`);
  };
}

export interface OperationParts {
  monitor: Monitor;
  pauses: Pauses;
  subscriptions: SubscriptionRegistry;
}

interface Held {
  hold: Hold;
  consumer: Consumer;
  inputSpec: InputSpec;
  owner: RuleFigures;
}

/** Long enough for the default attempts, and for an MQ source to read the message again. */
const RETRY_WAIT_MS = 8000;

/** A connection's own cure says that the bridge tries again, or that nothing is needed. Neither holds for a move. */
function unconfirmed({ reason }: Fault): Fault {
  return new Fault(
    'connection',
    'MOVE_NOT_CONFIRMED',
    `The move is not confirmed: ${reason}`,
    'Look for the message at the target. If it still holds the rule, move it again or elsewhere.',
  );
}

const describeOwner = ({ kind, name }: RuleFigures): string => `${kind} ${quote(name)}`;

/** MQTT has no message ids, so the log also gives what a download can be compared with. */
function describeHeldMessage({ hold: { received, bytes }, owner }: Held): string {
  const id = received.message.headers.messageId ? '' : 'no message id, ';
  const digest = createHash('sha256').update(bytes).digest('hex');
  const body = received.isBodySkipped
    ? `${received.size} bytes, not read`
    : `${bytes.length} bytes, SHA-256 ${digest}`;
  const details = `${id}${body}`;
  return `the ${describeMessage(received)} (${details}) that held ${describeOwner(owner)}`;
}

/** For a valid request that the present state does not allow. */
const conflict = ({ code, reason, cure }: Fault): HttpError => new HttpError(409, code, reason, cure);

export async function orConflict(action: Promise<void>): Promise<void> {
  await action.catch((error: unknown) => {
    throw error instanceof Fault ? conflict(error) : error;
  });
}

function orStorageError(change: () => void): void {
  try {
    change();
  } catch (error) {
    throw error instanceof Fault ? new HttpError(507, error.code, error.reason, error.cure) : error;
  }
}

/** What an operator does to running rules, with no deploy. Each action is logged with its user, or throws an HttpError. */
export class Operations {
  readonly #log: ActionLog;
  readonly #parts: OperationParts;

  constructor(parts: OperationParts, log: ActionLog) {
    this.#parts = parts;
    this.#log = log;
  }

  pause(rule: string, user: User): void {
    const owner = this.#owner(rule);
    if (owner.pause) return;
    if (!owner.reads) {
      const cure = 'Only what reads can pause. If the rule runs, pause the in-node before it.';
      throw new HttpError(409, 'NOTHING_TO_PAUSE', `The ${describeOwner(owner)} reads no source`, cure);
    }
    orStorageError(() => this.#parts.pauses.add(owner.id, user));
    this.#applyPause(owner);
    this.#log('info', user, `paused ${describeOwner(owner)}`);
  }

  resume(rule: string, user: User): void {
    const owner = this.#owner(rule);
    if (!owner.pause) return;
    const { monitor, pauses } = this.#parts;
    const ids = monitor.figures().rules.map(({ id }) => id);
    orStorageError(() => pauses.remove(owner.id, ids));
    this.#applyPause(owner);
    this.#log('info', user, `resumed ${describeOwner(owner)}`);
  }

  inspect(key: string, user: User): HeldMessage {
    const held = this.#held(key);
    this.#log('info', user, `read ${describeHeldMessage(held)}`);
    return describeHeld(held.hold, held.owner.name, held.inputSpec);
  }

  download(key: string, user: User): Buffer {
    const held = this.#held(key);
    if (held.hold.received.isBodySkipped) throw conflict(BODY_SKIPPED);
    this.#log('info', user, `downloaded ${describeHeldMessage(held)}`);
    return held.hold.bytes;
  }

  async retry(key: string, user: User): Promise<Retried> {
    const held = this.#held(key);
    const { consumer, hold } = held;
    await orConflict(consumer.retry(hold));
    this.#log('info', user, `retried ${describeHeldMessage(held)}`);
    const outcome = await consumer.outcomeOfRetry(hold, RETRY_WAIT_MS);
    return { outcome, key: consumer.hold?.isOf(hold.received) ? consumer.hold.key : undefined };
  }

  async move(key: string, target: string, user: User): Promise<void> {
    const held = this.#held(key);
    const moved = held.consumer.dispose(held.hold, { action: 'move', target }).catch((error: unknown) => {
      throw error instanceof Fault && error.kind === 'connection' ? unconfirmed(error) : error;
    });
    await orConflict(moved);
    this.#log('warn', user, `moved ${describeHeldMessage(held)} to ${quote(target)}`);
  }

  async discard(key: string, user: User): Promise<void> {
    const held = this.#held(key);
    await orConflict(held.consumer.dispose(held.hold, { action: 'discard' }));
    this.#log('warn', user, `discarded ${describeHeldMessage(held)}`);
  }

  removeLeftover(key: string, user: User): void {
    const { subscriptions } = this.#parts;
    const leftover = subscriptions.leftovers.find((each) => each.key === key);
    if (!leftover)
      throw new HttpError(
        409,
        'NO_SUCH_LEFTOVER',
        'That subscription is no longer left over',
        'Look at the list again.',
      );
    subscriptions.endLeftover(key);
    this.#log(
      'warn',
      user,
      `asked to save the backlog of ${quote(leftover.name)} on ${leftover.server}, and remove it`,
    );
  }

  forgetServer(server: string, user: User): void {
    const count = this.#parts.subscriptions.forgetLeftoversOn(server);
    if (count === 0)
      throw new HttpError(
        404,
        'NO_SUCH_LEFTOVER',
        `No subscription is left over on ${quote(server)}`,
        'Look at the list again.',
      );
    this.#log('warn', user, `forgot the ${count} leftover subscriptions on ${server}`);
  }

  /** By its id, or else by its name. Of rules with the same name, only one can be reading. */
  #owner(rule: string): RuleFigures {
    const { rules } = this.#parts.monitor.figures();
    const named = rules.filter(({ kind, name }) => kind === 'rule' && name === rule);
    const owner = rules.find(({ id }) => id === rule) ?? named.find(({ reads }) => reads) ?? named[0];
    if (owner) return owner;
    throw new HttpError(
      404,
      'NO_SUCH_RULE',
      `There is no rule ${quote(rule)}`,
      "Give a deployed rule's name or node id.",
    );
  }

  #held(key: string): Held {
    const { monitor } = this.#parts;
    for (const owner of monitor.figures().rules) {
      for (const { consumer, inputSpec } of monitor.runnersOf(owner.id))
        if (consumer?.hold?.key === key) return { hold: consumer.hold, consumer, inputSpec, owner };
    }
    throw conflict(NOT_HELD);
  }

  #applyPause({ id }: RuleFigures): void {
    for (const runner of this.#parts.monitor.runnersOf(id)) runner.applyPause();
  }
}
