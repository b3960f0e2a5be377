import { unquote } from '../common/paths.ts';
import type { Environment } from '../common/programs.ts';
import { head } from '../common/text.ts';
import { VARIABLES, type Values, type Variable, type VariableName } from './schema.ts';

/** One setting as it took effect. */
export interface Reading {
  name: VariableName;
  /** The text that was parsed. Absent when the setting is unset and has no default. */
  text?: string;
  /** The variable that supplied it, or `default`. */
  source: string;
}

const GLM_HOST = /(^|\.)(z\.ai|bigmodel\.cn)$/;

function given(env: Environment, name: string): string | undefined {
  const raw = env[name] ?? '';
  // Quotes are part of a shell command.
  const value = name === 'GSA_SUPERVISOR_CMD' ? raw.trim() : unquote(raw);
  // A host leaves `${name}` as it is when it has nothing to put there.
  return value === '' || /^\$\{[\w.:]+\}$/.test(value) ? undefined : value;
}

function urlOf(text: string | undefined): URL | undefined {
  return text && URL.canParse(text) ? new URL(text) : undefined;
}

/**
 * The environment without an `ANTHROPIC_AUTH_TOKEN` that is plainly someone else's.
 * A token that is used goes to the GLM host that it was issued for, which matters for mainland accounts.
 */
function withOwnToken(env: Environment): Environment {
  const token = given(env, 'ANTHROPIC_AUTH_TOKEN');
  if (!token || given(env, 'GLM_API_KEY') || given(env, 'ZAI_API_KEY')) return env;
  const theirs = given(env, 'ANTHROPIC_BASE_URL');
  const ours = given(env, 'GSA_BASE_URL') ?? given(env, 'GLM_BASE_URL');
  const service = urlOf(theirs);
  const sameService = !theirs || (service && (GLM_HOST.test(service.hostname) || service.host === urlOf(ours)?.host));
  if (token.startsWith('sk-ant-') || !sameService) return { ...env, ANTHROPIC_AUTH_TOKEN: undefined };
  return ours ? env : { ...env, GSA_BASE_URL: theirs };
}

/** Parses every variable. One that is invalid is reported in `problems`, and its default stands in for it. */
export function readVariables(environment: Environment): { values: Values; readings: Reading[]; problems: string[] } {
  const env = withOwnToken(environment);
  const values: Record<string, unknown> = {};
  const readings: Reading[] = [];
  const problems: string[] = [];

  for (const [name, variable] of Object.entries(VARIABLES) as [VariableName, Variable][]) {
    const source = [name, ...(variable.aliases ?? [])].find((candidate) => given(env, candidate));
    const text = source ? given(env, source) : variable.default;
    readings.push({ name, text, source: source ?? 'default' });
    if (text === undefined) continue;

    const parsed = variable.schema.safeParse(text);
    if (parsed.success) {
      values[name] = parsed.data;
      continue;
    }
    const shown = variable.secret ? '' : `=${JSON.stringify(head(text, 80))}`;
    problems.push(`${source}${shown} is not valid: ${parsed.error.issues[0]?.message}. Correct it or unset it.`);
    if (variable.default) values[name] = variable.schema.parse(variable.default);
  }
  return { values: values as Values, readings, problems };
}
