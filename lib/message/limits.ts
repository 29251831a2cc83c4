import { MIB } from '../basics/sizes';

/** The most that MQ takes. */
export const MAX_MESSAGE_BYTES = 100 * MIB;
