import { checkMqName } from '../rules/names';
import { warning } from '../rules/problem';
import { ALIAS_ATTRIBUTES, ALIAS_KEYS } from '../topology/alias-attributes';
import { attributeFields, checkOwnName, checkPrintable, DEFINITION_FIELDS } from './definition';
import { checkChosen, readFields, type Reading, type Saved, type ValuesOf } from './fields';

export const ALIAS_FIELDS = {
  ...DEFINITION_FIELDS,
  ...attributeFields(ALIAS_ATTRIBUTES, ALIAS_KEYS),
};

/** Also an `Alias` of lib/topology. */
export type AliasSettings = ValuesOf<typeof ALIAS_FIELDS>;

export function readAlias(saved: Saved): Reading<AliasSettings> {
  return readFields(ALIAS_FIELDS, saved, (alias, report) => {
    report('connection', checkChosen(alias.connection));
    report('alias', checkMqName(alias.alias) ?? checkOwnName(alias.alias));
    for (const field of ['rqmname', 'xmitq', 'cluster'] as const)
      if (alias[field]) report(field, checkMqName(alias[field]));
    if (alias.xmitq && !alias.rqmname)
      report('xmitq', warning('has no effect without a remote queue manager. Give one, or clear this.'));
    report('descr', checkPrintable(alias.descr, ALIAS_ATTRIBUTES.descr));
  });
}
