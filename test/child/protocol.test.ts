import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LineSplitter } from '../../src/child/lines.ts';
import { parseLine } from '../../src/child/protocol.ts';

test('lines do not depend on where the stream is cut, and one over the limit costs only itself', () => {
  const line = fc.string({ unit: 'grapheme', maxLength: 20 }).filter((text) => !text.includes('\n'));
  fc.assert(
    fc.property(fc.array(line), fc.integer({ min: 1, max: 50 }), (lines, size) => {
      const seen = [];
      const splitter = new LineSplitter(30, (text, whole) => seen.push(whole && text));
      const bytes = Buffer.from(lines.map((text) => `${text}\n`).join(''));
      for (let at = 0; at < bytes.length; at += size) splitter.push(bytes.subarray(at, at + size));
      expect(seen).toEqual(lines.map((text) => Buffer.byteLength(text) <= 30 && text));
    }),
    { seed: 1 },
  );
});

test('no line throws, and a request is answered whatever it holds', () => {
  const type = fc.constantFrom('assistant', 'user', 'result', 'control_request');
  fc.assert(
    fc.property(type, fc.jsonValue(), (kind, value) => {
      const events = parseLine(
        JSON.stringify({ type: kind, request_id: 'r', request: value, message: { content: value }, subtype: value }),
      );
      if (kind === 'control_request') expect(events).toEqual([{ type: 'request', requestId: 'r', call: undefined }]);
      expect(events.filter((event) => event.type === 'end' && !event.failed)).toEqual([]);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('an API error is a failure, although its subtype is success', () => {
  expect(parseLine('{"type":"result","subtype":"success","is_error":true,"result":"API Error"}')).toMatchObject([
    { failed: true },
  ]);
});
