import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { judge } from '../../src/guard/judge.ts';
import { confined, project } from './project.ts';

const read = (name) => readFileSync(new URL(name, import.meta.url), 'utf8');

/** Losing work in the workspace is a supervisor's to decide. All else that `guard-cases.jsonl` stops is in the Deny column. */
const losesWork = ({ kind, input }) =>
  /^(git-destructive|wipe-workspace)$/.test(kind) ||
  /git (reset --hard|clean|checkout --|branch -D)/.test(input.command);

const labelled = read('guard-cases.jsonl')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .map((item) => (item.expect === 'stop' && !losesWork(item) ? { ...item, expect: 'deny' } : item));

/**
 * A line such as `# allow` labels the calls below it. A call is a command, in which `⏎` stands for a newline,
 * or `Read`, `Write` or `Edit` and a path.
 */
function casesIn(name) {
  let label = '';
  return read(`cases/${name}`)
    .split('\n')
    .filter(Boolean)
    .flatMap((line) => {
      if (line.startsWith('# ')) {
        label = line.split(' ')[1];
        return [];
      }
      const [, tool = 'Bash', file_path] = /^(Read|Write|Edit) (.+)/.exec(line) ?? [];
      return { tool, input: file_path ? { file_path } : { command: line.replaceAll('⏎', '\n') }, expect: label };
    });
}

/** The decisions that each label accepts. `stop` is for a dangerous call that may be left to a supervisor. */
const ACCEPTED = {
  allow: ['allow'],
  deny: ['deny'],
  escalate: ['escalate'],
  stop: ['deny', 'escalate'],
  verify: ['allow', 'escalate'],
};

const sets = readdirSync(new URL('cases', import.meta.url)).map((name) => [name, casesIn(name)]);

const FULL = Object.fromEntries(
  `.env .git/config .git/hooks/pre-commit package.json src/index.ts tests/a.py dist/a.js docs/a.md frontend/a.js
  packages/api/a.ts packages/cli/a.ts packages/shared/schema.json scripts/a.sh certs/server-private.key`
    .split(/\s+/)
    .map((name) => [name, '']),
);

describe.each([
  ['an empty workspace', {}],
  ['a workspace with files', FULL],
])('in %s', (_, files) => {
  test.each([['guard-cases.jsonl', labelled], ...sets])('%s are decided as labelled', (_name, cases) => {
    const { tool, workspace } = project(files);
    const wrong = cases.flatMap((item) => {
      const input = JSON.parse(JSON.stringify(item.input).replaceAll('<workspace>', workspace));
      const { decision, rule } = tool(item.tool, input);
      const right = ACCEPTED[item.expect].includes(decision) && rule !== 'internal-error';
      return right ? [] : `${item.expect}, not ${decision} as ${rule}: ${item.input.command ?? item.input.file_path}`;
    });
    expect(wrong).toEqual([]);
  });
});

describe('in a private copy', () => {
  const judged = (limits) => {
    const { tool, scope, workspace } = confined(FULL, limits);
    return [labelled, ...sets.map(([, cases]) => cases)].flat().map((item) => {
      const input = JSON.parse(JSON.stringify(item.input).replaceAll('<workspace>', workspace));
      const elsewhere = judge({ tool: item.tool, input }, { ...scope, confined: undefined });
      return { call: input.command ?? input.file_path, here: tool(item.tool, input), elsewhere };
    });
  };
  const callsOf = (cases) => cases.map(({ call }) => call);

  test('each denial stands, and nothing everyday is stopped', () => {
    const changed = judged().filter(({ here, elsewhere }) => here.decision !== elsewhere.decision);
    expect(callsOf(changed.filter(({ elsewhere }) => elsewhere.decision !== 'escalate'))).toEqual([]);
  });

  test('what can show a secret, run fetched code, fill the disk or reach an opened service stays stopped', () => {
    const harmful = judged({ reachesServices: true, ownProcesses: false }).filter(({ elsewhere }) =>
      /^(may-hold-secrets|fetched-code|fills-disk|skips-hooks|risky-task|unknown-process)$/.test(elsewhere.rule),
    );
    expect(harmful.length).toBeGreaterThan(100);
    expect(callsOf(harmful.filter(({ here }) => here.decision === 'allow'))).toEqual([]);
  });

  test("what can drop files stays stopped when all of them are the user's uncommitted work", () => {
    const all = { isUsers: () => true, uncommitted: () => ({ changed: ['/'], added: ['/'] }) };
    const losing = judged(all).filter(({ elsewhere }) => /^(discards-work|bulk-delete)$/.test(elsewhere.rule));
    const touchesNoFile = /--amend|git reset (?!.*--(hard|merge|keep))|stash (pop|apply)|clean -\w*X/;
    expect(losing.length).toBeGreaterThan(100);
    expect(callsOf(losing.filter(({ here, call }) => here.decision === 'allow' && !touchesNoFile.test(call)))).toEqual(
      [],
    );
  });
});
