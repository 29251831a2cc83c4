/** How many names one sentence gives. */
const MAX_NAMES = 8;

interface Group {
  /** Of the first. */
  line: number;
  count: number;
  names: Set<string>;
}

/** What a script says and the sandbox does not do. A dump has hundreds of such commands, so like ones are grouped. */
export class Skipped {
  /** By the start of their sentence. */
  readonly #commands = new Map<string, Group>();
  readonly #attributes = new Map<string, Group>();

  /** `what` is such as "SET AUTHREC", and `name` is that of its object. */
  command(line: number, what: string, name?: string): void {
    add(this.#commands, what, line, name);
  }

  attribute(line: number, type: string, keyword: string): void {
    add(this.#attributes, type, line, keyword);
  }

  /** In the order of their first lines. Every attribute is named. */
  get sentences(): string[] {
    const commands = [...this.#commands].map(([what, { line, count, names }]) => {
      const more = names.size > MAX_NAMES ? ` and ${names.size - MAX_NAMES} more` : '';
      const list = names.size > 0 ? `: ${[...names].slice(0, MAX_NAMES).join(', ')}${more}` : '';
      return { line, text: `${what} (${count > 1 ? `${count} times, from ` : ''}line ${line})${list}` };
    });
    const attributes = [...this.#attributes].map(([type, { line, count, names }]) => ({
      line,
      text: `attributes of ${type} (${count > 1 ? 'from ' : ''}line ${line}): ${[...names].join(', ')}`,
    }));
    return [...commands, ...attributes]
      .sort((one, other) => one.line - other.line)
      .map(({ text }) => `The sandbox skips ${text}.`);
  }
}

function add(groups: Map<string, Group>, key: string, line: number, name: string | undefined): void {
  const group = groups.get(key) ?? { line, count: 0, names: new Set() };
  groups.set(key, group);
  group.count++;
  if (name) group.names.add(name);
}
