import type { DuplicateSettings } from '../settings/duplicate';
import { NODE_PLATFORM } from './node-platform';
import { createDecider, type Decider } from './rulesets/engine';

/** Never throws for bad settings: `problems` names each. */
export const compileDecider = (settings: DuplicateSettings): Decider =>
  createDecider(settings, NODE_PLATFORM);
