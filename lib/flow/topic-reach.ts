import { overlap, stemOf, subtreeFilter } from '../rules/filters';
import { effectiveValues, isWithin, lineageOf, type EffectiveKey } from '../topology/inheritance';
import type { EffectiveValues } from '../topology/inheritance';
import { BASE_TOPIC, type Topic } from '../topology/topic-attributes';

/** What a queue manager's topic objects say of the topics that a filter reaches. */
export class TopicReach {
  readonly stem: string;
  /** The values in force at the stem. */
  readonly values: EffectiveValues;
  /** The objects further down that it also reaches. */
  readonly below: Topic[];

  constructor(
    filter: string,
    private readonly topics: readonly Topic[],
  ) {
    this.stem = stemOf(filter);
    this.values = effectiveValues(this.stem, topics);
    this.below = topics.filter(
      ({ topicString }) => !isWithin(this.stem, topicString) && overlap(filter, subtreeFilter(topicString)),
    );
  }

  /** The objects at and above the stem, without the base. */
  get above(): Topic[] {
    return lineageOf(this.stem, this.topics).slice(0, -1);
  }

  valuesAt(topicString: string): EffectiveValues {
    return effectiveValues(topicString, this.topics);
  }

  /** The object that gives the stem one of these values. None if only IBM's default does. */
  setter(key: EffectiveKey, ...values: string[]): Topic | undefined {
    const { value, from } = this.values[key];
    const isDefault = from.topicName === BASE_TOPIC.topicName && value === BASE_TOPIC[key];
    return values.includes(value) && !isDefault ? from : undefined;
  }

  /** That object, and those below that set such a value for their own branch. */
  setters(key: EffectiveKey, ...values: string[]): Topic[] {
    const own = this.setter(key, ...values);
    return [...(own ? [own] : []), ...this.below.filter((topic) => values.includes(topic[key]))];
  }

  /** The objects that share some of it with a cluster. */
  get clustered(): Topic[] {
    const { value, from } = this.values.cluster;
    return value ? [from] : this.below.filter(({ cluster }) => cluster !== '');
  }

  /** True if some object makes every queue manager forward all of this topic, asked or not. */
  isForced(topicString: string): boolean {
    return lineageOf(topicString, this.topics).some(({ proxysub }) => proxysub === 'FORCE');
  }
}
