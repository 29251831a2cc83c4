import {
  error,
  isError,
  warning,
  prefixed,
  quote,
  type FieldProblem,
  type Finding,
} from '../../common/diagnostics';
import { capitalised } from '../../common/words';
import { checkVersion, migrate } from './migration';

const ABBREVIATIONS: Readonly<Record<string, string>> = {
  ccdt: 'CCDT',
  ccsid: 'CCSID',
  nel: 'NEL',
  url: 'URL',
  mq: 'MQ',
  mqtt: 'MQTT',
  qos: 'QoS',
  rfh2: 'RFH2',
  tls: 'TLS',
  xa: 'XA',
};

/** One saved property: its default, and how to read it from a flow file. */
export interface Field<T> {
  default: T;
  /** Undefined when the saved value is not of this field's kind. */
  parse(saved: unknown): T | undefined;
  /** Completes "Use …". */
  expected: string;
  /** Its name in messages, if the property's own name would not do. */
  label?: string;
  /** The limits of a number. */
  range?: { least: number; most: number };
}

export type Fields = Record<string, Field<unknown>>;
export type ValuesOf<F extends Fields> = { [K in keyof F]: F[K]['default'] };
export type Saved = Readonly<Record<string, unknown>>;

export interface Reading<T> {
  /** Complete even when there are problems: a value that cannot be read takes its default. */
  settings: T;
  problems: FieldProblem[];
}

export function text(fallback = ''): Field<string> {
  return {
    default: fallback,
    expected: 'text',
    parse: (saved) => (typeof saved === 'string' || typeof saved === 'number' ? String(saved) : undefined),
  };
}

export function integer(fallback: number, least: number, most: number): Field<number> {
  return {
    default: fallback,
    expected: `a whole number from ${least} to ${most}`,
    range: { least, most },
    parse(saved) {
      if (saved === '') return fallback;
      const number = typeof saved === 'string' && /^\s*\d+\s*$/.test(saved) ? Number(saved) : saved;
      return typeof number === 'number' && Number.isInteger(number) && number >= least && number <= most
        ? number
        : undefined;
    },
  };
}

/** A time that may have a fraction, with a point or a comma. "1,000" is ambiguous, so it is refused. */
export function seconds(fallback: number, least: number, most: number): Field<number> {
  return {
    default: fallback,
    expected: `a number of seconds from ${least} to ${most}`,
    range: { least, most },
    parse(saved) {
      if (saved === '') return fallback;
      const isDecimal = typeof saved === 'string' && /^\s*(\d*\.?\d+|\d+,\d\d?)\s*$/.test(saved);
      const number = isDecimal ? Number(saved.replace(',', '.')) : saved;
      return typeof number === 'number' && number >= least && number <= most ? number : undefined;
    },
  };
}

export function flag(fallback: boolean): Field<boolean> {
  const spellings = new Map<unknown, boolean>([
    [true, true],
    ['true', true],
    [false, false],
    ['false', false],
    ['', fallback],
  ]);
  return { default: fallback, expected: 'true or false', parse: (saved) => spellings.get(saved) };
}

/** The first choice is the default. */
export function choice<const T extends string>(...choices: [T, ...T[]]): Field<T> {
  return {
    default: choices[0],
    expected: choices.map(quote).join(' or '),
    parse: (saved) => (saved === '' ? choices[0] : choices.find((option) => option === String(saved))),
  };
}

/** True for `${NAME}` or `$(NAME)`, which Node-RED replaces at start, and leaves as it is when NAME is not set. */
export function isVariable(saved: unknown): saved is string {
  return typeof saved === 'string' && /^\$(\{[^}]+\}|\(\S+\))$/.test(saved);
}

/** Records what a check found, as a sentence that starts with the field's name. A field keeps its first problem. */
export type Report = (field: string, finding: Finding | undefined) => void;

export function problemAt(field: string, finding: Finding, label = labelOf(field)): FieldProblem {
  return { ...prefixed(label, finding), field };
}

/** Every node's settings are read here, so each is migrated first. */
export function readFields<F extends Fields>(
  fields: F,
  given: Saved,
  check: (settings: ValuesOf<F>, report: Report) => void = () => undefined,
): Reading<ValuesOf<F>> {
  const saved = migrate(given);
  const problems: FieldProblem[] = [];
  const report: Report = (field, finding) => {
    if (!finding || problems.some((problem) => problem.field === field)) return;
    problems.push(problemAt(field, finding, fields[field]?.label));
  };
  const values = Object.entries(fields).map(([name, field]) => {
    const value = saved[name];
    const parsed = value === undefined || value === null ? field.default : field.parse(value);
    if (isVariable(value)) {
      const cure = 'Define that environment variable.';
      report(name, error('VARIABLE_NOT_SET', `is ${value}, which is not set`, cure));
    } else if (parsed === undefined)
      report(name, error('VALUE_INVALID', `is ${quote(value)}`, `Use ${field.expected}.`));
    return [name, parsed ?? field.default];
  });
  const settings = Object.fromEntries(values) as ValuesOf<F>;
  const wrongVersion = checkVersion(saved);
  // Other problems would only come from misreading it.
  if (wrongVersion) return { settings, problems: [problemAt('version', wrongVersion)] };
  check(settings, report);
  for (const [name, { label }] of Object.entries(fields))
    notePartialVariable(problems, name, saved[name], label);
  return { settings, problems };
}

/** Warns of a `${NAME}` inside a value. If the value has an error, that is its likely cause, and is added to it. */
function notePartialVariable(problems: FieldProblem[], field: string, saved: unknown, label?: string): void {
  const [variable] =
    (typeof saved === 'string' && !isVariable(saved) && /\$\{[A-Za-z_]\w*\}/.exec(saved)) || [];
  if (!variable) return;
  const cure = 'Node-RED replaces a variable only if it is the whole value, so put all of the text in one.';
  const known = problems.find((problem) => problem.field === field && isError(problem));
  if (known) Object.assign(known, error(known.code, known.reason, `${known.cure} ${cure}`));
  else
    problems.push(
      problemAt(field, warning('VARIABLE_IN_TEXT', `holds ${variable}, which stays as it is`, cure), label),
    );
}

/** A field's name at the start of a sentence: `maxMessages` becomes "Max messages". */
function labelOf(field: string): string {
  const words = field.split(/(?=[A-Z])/).map((word) => word.toLowerCase());
  return capitalised(words.map((word) => ABBREVIATIONS[word] ?? word).join(' '));
}

/** For a field that names a broker or a connection. */
export function checkChosen(id: string): Finding | undefined {
  return id ? undefined : error('VALUE_MISSING', 'is not chosen', 'Pick one, or add one.');
}
