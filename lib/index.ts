export { compileDuplicate, type Duplication, type PlainMessage } from './duplicate/compile-duplicate';
export type { Problem, Severity } from './rules/problem';
export { destinationFor } from './rules/routing';
export { MAX_RULES, type Rule } from './rules/rule';
export { RULE_TYPES, type End, type EndKind, type RuleType, type Side } from './rules/rule-types';
export { validateRule } from './rules/validate-rule';
export { validateRules } from './rules/validate-rules';
