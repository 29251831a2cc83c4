import { uniqueBy } from '../basics/unique-by';
import { meet } from '../rules/transitive';
import { effectiveValues } from '../topology/inheritance';
import type { Topic } from '../topology/topic-attributes';
import { inForce, type Definitions, type PlannedTopic } from './definitions';

/** A connection's queue manager. */
export interface Site {
  addresses: readonly string[];
  queueManager: string;
}

/** A node on `site` has picked `topic`. */
export interface Pick {
  site: Site;
  topic: PlannedTopic;
}

/**
 * The clusters of a flow's queue managers. No channel is read: one is in a cluster
 * if it defines a topic or an alias there, or a node on it picks one of that cluster's topics.
 */
export class Clusters {
  readonly #topics: PlannedTopic[];
  readonly #members: { site: Site; cluster: string }[];

  constructor({ topics, aliases }: Definitions, picks: readonly Pick[]) {
    this.#topics = inForce(topics);
    this.#members = [
      ...[...this.#topics, ...inForce(aliases)].map((site) => ({ site, cluster: site.settings.cluster })),
      ...picks.map(({ site, topic }) => ({ site, cluster: this.sharing(topic) })),
    ].filter(({ cluster }) => cluster !== '');
  }

  get all(): string[] {
    return [...new Set(this.#members.map(({ cluster }) => cluster))];
  }

  of({ addresses }: Site): string[] {
    const own = this.#members.filter(({ site }) => meet(site.addresses, addresses));
    return [...new Set(own.map(({ cluster }) => cluster))];
  }

  /** The cluster through which a topic's own queue manager shares it, or blank. */
  sharing(topic: PlannedTopic): string {
    return effectiveValues(topic.settings.topicString, this.#definedOn(topic)).cluster.value;
  }

  /** The topic objects that a queue manager goes by: its own, then those that its clusters tell it of. */
  topicsAt(site: Site): Topic[] {
    const [own, clusters] = [this.#definedOn(site), this.of(site)];
    const isOverridden = ({ topicName }: Topic): boolean => own.some((one) => one.topicName === topicName);
    const shared = this.#topics
      .map(({ settings }) => settings)
      .filter((topic) => clusters.includes(topic.cluster) && !isOverridden(topic));
    return uniqueBy([...own, ...shared], ({ topicString }) => topicString);
  }

  #definedOn({ addresses }: Site): Topic[] {
    return this.#topics.filter((topic) => meet(topic.addresses, addresses)).map(({ settings }) => settings);
  }
}
