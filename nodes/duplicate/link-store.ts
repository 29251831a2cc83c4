import { oneLine } from '../../lib/basics/words';
import { CopyHistory } from '../../lib/duplicate/outlinks/copy-history';
import { Link, type LinkEvents } from '../../lib/duplicate/outlinks/link';
import { canStart, type Plan } from '../../lib/flow/plan';
import { totalUpheaval, type Upheaval } from '../../lib/flow/upheaval';
import { quote } from '../../lib/rules/problem';
import type { OutLink } from '../../lib/settings/out-links';
import type { Bridge } from '../runtime/bridge';
import type { Member } from '../runtime/member';
import type { RedNode } from '../runtime/red';
import { LinkCourse } from './link-course';

export interface StoredLink {
  link: Link;
  course: LinkCourse;
}

interface Belongings {
  /** By name. */
  links: Map<string, StoredLink>;
  history: CopyHistory;
}

/** What duplicate nodes hold. It outlives them, so that a deploy loses no waiting copy. */
export class LinkStore implements Member {
  readonly #byNode = new Map<string, Belongings>();

  constructor(private readonly bridge: Bridge) {}

  historyOf(node: RedNode): CopyHistory {
    return this.#belongingsOf(node).history;
  }

  /** The node's link of that name, with any copies that it had before the deploy. */
  claim(node: RedNode, port: number, settings: OutLink, events: LinkEvents): StoredLink {
    const { links } = this.#belongingsOf(node);
    const course = links.get(settings.name)?.course ?? new LinkCourse(this.bridge, node, port);
    const link = links.get(settings.name)?.link ?? new Link(course, settings, events);
    links.set(settings.name, { link, course });
    course.follow(node, port);
    link.adopt(settings, events);
    return { link, course };
  }

  prepare(upheaval: Upheaval): void {
    for (const { links } of this.#byNode.values()) {
      for (const { link, course } of links.values()) link.feed.recall(upheaval, course.isChangedBy(upheaval));
    }
  }

  /** A node that is disabled or invalid keeps its links. One that is deleted does not, nor does a renamed link. */
  async apply({ duplicates, graph }: Plan): Promise<void> {
    const stopping: Promise<void>[] = [];
    for (const [id, { links }] of this.#byNode) {
      const planned = duplicates.get(id);
      if (planned && (planned.node.disabled || !canStart(planned))) continue;
      for (const [name, { link }] of links) {
        if (planned?.settings.outLinks.slice(1).some((other) => other.name === name)) continue;
        const lost = `Dropped ${link.size} waiting copies for the outlink ${quote(name)}, which the deploy removed.`;
        // The source of a guaranteed copy still has the message.
        if (link.size > 0 && !link.settings.guaranteed)
          this.bridge.red.log.warn(oneLine(`[duplicate:${id}] ${lost}`));
        links.delete(name);
        stopping.push(link.feed.stop(totalUpheaval(graph)));
      }
      if (!planned) this.#byNode.delete(id);
    }
    await Promise.all(stopping);
  }

  #belongingsOf({ id }: RedNode): Belongings {
    const belongings = this.#byNode.get(id) ?? { links: new Map(), history: new CopyHistory() };
    this.#byNode.set(id, belongings);
    return belongings;
  }
}
