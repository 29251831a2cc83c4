import { isError, warning } from '../rules/problem';
import { checkRuleSet, type Member, type SetFinding } from '../rules/rule-set';
import { problemAt } from '../settings/fields';
import { isInService } from '../settings/mapping-rule';
import type { Clusters } from './clusters';
import { hopsOf, type Membership } from './hops';
import type { Plan, PlannedRule } from './plan';

const UNPROVEN =
  'That holds only if the queue managers on that path share a cluster, which the flow does not say.';

/** Names, the limit on rules, loops and chains. `incumbents` keep their name and place against newcomers. */
export function checkTogether(plan: Plan, clusters: Clusters, incumbents: ReadonlySet<string>): void {
  const seniority = ({ node }: PlannedRule): number => (incumbents.has(node.id) ? 0 : 1);
  // A node that is disabled in the editor is as good as absent: a disabled copy of a tab breaks nothing.
  const rules = [...plan.rules.values()]
    .filter(({ node }) => !node.disabled)
    .sort((one, other) => seniority(one) - seniority(other));
  const runs = ({ settings, problems }: PlannedRule): boolean =>
    isInService(settings) && !problems.some(isError);
  const findingsWith = (membership: Membership): SetFinding<Member & { rule: PlannedRule }>[] =>
    checkRuleSet(
      rules.map((rule) => ({
        rule,
        name: rule.settings.name,
        allowChain: rule.settings.allowChain,
        hops: runs(rule) ? hopsOf(plan, rule, membership) : [],
      })),
    );

  for (const { member, field, finding } of findingsWith((site) => clusters.of(site)))
    member.rule.problems.push(problemAt(field.toLowerCase(), finding));

  // A queue manager can be in a cluster without the flow showing it.
  if (clusters.all.length === 0) return;
  for (const { member, field, finding } of findingsWith(() => clusters.all)) {
    if (field === 'Destination')
      member.rule.problems.push(problemAt('destination', warning(`${finding.message} ${UNPROVEN}`)));
  }
}
