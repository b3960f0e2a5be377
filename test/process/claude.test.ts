import { spawnSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { RECORD_GROUP } from '../../src/process/processes.ts';
import { bash, inOrder, startScriptedModel } from '../../src/scripted/model.ts';
import { scratch } from '../support/scratch.ts';
import { env, KINDS, newOwner } from './support.ts';

const SHELL = `#!/bin/sh
${RECORD_GROUP}
exec bash "$@"
`;
/** Claude Code is the parent of each call's shell. The job holds the lock for as long as it lives. */
const CALL =
  'exec 9>lock; flock -n 9 && echo "locked under $PPID"; sleep 100 >/dev/null 2>&1 & ps -o pgid= -p $! >group';

for (const { kind, contained, unavailable } of KINDS) {
  test.skipIf(unavailable)(`the real claude loses its background job and answers again, in ${kind}`, async () => {
    const script = inOrder(bash(CALL));
    const model = await startScriptedModel((request) => request.results[0] ?? script(request));
    onTestFinished(() => model.close());
    const home = scratch({ 'wrapper-bash': SHELL });
    chmodSync(`${home}/wrapper-bash`, 0o755);
    const { start, cwd, folder } = newOwner();
    const flags = '-p --bare --input-format stream-json --output-format stream-json --verbose --allowedTools Bash';
    const tree = start([realpathSync('node_modules/.bin/claude'), ...flags.split(' ')], {
      contained,
      env: {
        ...env,
        HOME: home,
        CLAUDE_CONFIG_DIR: home,
        CLAUDE_CODE_TMPDIR: home,
        CLAUDE_CODE_SHELL: `${home}/wrapper-bash`,
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_AUTH_TOKEN: 'dummy',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
      },
    });
    const exchange = async (message, replyType) => {
      tree.stdin.write(`${JSON.stringify(message)}\n`);
      for (;;) {
        const event = JSON.parse(await tree.nextLine());
        if (event.type === replyType) return event;
      }
    };
    const ask = async (content) =>
      (await exchange({ type: 'user', message: { role: 'user', content } }, 'result')).result;
    const jobIsAlive = () => spawnSync('flock', ['-n', 'lock', 'true'], { cwd }).status !== 0;

    await exchange(
      { type: 'control_request', request_id: 'i', request: { subtype: 'initialize' } },
      'control_response',
    );
    await tree.markReady();
    const first = await ask('Go');
    expect(first).toMatch(/^locked under \d+$/);
    expect(jobIsAlive()).toBe(true);
    if (!contained) {
      // RECORD_GROUP relies on each call's shell leading its own group.
      const groups = readFileSync(`${folder}/${readdirSync(folder)[0]}/groups`, 'utf8').split('\n');
      expect(groups).toContain(readFileSync(`${cwd}/group`, 'utf8').trim());
    }
    await tree.endCommands();
    expect(jobIsAlive()).toBe(false);
    expect(await ask('Again')).toBe(first);
  });
}
