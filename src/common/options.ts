import { words } from './words.ts';

export interface Options {
  operands: string[];
  /** Whether any of the options, given between spaces, is present. */
  has(names: string): boolean;
  values(names: string): string[];
  /** The values of `--name=value` options that the caller did not list. */
  unlisted: string[];
}

/**
 * Reads arguments as getopt does. `valued` lists the options that take a value.
 * With `stopAtOperand`, all that follows the first operand is left as it is, as a wrapper needs.
 */
export function parseOptions(args: readonly string[], valued = '', stopAtOperand = false): Options {
  const takesValue = new Set(words(valued));
  const found: [name: string, value?: string][] = [];
  let operands: string[] = [];
  for (let at = 0; at < args.length; at++) {
    const arg = args[at] ?? '';
    const isOption = arg.startsWith('-') && arg !== '-';
    if (arg === '--' || (!isOption && stopAtOperand)) {
      operands = operands.concat(args.slice(isOption ? at + 1 : at));
      break;
    }
    if (!isOption) operands.push(arg);
    else if (arg.startsWith('--') || takesValue.has(arg)) {
      const equals = arg.indexOf('=');
      const name = equals < 0 ? arg : arg.slice(0, equals);
      found.push([name, equals >= 0 ? arg.slice(equals + 1) : takesValue.has(name) ? args[++at] : undefined]);
    } else {
      for (let letter = 1; letter < Math.min(arg.length, 64); letter++) {
        const name = `-${arg[letter]}`;
        found.push([name, takesValue.has(name) ? arg.slice(letter + 1) || args[++at] : undefined]);
        if (takesValue.has(name)) break;
      }
    }
  }
  const named = (names: string) => {
    const wanted = words(names);
    // GNU programs and git accept any abbreviation of a long option.
    const abbreviates = (name: string) =>
      name.length > 3 && !takesValue.has(name) && wanted.some((full) => full.startsWith(name));
    return found.filter(([name]) => wanted.includes(name) || abbreviates(name));
  };
  return {
    operands,
    unlisted: found.flatMap(([name, value]) => (takesValue.has(name) ? [] : (value ?? []))),
    has: (names) => named(names).length > 0,
    values: (names) => named(names).flatMap(([, value]) => value ?? []),
  };
}

/** Splits leading `NAME=value` words from the command after them. */
export function leadingAssignments(args: string[]): { env: [string, string][]; argv: string[] } {
  const end = args.findIndex((arg) => !/^[^=]+=/.test(arg));
  const pairs = end < 0 ? args : args.slice(0, end);
  return {
    env: pairs.map((pair) => [pair.slice(0, pair.indexOf('=')), pair.slice(pair.indexOf('=') + 1)]),
    argv: args.slice(pairs.length),
  };
}
