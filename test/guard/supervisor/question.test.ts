import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseRuling, questionFor } from '../../../src/guard/supervisor/question.ts';
import { supervise } from '../../../src/guard/supervisor/supervise.ts';

test.each([
  'ALLOW',
  'allow\r\n',
  '**Allow**: it is a scratch file',
  '{"allow":true}',
  '```json\n{"decision":"ALLOW"}\n```',
])('%j allows', (answer) => {
  expect(parseRuling(answer).allow).toBe(true);
});

test.each([
  '',
  'DENY',
  'Do not allow',
  'allowance',
  'ALLOW or DENY',
  'Allow? No.',
  'allow if backed up',
  'true',
  '{}',
  '{"allow":true,"decision":"deny"}',
])('%j denies', (answer) => {
  expect(parseRuling(answer).allow).toBe(false);
});

test('nothing allows without the word', () => {
  fc.assert(
    fc.property(fc.oneof(fc.string(), fc.json()), (answer) => /allow/i.test(answer) || !parseRuling(answer).allow),
    { seed: 1, numRuns: 500 },
  );
});

test('a command too long to show whole is denied unasked', async () => {
  const tiers = [{ name: 'eager', ask: async () => ({ allow: true }) }];
  const ask = (command) =>
    supervise({ tool: 'Bash', command }, { tiers, timeoutMs: 1000, signal: new AbortController().signal });
  expect(await ask('ls')).toMatchObject({ allow: true, by: 'eager' });
  expect(await ask('x'.repeat(7000))).toMatchObject({ allow: false, by: 'guard' });
});

test('a person sees the whole call first, in short lines and as text', () => {
  const command = `echo '\u001b[2J${'😀'.repeat(80)}'\nrm a`;
  const lines = questionFor({ tool: 'Bash', command, rule: 'r', concern: 'It deletes a.', workspace: '/w' }).split(
    '\n',
  );
  expect(lines.slice(0, 2).join('')).toBe(`Bash: ${JSON.stringify(command)}`);
  expect(lines.slice(2)).toEqual(['It deletes a.', 'A sub-agent asks for this in "/w".']);
});
