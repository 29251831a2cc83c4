/** A destination mapping rule under Amlen's field names. `null` stands for the default. */
export interface Rule {
  Name: string;
  RuleType: number;
  Source: string;
  Destination: string;
  /** Connection names with commas between. */
  QueueManagerConnection: string;
  MaxMessages?: number | null;
  RetainedMessages?: 'None' | 'All' | null;
  Enabled?: boolean | null;
  SubLevel?: number | null;
  /** Accepts being part of a chain of rules that takes messages back to where they came from. */
  AllowChain?: boolean | null;
}

export const MAX_RULES = 64;
export const MAX_MESSAGES = { default: 5000, least: 1, most: 20_000_000 } as const;
export const SUB_LEVEL = { default: 1, least: 0, most: 9 } as const;
