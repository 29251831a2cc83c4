import { Fault } from '../../../common/errors';
import { USE_CLIENT } from '../../../config/capabilities';
import type { ConnectionSettings } from '../../../config/schemas/connection';
import type { DriverName } from './protocol';

export const NEEDS_MQI = new Fault(
  'config',
  'NEEDS_MQ_CLIENT',
  'the connection uses AMQP, over which the bridge cannot browse, inquire or commit',
  `Use MQ's own tools, or ${USE_CLIENT}.`,
);

/** Throws a Fault for a connection that must start no MQ process. */
export function mqiDriverOf({ driver }: ConnectionSettings): DriverName {
  if (driver === 'amqp') throw NEEDS_MQI;
  return driver;
}
