/** `amlen` leaves out all that Amlen's own bridge does not carry, for readers that were written against it. */
export const CONVERSIONS = ['full', 'amlen'] as const;
export type Conversion = (typeof CONVERSIONS)[number];
