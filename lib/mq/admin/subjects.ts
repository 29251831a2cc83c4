import { ALIAS_ATTRIBUTES, type Alias } from '../../topology/alias-attributes';
import { toPcf, type AttributeTable, type Values } from '../../topology/attribute';
import { compareAlias, directoryOf } from '../../topology/compare-alias';
import { compareTopic } from '../../topology/compare-topic';
import type { Comparison, Step } from '../../topology/comparison';
import { TOPIC_ATTRIBUTES, type LiveTopic, type Topic } from '../../topology/topic-attributes';
import { flawOf, tracePut } from '../../topology/trace';
import type { PcfParameter } from '../codec/pcf';
import { PCF } from '../codec/pcf-constants';
import type { CommandClient } from './command-client';
import { readQueues, readTopics } from './holdings';
import { refusalOf } from './refusals';

/** A definition, with what it takes to check and apply one of its kind. */
export interface Subject {
  kind: 'topic' | 'alias';
  name: string;
  /** `listed` are all of the queue manager's topics, as far as they are known. */
  compare(client: CommandClient, listed: readonly LiveTopic[]): Promise<Comparison & { flaw?: string }>;
  /** Rejects with CommandRefused if MQ will not. */
  take(client: CommandClient, step: Step): Promise<void>;
}

interface Recipe extends Pick<Subject, 'kind' | 'name'> {
  table: AttributeTable;
  values: Partial<Values>;
  commands: Record<Step['action'], number>;
  /** The parameters that must come first. */
  identity: PcfParameter[];
}

function subjectOf(recipe: Recipe, compare: Subject['compare']): Subject {
  const { kind, name, table, values, commands, identity } = recipe;
  function parameterOf(key: string): PcfParameter {
    const attribute = table[key];
    const value = attribute && toPcf(attribute, values[key] ?? '');
    if (!attribute || value === undefined) throw new RangeError(`PCF cannot carry the ${kind}'s ${key}`);
    return { id: attribute.pcf, value };
  }
  return {
    kind,
    name,
    compare,
    async take(client, { action, keys }) {
      const { refusal } = await client.run(commands[action], [...identity, ...keys.map(parameterOf)]);
      if (refusal !== undefined) throw refusalOf(refusal, client.label, action, `the ${kind} ${name}`);
    },
  };
}

export function topicSubject(topic: Topic): Subject {
  const name = topic.topicName;
  const commands = { create: PCF.MQCMD_CREATE_TOPIC, change: PCF.MQCMD_CHANGE_TOPIC };
  const identity = [{ id: PCF.MQCA_TOPIC_NAME, value: name }];
  return subjectOf(
    { kind: 'topic', name, table: TOPIC_ATTRIBUTES, values: topic, commands, identity },
    async (client, listed) => {
      // By name, since a list does not tell a missing topic from one that this user may not see.
      const named = await readTopics(client, name);
      const others = listed.filter(({ topicName }) => topicName !== name);
      return compareTopic(topic, { ...named, topics: [...named.topics, ...others] });
    },
  );
}

export function aliasSubject(alias: Alias): Subject {
  const name = alias.alias;
  const commands = { create: PCF.MQCMD_CREATE_Q, change: PCF.MQCMD_CHANGE_Q };
  const identity = [
    { id: PCF.MQCA_Q_NAME, value: name },
    { id: PCF.MQIA_Q_TYPE, value: PCF.MQQT_REMOTE },
  ];
  return subjectOf(
    { kind: 'alias', name, table: ALIAS_ATTRIBUTES, values: alias, commands, identity },
    async (client) => {
      const holdings = await readQueues(client, alias);
      const trace = tracePut(directoryOf(holdings), name, () => undefined);
      return { ...compareAlias(alias, holdings), flaw: holdings.isPartial ? undefined : flawOf(trace) };
    },
  );
}
