import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { judge } from '../src/guard/judge.ts';
import { startRelay } from '../src/relay/relay.ts';
import { Secrets } from '../src/secrets/redactor.ts';
import { loadSettings } from '../src/settings/settings.ts';
import { isRunning, ownIdentity } from '../src/store/owner.ts';
import { constructedEnv } from '../test/support/client.ts';
import { writeFiles } from '../test/support/folders.ts';
import { startOpenAiModel } from '../test/support/openai-model.ts';
import { atMost, interleave, type Lab, type Row, sourceFiles } from './lab.ts';

/** What the relay, with redaction, and the guard add to one step. The model's own time is measured and taken off. */
export async function step(lab: Lab): Promise<Row[]> {
  const [home, workspace] = [lab.folder('home'), lab.repository('project', 200)];
  writeFiles(workspace, {
    '.env': Array.from({ length: 20 }, (_, n) => `SECRET_${n}=${crypto.randomUUID()}`).join('\n'),
  });
  const url = await lab.model();
  const nim = await startOpenAiModel(() => 'Done.');
  const settings = loadSettings({ ...constructedEnv(home, url), GSA_NIM_BASE_URL: nim.url }, workspace);
  const self = ownIdentity();
  const relay = await startRelay(settings, lab.folder('state'), { self, isRunning: (owner) => isRunning(owner, self) });
  const { redact } = await new Secrets(settings).forWorkspace(workspace);
  for (const provider of ['glm', 'nim'] as const) relay.open(provider, { provider, maxSteps: 1000, redact });

  // About 800 KB, at four characters a token.
  const messages = Object.values(sourceFiles(1520)).map((content, n) => ({
    role: n % 2 ? 'assistant' : 'user',
    content,
  }));
  const body = JSON.stringify({ model: 'glm-5.3', stream: true, max_tokens: 1000, messages });
  const post = (address: string, token = 'none') =>
    new Promise((resolve, reject) => {
      const options = { method: 'POST', headers: { authorization: `Bearer ${token}` } };
      request(address, options, (response) =>
        response.statusCode === 200 ? resolve(text(response)) : reject(new Error('Refused.')),
      ).end(body);
    });
  const scope = {
    workspace,
    home,
    scratch: [],
    sessionRoot: settings.sessionRoot,
    readOnly: false,
    shell: true,
    env: {},
  };
  const call = {
    tool: 'Bash',
    input: { command: 'cd src && grep -rn v1 m0/*.js | head -5 > ../found.txt && npm test' },
  };

  const time = await interleave(
    101,
    {
      glmDirect: () => post(`${url}/v1/messages`),
      glm: () => post(`${relay.url}/v1/messages`, 'glm'),
      nimDirect: () => post(`${nim.url}/chat/completions`),
      nim: () => post(`${relay.url}/v1/messages`, 'nim'),
      guard: () => judge(call, scope),
    },
    () => {},
  );
  await relay.close();
  nim.close();
  const detail = `a request of ${Math.round(body.length / 1000)} KB`;
  const measure = 'Relay and guard, per step, at 200,000 tokens';
  return [
    atMost(`${measure}, on GLM`, time.glm - time.glmDirect + time.guard, 10, ' ms', detail),
    atMost(`${measure}, on NIM`, time.nim - time.nimDirect + time.guard, 15, ' ms', detail),
  ];
}
