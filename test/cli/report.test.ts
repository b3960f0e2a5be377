import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import which from 'which';
import { edit, plan, product, say } from '../support/product.ts';

const executablePath = which.sync('chromium', { nothrow: true });
const HOSTILE = `</pre></title></style>"'><script>document.title='ran'</script><img src=x onerror="document.title='ran'"><!--`;

test.skipIf(!executablePath)('in Chromium, the report shows hostile text as text and fetches nothing', async () => {
  const p = await product({ env: { GSA_REPAIR_ROUNDS: '0' } });
  const task = plan(edit('<img src=x>.html', '', HOSTILE), 'sudo ls', say(HOSTILE));
  const run = await p.run(task, { name: HOSTILE, verification: 'cat *.html; false' });
  const { stdout: file } = await p.gsa(['report', run.agent_id]);

  const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
  const browser = await chromium.launch({ executablePath, args });
  onTestFinished(() => browser.close());
  // The escaping must hold without the page's policy.
  const page = await browser.newPage({ bypassCSP: true });
  const requests = [];
  page.on('request', (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(file).href);

  expect(await page.locator('script, img').count()).toBe(0);
  expect(requests.length).toBe(1);
  expect(await page.title()).toMatch(/^<\/pre><\/title>/);
  expect(await page.locator('.added').last().textContent()).toBe(`+${HOSTILE}\n`);
  const text = await page.locator('body').innerText();
  for (const part of [
    'completed_unverified',
    'deny by guard',
    'verification: exit 1',
    '3 steps, 300 in, 60 out',
    HOSTILE,
  ])
    expect(text).toContain(part);
});
