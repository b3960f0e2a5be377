import { readdirSync, rmSync, statSync } from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { beforeAll, describe, expect, test } from 'vitest';
import which from 'which';
import { bash, inOrder } from '../../src/scripted/model.ts';
import { formatOneWorld } from '../support/format-1.ts';
import { edit, obedient, plan, product, say } from '../support/product.ts';

const executablePath = which.sync('chromium', { nothrow: true });
const HOSTILE = `</pre></title></style>"'><script>document.title='ran'</script><img src=x onerror="document.title='ran'"><!--`;

describe.skipIf(!executablePath)('the report in Chromium', () => {
  let browser;
  beforeAll(async () => {
    const args = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--disable-quic'];
    browser = await chromium.launch({ executablePath, args });
    return () => browser.close();
  });

  async function open(w, { agent_id }) {
    const { stdout: file, stderr } = await w.gsa(['report', agent_id]);
    expect(stderr).toBe('');
    // The escaping must hold without the page's policy.
    const page = await browser.newPage({ bypassCSP: true, viewport: { width: 360, height: 700 } });
    const requests = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(pathToFileURL(file).href);
    /** What a reader sees of each match, on one line. */
    const seen = async (selector) =>
      (await page.locator(`${selector} >> visible=true`).allInnerTexts()).map((text) =>
        text.replace(/\s+/g, ' ').trim(),
      );
    const width = () => page.evaluate('document.documentElement.scrollWidth');
    return { file, page, requests, seen, width };
  }

  test('shows hostile text as text, and fetches nothing', async () => {
    const p = await product({ env: { GSA_REPAIR_ROUNDS: '0' } });
    const task = plan(edit('<img src=x>.html', '', HOSTILE), { name: HOSTILE, input: { [HOSTILE]: 1 } }, say(HOSTILE));
    const run = await p.run(task, { name: HOSTILE, verification: 'cat *.html; false' });
    const { page, requests, seen, width } = await open(p, run);

    expect(await page.locator('script, img').count()).toBe(0);
    expect(requests.length).toBe(1);
    expect(await page.title()).toMatch(/^<\/pre><\/title>/);
    expect(await seen('.file .subject')).toEqual(['<img src=x>.html']);
    expect(await seen('.file .added')).toEqual([`+${HOSTILE}`]);
    expect(await seen('.answer .prose')).toEqual([HOSTILE]);
    expect(await seen('.state')).toEqual(['Not verified completed_unverified']);
    await page.evaluate("document.querySelectorAll('details').forEach((each) => { each.open = true })");
    expect(await width()).toBe(360);
  });

  test('leads with the verdict, before and after, and the diff, and gives each step one row', async () => {
    const files = {
      'a.txt': 'committed',
      'sum.js': 'exports.sum = (a, b) => a - b;\n',
      'sum.test.js': `const test = require('node:test'), assert = require('node:assert'), { sum } = require('./sum.js');
        test('zero', () => assert.equal(sum(0, 0), 0));
        test('adds', () => assert.equal(sum(2, 3), 5));`,
    };
    const p = await product({ files });
    p.write({ 'a.txt': 'dirty' });
    const steps = ['sudo ls', 'exit 3', 'git checkout -- a.txt', edit('sum.js', 'a - b', 'a + b'), 'echo fine'];
    const parked = await p.run(plan(...steps), { verification: 'node --test' });

    const early = await open(p, parked);
    expect(await early.seen('.verdict')).toEqual([
      expect.stringMatching(/^Working awaiting_permission .*git checkout/),
    ]);
    expect((await early.seen('.step > summary')).at(-1)).toBe('Bash git checkout -- a.txt escalated waiting');

    await p.call('glm_respond', { request_id: parked.permission.request_id, allow: false, wait_seconds: 50 });
    const { page, seen } = await open(p, parked);
    expect(await page.locator('section').evaluateAll((all) => all.map(({ id }) => id))).toEqual([
      'verdict',
      'changes',
      'steps',
    ]);
    expect(await seen('.verdict')).toEqual(['Completed The verification failed before the work, and passes now.']);
    expect(await seen('.check')).toEqual([
      'Before Failed exit 1 1 passed 1 failed adds Output',
      'After Passed 2 passed 0 failed Output',
    ]);
    expect(await seen('.file .added')).toEqual(['+exports.sum = (a, b) => a + b;']);
    const marked = ['Bash sudo ls denied', 'Bash exit 3 exit 3', 'Bash git checkout -- a.txt escalated denied'];
    expect(await seen('.step')).toEqual([...marked, 'Edit sum.js', 'Bash echo fine']);
    await page.locator('.step > summary').last().click();
    expect(await seen('.step .body')).toEqual(['Call echo fine Verdict Allowed by guard Result fine']);
    await page.getByLabel('Only what stands out').check();
    expect(await seen('.entry')).toEqual(marked);

    // A follow-up that breaks the code and guts its test.
    await p.next(parked, plan(edit('sum.js', 'a + b', 'a * b'), edit('sum.test.js', '3), 5', '3), 6')));
    const later = await open(p, parked);
    expect(await later.seen('.check')).toEqual([
      'Before run 2 Passed 2 passed 0 failed Output',
      'After, with the original checks Failed exit 1 1 passed 1 failed adds Output',
    ]);
    expect(await later.seen('nav .badge')).toEqual(['completed', 'not verified']);

    await p.change('undo', parked);
    expect(await (await open(p, parked)).seen('#changes')).toEqual([expect.stringContaining('undone or discarded')]);
  });

  test('shows a repair and a review, and bounds a huge diff and huge output', async () => {
    const repairing = (request) =>
      request.prompt.startsWith('Verification failed') ? inOrder(bash('touch done'))(request) : obedient(request);
    const p = await product({ script: repairing });
    const flood = 'for n in $(seq 40); do echo $n > $n.txt; done; seq 400000 > z.txt; seq 5000';
    const run = await p.run(plan(flood), { verification: 'seq 100000; test -f done' });
    const huge = await open(p, run);
    expect(await huge.seen('.state')).toEqual(['Completed 1 repair round']);
    expect(await huge.seen('#changes > p')).toEqual([expect.stringMatching(/patch is cut.*--offset \d+/)]);
    expect(await huge.seen('.more > summary')).toEqual(['12 more files']);
    expect(await huge.seen('.entry.marked')).toEqual([expect.stringMatching(/^Check .* exit 1$/)]);
    expect(statSync(huge.file).size).toBeLessThan(500_000);

    const findings = 'a.js:1 is wrong. '.repeat(100).trim();
    const review = await open(p, await p.run(plan(say(findings)), { profile: 'reviewer', verification: undefined }));
    expect(await review.seen('.answer .prose')).toEqual([findings]);
    expect(await review.seen('.check')).toEqual([]);

    rmSync(path.join(p.sessionRoot, 'agents', run.agent_id, 'changes.git/objects'), { recursive: true });
    expect(await (await open(p, run)).seen('.state')).toEqual(['Completed 1 repair round']);
  });

  test('opens an agent of format 1, which has no baseline', async () => {
    const w = await formatOneWorld();
    // Read from the disk, so that the report is the first command to open the agent.
    const agents = readdirSync(`${w.sessionRoot}/agents`)
      .map((id) => `${w.sessionRoot}/agents/${id}/agent.json`)
      .filter(w.has)
      .map((file) => JSON.parse(w.text(file)));
    const named = (wanted) => ({ agent_id: agents.find(({ name }) => name === wanted).id });

    const { seen } = await open(w, named('in-place'));
    expect(await seen('.state')).toEqual(['Completed']);
    expect(await seen('.file .subject')).toEqual(['added.txt', 'in-place.txt', 'old/gone.txt']);
    const cutOff = await open(w, named('cut-off'));
    expect(await cutOff.seen('.state')).toEqual(['Failed interrupted']);
    expect(await cutOff.seen('.step.marked')).toEqual([expect.stringMatching(/unfinished$/)]);
  });
});
