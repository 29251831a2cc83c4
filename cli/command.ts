/** An option, such as `--mqsc FILE`. */
export interface Option {
  /** What the value is called in the help. Without it the option is a switch, given as a blank value. */
  value?: string;
  help: string;
  /** It may be given many times, and its values come in `lists`. */
  repeatable?: boolean;
}

export interface Command {
  /** One line for the help, with no full stop. */
  summary: string;
  /** The names of the arguments that must follow the command, such as FILE. A last `FILE...` is one or more. */
  operands: string[];
  options: Record<string, Option>;
  /** Resolves to the exit code. A Fault that it throws is printed with its cure. */
  run(
    options: Partial<Record<string, string>>,
    operands: string[],
    lists: Partial<Record<string, string[]>>,
  ): Promise<number>;
}

/** The command line itself is wrong. The message is a sentence. */
export class UsageError extends Error {
  override readonly name = 'UsageError';
}
