import * as z from 'zod';
import { ISOLATIONS } from '../common/choices.ts';
import { hostProblem, parseHost } from '../common/hosts.ts';
import { tryJson } from '../common/text.ts';

const text = () => z.string();
const seconds = () => z.coerce.number('must be a number of seconds').positive().max(2_000_000);
const count = (least: number) => z.coerce.number('must be a whole number').int('must be a whole number').min(least);
const flag = () =>
  z.stringbool({
    truthy: ['1', 'true', 'yes', 'on'],
    falsy: ['0', 'false', 'no', 'off'],
    error: 'must be one of 1, true, yes, on, 0, false, no, off',
  });
const choice = <const Options extends readonly string[]>(options: Options) =>
  z
    .string()
    .toLowerCase()
    .pipe(z.enum(options, `must be one of ${options.join(', ')}`));
const list = (separator: RegExp) =>
  z.string().transform((value) =>
    value
      .split(separator)
      .map((item) => item.trim())
      .filter(Boolean),
  );
const key = () => z.string().regex(/^[\x21-\x7e]+$/, 'must be the key alone, with no spaces or accented letters in it');
const url = () => z.url({ protocol: /^https?$/, error: 'must be an http:// or https:// URL' });
const host = () =>
  z.string().transform((value, context) => {
    const problem = hostProblem(value);
    if (problem) context.addIssue(problem);
    return parseHost(value) ?? z.NEVER;
  });
const jsonObject = () =>
  z.string().transform((value, context) => {
    const parsed = z.record(z.string(), z.unknown()).safeParse(tryJson(value));
    if (!parsed.success) context.addIssue('must be a JSON object, such as {"temperature":0.2}');
    return parsed.data ?? z.NEVER;
  });

export const PROVIDERS = ['glm', 'nim'] as const;
export type ProviderName = (typeof PROVIDERS)[number];

export interface Variable {
  schema: z.ZodType;
  about: string;
  /** Written as the user would write it. Without one, the setting is optional. */
  default?: string;
  /** Other variables that set it, tried in order. */
  aliases?: readonly string[];
  secret?: boolean;
}

