import { expect, test } from 'vitest';
import { isUnfinished, onlyAccepts } from '../../src/run/answers.ts';

test.each([
  '',
  ' \n',
  '...',
  'Now let me read the file:',
  "Good. I'll run the tests next.",
  'I found the cause. Let me fix it.',
  '现在让我读取文件：',
  `${'It is in sum. '.repeat(40)}Now let me edit it:`,
])('%j is no answer', (text) => expect(isUnfinished(text)).toBe(true));

test.each([
  'Done.',
  '42',
  'Fixed. Let me know if you need more.',
  "Fixed sum. I'll leave the old failure as it is.",
  'Let me sum up: it adds now.',
  'Changed:\n- a.js',
  '已修复。',
  "Fixed. I'll need a key to go further.",
])('%j is an answer', (text) => expect(isUnfinished(text)).toBe(false));

test.each([
  ['', true],
  ['ok', true],
  ['Those test edits were intended.', true],
  ['Accept the edits.', true],
  ['That was intended. Also add a changelog entry.', false],
  ['Cover week 53 too', false],
  ['That was not intended.', false],
  ['继续修改文档', false],
])('%j only accepts: %s', (message, expected) => expect(onlyAccepts(message)).toBe(expected));
