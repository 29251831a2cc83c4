import { Catalogue } from './catalogue';
import { FIRST_QUEUE_MANAGER } from './stock';

export const MAX_QUEUE_MANAGERS = 16;

/** The definitions of all queue managers in a sandbox. They hold no messages, so the editor can make them too. */
export class Site {
  /** Rises with every change, so that what was derived from the definitions can be kept until then. */
  revision = 0;
  readonly catalogues = new Map<string, Catalogue>();
  /** For a connection that names no queue manager, or a group. */
  defaultName = FIRST_QUEUE_MANAGER;

  constructor() {
    this.catalogue(FIRST_QUEUE_MANAGER);
  }

  /** Makes the queue manager if it is new. */
  catalogue(name: string): Catalogue {
    const catalogue = this.catalogues.get(name) ?? new Catalogue(name, this);
    this.catalogues.set(name, catalogue);
    return catalogue;
  }
}
