/** A setting that cannot be used. The message is whole sentences; whoever catches it adds the place. */
export class BadSetting extends Error {}

/** One formatter entry cannot be applied to one message. The message is a clause, and never quotes the data. */
export class FormatFailure extends Error {}

/** Reports a setting that works, though probably not as its author meant. */
export type Warn = (message: string) => void;
