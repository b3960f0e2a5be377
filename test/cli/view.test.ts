import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { wrapVerbatim } from '../../src/cli/watch/cells.ts';
import { View } from '../../src/cli/watch/view.ts';
import { noUsage } from '../../src/relay/usage.ts';

const AWKWARD = [
  'a',
  ' ',
  '\n',
  '\r',
  '\t',
  '漢',
  '🎉',
  '👨‍👩‍👧',
  'é',
  '\x1b[2J',
  '\x1b[8m',
  '\x9b',
  '\x07',
  '\u202e',
  '\u200b',
  '\u2028',
];
const text = fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 40, size: 'max' });
const size = fc.record({ width: fc.integer({ min: 1, max: 140 }), height: fc.integer({ min: 1, max: 30 }) });
const KEYS = ['a', 'a', 'y', 'y', 'r', 'n', 'space', 'down', 'up', 'end', 'home', 'return', 'escape'];

const entry = (id, words, permission) => ({
  agent: { id, title: words, name: words, workspace: `/${id}${words}` },
  run: {
    agentId: id,
    number: 1,
    state: 'working',
    phase: 'running',
    createdAt: 0,
    usage: noUsage(),
    activity: words,
    permission,
  },
});
const snapshot = (entries, spent = []) => ({ entries, older: 0, queues: [], spent });

test('every page fits the terminal, and holds no control character of a model', () => {
  const fits = (words, frameSize, keys) => {
    const request = { request_id: 'a-1:1', tool: words, command: words, concern: words, workspace: words };
    const shown = snapshot([entry('a', words, request), entry('b', words)], [words]);
    const view = new View(() => []);
    for (const key of [...keys, 'a']) {
      view.press(key);
      const frame = view.draw(shown, frameSize, 0);
      expect(frame).toHaveLength(frameSize.height);
      expect(Math.max(...frame.map((line) => stringWidth(line)))).toBeLessThanOrEqual(frameSize.width);
      expect(frame.join('')).not.toMatch(/\p{Cc}\[(2J|8m)/u);
      expect(stripVTControlCharacters(frame.join(''))).not.toMatch(/[\p{Cc}\u202e\u200b\u2028]/u);
    }
  };
  const keys = fc.array(fc.constantFrom(...KEYS), { minLength: 1, maxLength: 3 });
  fc.assert(fc.property(text, size, keys, fits), { seed: 15, numRuns: 150 });
});

test('wrapping a command loses none of it', () => {
  const command = fc.string({ unit: fc.constantFrom('a', ' ', '  ', '漢', '🎉', ';'), maxLength: 80, size: 'max' });
  const isWhole = (words, width) => wrapVerbatim(words, width).join('') === words;
  fc.assert(fc.property(command, fc.integer({ min: 18, max: 40 }), isWhole), { seed: 15, numRuns: 200 });
});

test('a key answers only the request on the screen, and allows it only once every line has been there', () => {
  const step = fc.oneof(
    { weight: 8, arbitrary: fc.record({ key: fc.constantFrom(...KEYS) }) },
    { weight: 3, arbitrary: fc.record({ waitMs: fc.constant(500) }) },
    fc.record({ resize: size }),
    fc.record({ nextRequest: fc.constantFrom('a', 'b') }),
  );
  let allowed = 0;
  const holds = (length, steps) => {
    const asked = { a: 1, b: 1 };
    const linesOf = (id) => Array.from({ length }, (_, n) => `${id}<${n}>`);
    const view = new View(() => []);
    let [now, frameSize, seen, frame] = [0, { width: 60, height: 14 }, '', ''];
    for (const { key, waitMs = 0, resize = frameSize, nextRequest } of [{}, ...steps]) {
      const answer = key && view.press(key);
      if (answer) {
        expect(frame).toContain(answer.request_id);
        expect(answer.request_id).toMatch(new RegExp(`^(a-1:${asked.a}|b-1:${asked.b})$`));
      }
      if (answer?.allow) {
        allowed++;
        for (const line of linesOf(answer.request_id)) expect(seen).toContain(`│ ${line}`);
      }
      if (nextRequest) asked[nextRequest]++;
      [now, frameSize] = [now + waitMs, resize];
      const entries = Object.entries(asked).map(([id, count]) => {
        const request_id = `${id}-1:${count}`;
        return entry(id, id, {
          request_id,
          tool: 'Bash',
          command: linesOf(request_id).join('\n'),
          concern: '',
          workspace: '',
        });
      });
      frame = stripVTControlCharacters(view.draw(snapshot(entries), frameSize, now).join('\n'));
      seen += frame;
    }
  };
  const steps = fc.array(step, { minLength: 20, maxLength: 40 });
  fc.assert(fc.property(fc.integer({ min: 1, max: 16 }), steps, holds), { seed: 15, numRuns: 150 });
  expect(allowed).toBeGreaterThan(10);
});
