import { error, isError, quote } from '../rules/problem';
import { meet } from '../rules/transitive';
import { problemAt } from '../settings/fields';
import { intakesOf, type Intake } from './intakes';
import type { Plan } from './plan';
import { describeNode } from './wiring';

const groupOf = ({ input }: Intake): string | undefined =>
  input.kind === 'topic' ? input.shareGroup : undefined;
const keyOf = ({ input }: Intake): string =>
  input.kind === 'topic' ? JSON.stringify([input.shareGroup, input.filter, input.selector]) : '';

/** Two members of one group within a flow would each get only part of what their wires promise them. */
export function checkShareGroups(plan: Plan): void {
  const members = [...plan.readers.values()].flatMap((reader) => intakesOf(plan, reader)).filter(groupOf);
  members.forEach((member, index) => {
    const { reader, rule } = member;
    const owner = rule ?? reader;
    const twin = members
      .slice(0, index)
      .find((other) => keyOf(other) === keyOf(member) && meet(other.reader.addresses, reader.addresses));
    if (!twin || owner.problems.some(isError)) return;
    const cause = `${quote(groupOf(member))} would split this source with ${describeNode((twin.rule ?? twin.reader).node)}`;
    owner.problems.push(problemAt('shareGroup', error(`${cause}. Give each a group of its own.`)));
  });
}
