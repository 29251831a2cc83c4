/** The most that MQ takes. */
export const MAX_MESSAGE_BYTES = 100 * 1024 * 1024;
