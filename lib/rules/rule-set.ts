import { error, quote, type Finding } from './problem';
import { MAX_RULES } from './rule';
import { describeEnd } from './rule-types';
import { findTransitive, type Hop, type Transitive } from './transitive';

/** A rule, as far as the checks across rules need to know it. */
export interface Member {
  name: string;
  allowChain: boolean;
  /** Empty for a rule that will not run. */
  hops: Omit<Hop<never>, 'rule'>[];
}

export interface SetFinding<M> {
  member: M;
  field: 'Name' | 'Destination';
  finding: Finding;
}

function describePath({ hops }: Transitive<Member>): string {
  return hops
    .map(({ rule, mapping: { type, source, destination } }) => {
      const ends = `${describeEnd(type.from)} ${quote(source)} to ${describeEnd(type.to)} ${quote(destination)}`;
      return `${quote(rule.name)} (${ends})`;
    })
    .join(' → ');
}

export const CHAIN_CURE =
  'Change a source or destination on that path, or set "allow chain" (AllowChain) on each of its rules.';

function judge(member: Member, transitive: Transitive<Member>): Finding | undefined {
  const path = describePath(transitive);
  if (transitive.kind === 'loop') {
    const first = quote(transitive.hops[0]?.rule.name);
    return error(
      `makes a loop of transitive rules: ${path} → ${first} again. Change a source or destination on that path.`,
    );
  }
  if (member.allowChain) return undefined;
  return error(`makes a chain of transitive rules, back to where messages came from: ${path}. ${CHAIN_CURE}`);
}

/** Unique names, the limit on rules, loops and chains. Of rules that compete for a name or a place, the earlier wins. */
export function checkRuleSet<M extends Member>(members: readonly M[]): SetFinding<M>[] {
  const findings: SetFinding<M>[] = [];
  const names = new Set<string>();
  const admitted = members.filter((member, index) => {
    let finding: Finding | undefined;
    if (member.name !== '' && names.has(member.name)) {
      finding = error(`${quote(member.name)} is already used by another rule. Give each rule a unique name.`);
    } else if (index >= MAX_RULES) {
      const fault = `${quote(member.name)} is rule ${index + 1}, over the limit of ${MAX_RULES}`;
      finding = error(`${fault}. Delete a rule; those that are not enabled count too.`);
    }
    names.add(member.name);
    if (finding) findings.push({ member, field: 'Name', finding });
    return !finding;
  });

  const hops = admitted.flatMap((member) => member.hops.map((hop) => ({ ...hop, rule: member })));
  for (const [member, transitive] of findTransitive(hops)) {
    const finding = judge(member, transitive);
    if (finding) findings.push({ member, field: 'Destination', finding });
  }
  return findings;
}
