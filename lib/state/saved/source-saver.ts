import { quote } from '../../common/diagnostics';
import type { Fault } from '../../common/errors';
import type { Received } from '../../engine/source';
import type { MessageRecord } from '../../message/file-form';
import type { Label, Owner } from './label';
import { recordOfReceived } from './records';
import type { SavedStore } from './store';

const CAUSES = {
  full: 'QoS 0 messages arrived faster than they could be delivered',
  ended: 'their connection ended, and the broker keeps no copy',
  setAside: 'they have nowhere to go',
};

const recordsOf = (batch: readonly Received[]): MessageRecord[] =>
  batch.map((each) => recordOfReceived(each));

type OnSaved = (batch: readonly Received[], cause: string) => void;

/** Saves the messages of one live source. Its methods are those that a Consumer and a SourceContext ask for. */
export class SourceSaver {
  /** At a stop the size limit does not apply, since no more messages can follow. */
  isStopping = false;
  /** The window's messages were read after the saved ones, to complete their batch. Otherwise they are older. */
  isBehindSaved = false;
  readonly #store: SavedStore;
  readonly #owner: () => Owner;
  readonly #onUnreadSaved: OnSaved;

  constructor(store: SavedStore, owner: () => Owner, onUnreadSaved: OnSaved) {
    this.#onUnreadSaved = onUnreadSaved;
    this.#store = store;
    this.#owner = owner;
  }

  readonly saveAbandoned = (batch: readonly Received[]): void =>
    this.#store.forceSave(this.#label(CAUSES.ended, true), recordsOf(batch), {
      isOldest: !this.isBehindSaved,
    });

  readonly saveUnread = (batch: readonly Received[], why: 'full' | 'ended'): boolean => {
    const label = this.#label(CAUSES[why], true);
    if (this.isStopping) this.#store.forceSave(label, recordsOf(batch));
    else if (!this.#store.trySave(label, recordsOf(batch))) return false;
    this.#onUnreadSaved(batch, label.cause);
    return true;
  };

  readonly saveDeadLetter = (received: Received, target: string, why: Fault): Promise<void> => {
    const cause = `they were dead-lettered to ${quote(target)}, and the broker does not say whether anyone subscribes. These are copies: the dead letters were published and may have been handled already`;
    return this.#store.save(this.#label(cause, false), [recordOfReceived(received, why)]);
  };

  setAside(received: Received, why: Fault): Promise<void> {
    return this.#store.save(this.#label(CAUSES.setAside, false), [recordOfReceived(received, why)]);
  }

  #label(cause: string, isDue: boolean): Label {
    return { owner: this.#owner(), cause, isDue };
  }
}