/** Every setting, by its environment variable. `docs/settings.md` is generated from this table. */
export const VARIABLES = {
  GLM_API_KEY: {
    schema: key(),
    secret: true,
    aliases: ['ZAI_API_KEY', 'ANTHROPIC_AUTH_TOKEN'],
    about:
      'The key for provider `glm`. `ANTHROPIC_AUTH_TOKEN` is passed over when it starts with `sk-ant-` or `ANTHROPIC_BASE_URL` names another service.',
  },
  GSA_BASE_URL: {
    schema: url(),
    default: 'https://api.z.ai/api/anthropic',
    aliases: ['GLM_BASE_URL'],
    about: 'Any Anthropic-compatible endpoint.',
  },
  GSA_MODEL: { schema: text(), default: 'glm-5.3[1m]', about: 'The main model for `glm`.' },
  GSA_FLASH_MODEL: { schema: text(), default: 'glm-5.3-flash[1m]', about: 'The model in the Haiku slot for `glm`.' },
  NVIDIA_API_KEY: { schema: key(), secret: true, about: 'The key for provider `nim`.' },
  GSA_NIM_BASE_URL: {
    schema: url(),
    default: 'https://integrate.api.nvidia.com/v1',
    about: 'Any OpenAI-compatible endpoint. One of your own needs no key.',
  },
  GSA_NIM_MODEL: {
    schema: list(/,/).pipe(z.array(z.string()).min(1, 'must name a model')),
    default:
      'z-ai/glm-5.3-flash,nvidia/nemotron-3.5-super-vl-120b-a12b,minimaxai/minimax-m3.1-flash,stepfun-ai/step-5-preview',
    about: 'Models for `nim`, separated by commas. One that is retired or busy gives way to the next.',
  },
  GSA_NIM_OPTIONS: {
    schema: jsonObject(),
    about: 'JSON merged into each `nim` request: temperature, top_p, max_tokens, reasoning.',
  },
  GSA_PROVIDER: {
    schema: choice(PROVIDERS),
    about: 'The default provider. Unset, it is `glm`, or `nim` when only that is set up.',
  },
  GSA_FALLBACK: {
    schema: choice(['none', ...PROVIDERS]),
    default: 'none',
    about: 'The provider that takes a run over when its quota is spent.',
  },
  GSA_MODELS: { schema: list(/,/), about: 'The models that a caller may choose, separated by commas. Unset, any.' },
  GSA_EFFORT: {
    schema: choice(['low', 'medium', 'high', 'max']),
    about: "How hard the model reasons: `low`, `medium`, `high` or `max`. Unset, the model's own default.",
  },
  GSA_CONTEXT_TOKENS: { schema: count(4096), about: "The window that a conversation must fit. Unset, the model's." },
  GSA_MAX_OUTPUT_TOKENS: { schema: count(1), about: "The limit on one reply, reasoning included. Unset, the model's." },
  GSA_MAX_CONCURRENT: {
    schema: count(1),
    about:
      'Model requests in flight for each provider, from all processes on the session root. Unset, 1 for `glm` and 4 for `nim`.',
  },
  GSA_MAX_RETRIES: {
    schema: count(0),
    default: '20',
    about: 'Retries of one model request. Twenty ride out about six minutes.',
  },
  GSA_STALL_TIMEOUT: {
    schema: seconds(),
    default: '600',
    about: 'Silence after which a model request is retried. Pings count as silence.',
  },
  GSA_WORKSPACE: {
    schema: text(),
    aliases: ['CLAUDE_PROJECT_DIR'],
    about:
      "Where children work. Unset, the folder that the host is in at each call, else the server's. The home folder and the root are refused.",
  },
  GSA_SESSION_ROOT: {
    schema: text(),
    default: '~/.gsa-sessions',
    about: 'Holds records, transcripts, changes and private copies. Only its owner can read it.',
  },
  GSA_CLAUDE_BIN: { schema: text(), default: 'claude', about: 'The Claude Code program: a path, or a name on `PATH`.' },
  GSA_ISOLATION: { schema: choice(ISOLATIONS), default: 'auto', about: 'The default for `isolation`.' },
  GSA_MAX_AGENTS: { schema: count(1), default: '4', about: 'Runs at once in one process. More wait in a queue.' },
  GSA_MAX_STEPS: { schema: count(1), default: '100', about: 'Model calls in one run, repairs included.' },
  GSA_RUN_TIMEOUT: {
    schema: seconds(),
    default: '1800',
    about: 'Time for one run, from when it leaves the queue, without waits for the provider or for a permission.',
  },
  GSA_TOKEN_BUDGET: { schema: count(1), about: 'Tokens for one run: input, output and cached. Unset, no ceiling.' },
  GSA_VERIFY_TIMEOUT: { schema: seconds(), default: '300', about: 'Time for the verification command.' },
  GSA_BASELINE: {
    schema: flag(),
    default: 'on',
    about: 'Also runs the verification on the starting files. Off, for checks too costly to run twice.',
  },
  GSA_REPAIR_ROUNDS: { schema: count(0), default: '2', about: 'Times that a child may repair a failed verification.' },
  GSA_IDLE_TIMEOUT: {
    schema: seconds(),
    default: '900',
    about: 'How long an idle `claude` process is kept for the next task or follow-up.',
  },
  GSA_MAX_WAIT: {
    schema: seconds(),
    about:
      'The longest that an MCP call waits, unless it is a task. Unset, [what the host is known to allow](tools.md#waiting).',
  },
  GSA_SUMMARY_TOKENS: { schema: count(1), default: '2000', about: 'Longer answers are condensed.' },
  GSA_SUPERVISOR: {
    schema: choice(['auto', 'parent', 'agent', 'sampling', 'elicitation', 'deny', 'off']),
    default: 'auto',
    about:
      'Who decides the calls that the guard escalates: `auto`, `parent`, `agent`, `sampling`, `elicitation` or `deny`. `off` turns the guard off.',
  },
  GSA_SUPERVISOR_CMD: { schema: text(), about: 'The shell command that reviews calls for the `agent` supervisor.' },
  GSA_SUPERVISOR_TIMEOUT: {
    schema: seconds(),
    default: '300',
    about: 'How long an escalated call waits before it is denied. Unless you set it, a detached run waits 7 days.',
  },
  GSA_SANDBOX: {
    schema: choice(['auto', 'require', 'off']),
    default: 'require',
    about: '`require` refuses to run without the sandbox, `auto` uses it where it works, and `off` never uses it.',
  },
  GSA_ALLOW_WRITE: { schema: flag(), default: 'on', about: 'Off, every workspace is read-only, whatever the profile.' },
  GSA_ALLOW_SHELL: { schema: flag(), default: 'on', about: 'Off, children have no shell. Verification still runs.' },
  GSA_WRITABLE: {
    schema: list(/[,:]/),
    about: 'Further folders that children may write, separated by commas or as in `PATH`.',
  },
  GSA_READABLE: {
    schema: list(/[,:]/),
    about: 'Further folders that children may read, separated by commas or as in `PATH`.',
  },
  GSA_NETWORK: {
    schema: list(/[,\s]/).pipe(z.array(host())),
    about:
      'Further hosts or `host:port` that children may reach, separated by commas. A loopback one is reached at its usual address. `open` lifts the limit.',
  },
  GSA_ALLOW: {
    schema: list(/,/),
    about: 'Command prefixes that are never escalated, separated by commas. It lifts no denial.',
  },
  GSA_PASS_ENV: {
    schema: list(/[,:\s]/),
    about: 'Secret-looking variables that children may have, separated by commas. Never a provider key.',
  },
  GSA_DEBUG: { schema: flag(), default: 'off', about: 'Logs steps and passed-over errors on stderr, without secrets.' },
} as const satisfies Record<string, Variable>;

export type VariableName = keyof typeof VARIABLES;

export type Values = {
  [Name in VariableName]:
    | z.output<(typeof VARIABLES)[Name]['schema']>
    | ((typeof VARIABLES)[Name] extends { default: string } ? never : undefined);
};
