import type { Definition } from '../../lib/settings/sandbox-mq/catalogue';
import type { AttributeValues } from '../../lib/settings/sandbox-mq/object-types';
import { effectiveValues, isWithin, type EffectiveValues } from '../../lib/topology/inheritance';
import { DEFINED_KEYS, TOPIC_ATTRIBUTES, topicOf, type Topic } from '../../lib/topology/topic-attributes';
import type { PutDefaults } from './descriptor';
import type { QueueManager } from './queue-manager';

export type ClusterState = 'ACTIVE' | 'PENDING' | 'INVALID' | 'ERROR';

export interface ClusterTopic {
  definition: Definition<'TOPIC'>;
  host: QueueManager;
  state: ClusterState;
}

const MAX_REMEMBERED = 1000;

/** The topic objects that one queue manager knows, its own and the cluster's, and what they say of a string. */
export class TopicTree {
  private readonly forcedStates = new Map<string, ClusterState>();
  private readonly remembered = new Map<string, EffectiveValues>();
  private inForce: Topic[] = [];
  private revision = -1;

  constructor(private readonly manager: QueueManager) {}

  /** As DISPLAY TCLUSTER lists them. Only its host sees one that is pending. */
  get clusterTopics(): ClusterTopic[] {
    const others = this.manager.peers.flatMap(({ tree }) => tree.hosted);
    return [...this.hosted, ...others.filter(({ state }) => state !== 'PENDING')];
  }

  /** For a topic that is hosted here, now or later. Without a state, the cluster decides again. */
  forceState(name: string, state?: ClusterState): void {
    if (state) this.forcedStates.set(name, state);
    else this.forcedStates.delete(name);
    this.manager.managers.takeUpChanges();
  }

  at(topicString: string): EffectiveValues {
    const topics = this.topics();
    if (this.remembered.size >= MAX_REMEMBERED) this.remembered.clear();
    const values = this.remembered.get(topicString) ?? effectiveValues(topicString, topics);
    this.remembered.set(topicString, values);
    return values;
  }

  putDefaults(topicString: string): PutDefaults {
    const { defprty, defpsist, defpresp } = this.at(topicString);
    return { DEFPRTY: Number(defprty.value), DEFPSIST: defpsist.value, DEFPRESP: defpresp.value };
  }

  /** The subtrees that a wildcard after this stem may not enter. */
  blockedBelow(stem: string): string[] {
    return this.topics()
      .filter(({ wildcard, topicString }) => wildcard === 'BLOCK' && !isWithin(stem, topicString))
      .map(({ topicString }) => topicString);
  }

  private get hosted(): ClusterTopic[] {
    const { catalogue } = this.manager;
    const usual = catalogue.inCluster ? 'ACTIVE' : 'PENDING';
    return catalogue
      .all('TOPIC')
      .filter(({ attributes }) => attributes.CLUSTER !== '')
      .map((definition) => ({
        definition,
        host: this.manager,
        state: this.forcedStates.get(definition.name) ?? usual,
      }));
  }

  private topics(): Topic[] {
    const { revision } = this.manager.catalogue.site;
    if (revision !== this.revision) {
      this.revision = revision;
      this.remembered.clear();
      this.inForce = this.gather();
    }
    return this.inForce;
  }

  /** A local object overrides the cluster's of its name or string, but does not take the subtree out of the cluster. */
  private gather(): Topic[] {
    const active = this.clusterTopics
      .filter(({ state }) => state === 'ACTIVE')
      .map(({ definition }) => asTopic(definition));
    const shared = this.manager.attributes.PSCLUS === 'ENABLED' ? active : [];
    const own = this.manager.catalogue.all('TOPIC').map(asTopic);
    const clusterAt = ({ topicString }: Topic): string =>
      shared.find((other) => other.topicString === topicString)?.cluster ?? '';
    const isOverridden = ({ topicName, topicString }: Topic): boolean =>
      own.some((other) => other.topicName === topicName || other.topicString === topicString);
    return [
      ...own.map((topic) => ({ ...topic, cluster: clusterAt(topic) })),
      ...shared.filter((topic) => !isOverridden(topic)),
    ];
  }
}

function asTopic({ name, attributes }: Definition<'TOPIC'>): Topic {
  const values: AttributeValues = { ...attributes, TOPIC: name };
  return topicOf(Object.fromEntries(DEFINED_KEYS.map((key) => [key, values[TOPIC_ATTRIBUTES[key].keyword]])));
}
