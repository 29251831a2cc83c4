import { isRecord } from '../basics/records';
import { isError, type FieldProblem } from '../rules/problem';
import { readDuplicate } from '../settings/duplicate';
import { readQBrokerConfig } from './config/qbroker-config';
import { NODE_PLATFORM } from './node-platform';
import { createDecider } from './rulesets/engine';
import { HEADERS, jmsOf } from './rulesets/headers';
import { isScalar } from './rulesets/place';
import { NOHIT } from './rulesets/ruleset';

export interface PlainMessage {
  /** Text, a Buffer or plain data. */
  body: unknown;
  /** User properties, and JMS headers under their names, such as `JMSType`. */
  properties: Record<string, unknown>;
}

export interface Duplication {
  ruleset: string;
  /** The primary, then the links that get a copy. */
  outlinks: string[];
  /** As every one of those links gets it. */
  message: PlainMessage;
}

function refuseErrors(problems: readonly FieldProblem[]): void {
  const errors = problems.filter(isError);
  if (errors.length > 0) throw new Error(errors.map(({ message }) => message).join('\n'));
}

function propertiesOf(msg: Record<string, unknown>): Record<string, unknown> {
  const properties = isRecord(msg.userProperties) ? { ...msg.userProperties } : {};
  for (const [name, { key }] of HEADERS) {
    const value = key === undefined ? undefined : jmsOf(msg)[key];
    if (isScalar(value)) properties[name] = String(value);
  }
  return properties;
}

/**
 * Compiles the configuration of a QBroker DuplicateNode, given as an object or as JSON text.
 * Throws an Error that names the place of each fault. The function that it returns leaves its argument
 * as it is, and throws if a pattern passes its time limit.
 */
export function compileDuplicate(config: unknown): (message: Partial<PlainMessage>) => Duplication {
  const { settings, problems } = readDuplicate(readQBrokerConfig(config).saved);
  const decider = createDecider(settings, NODE_PLATFORM, false);
  refuseErrors([...problems, ...decider.problems]);

  return ({ body, properties }) => {
    const msg: Record<string, unknown> = { payload: body, userProperties: properties };
    const { ruleset, copyPorts } = decider.decide(msg);
    return {
      ruleset: decider.rulesetNames[ruleset] ?? NOHIT,
      outlinks: settings.outLinks
        .filter((_, port) => port === 0 || copyPorts.includes(port))
        .map(({ name }) => name),
      message: { body: msg.payload, properties: propertiesOf(msg) },
    };
  };
}
