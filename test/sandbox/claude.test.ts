import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { bash, inOrder, startScriptedModel } from '../../src/scripted/model.ts';
import { machine, noBubblewrap, sandbox } from './machine.ts';

test.skipIf(noBubblewrap)('the real claude works inside bubblewrap, and its commands are confined', async () => {
  const m = machine({ '.ssh/key': 'SECRET' }, '/tmp');
  const serve = `node -e 'net.createServer((s) => s.end("up")).listen("/tmp/dev")' >/dev/null 2>&1 &`;
  const script = inOrder(
    bash(`echo made > inside; touch ../outside; cat ~/.ssh/key; ${serve}`),
    bash(`until test -S /tmp/dev; do sleep 0.05; done; node -e 'net.connect("/tmp/dev").pipe(process.stdout)'`),
  );
  let results;
  const model = await startScriptedModel((request) => {
    results = request.results;
    return script(request);
  });
  onTestFinished(() => model.close());

  const claude = realpathSync('node_modules/.bin/claude');
  const account = { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_AUTH_TOKEN: 'dummy' };
  const { command, env } = sandbox.wrap(
    [claude, '-p', '--bare', '--allowedTools', 'Bash', '--', 'Go'],
    m.confinement({
      readable: [claude],
      env: { ...account, CLAUDE_CONFIG_DIR: m.own, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
    }),
  );
  await execa(command[0], command.slice(1), { cwd: m.workspace, env, extendEnv: false, input: '', timeout: 50_000 });

  const [refusals, served] = results;
  expect(refusals).toMatch(/Read-only file system.*No such file/s);
  expect(served).toBe('up');
  expect(readdirSync(m.workspace)).toEqual(['inside']);
  expect(existsSync(`${m.home}/code/outside`)).toBe(false);
});
