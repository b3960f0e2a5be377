import fc from 'fast-check';
import { expect, test } from 'vitest';
import { replaced } from '../../src/run/tools/replace.ts';

const edited = (text, old_string, new_string, replace_all) =>
  replaced(Buffer.from(text), { old_string, new_string, replace_all }).toString();

test('an edit leaves every other byte as it was', () => {
  const bytes = fc.uint8Array().map((array) => Buffer.from(array));
  fc.assert(
    fc.property(bytes, bytes, (before, after) => {
      const around = (text) => Buffer.concat([before, Buffer.from(text), after]);
      expect(replaced(around('«old»'), { old_string: '«old»', new_string: "$& $' é" })).toEqual(around("$& $' é"));
    }),
    { seed: 1 },
  );
});

test('an edit keeps CRLF, and refuses what is absent or ambiguous', () => {
  expect(edited('a\r\nb\r\n', 'a\nb', 'x\ny')).toBe('x\r\ny\r\n');
  expect(edited('a\r\nb\r\n', 'a', 'x\ny')).toBe('x\r\ny\r\nb\r\n');
  expect(edited('a a', 'a', 'b', true)).toBe('b b');
  expect(edited('', '', 'new')).toBe('new');
  expect(() => edited('a a', 'a', 'b')).toThrow('2 times');
  expect(() => edited('a', 'c', 'b')).toThrow('not in the file');
  expect(() => edited('a', '', 'b')).toThrow('use Write');
});

test('straight quotes match curly ones, which the file keeps', () => {
  expect(edited('“Hi (you)”\r\nit’s\r\n', `"Hi (you)"\nit's`, `"Bye"\nit's over`)).toBe('“Bye”\r\nit’s over\r\n');
  expect(edited("say('it’s')", "say('it's')", "shout('it's')")).toBe("shout('it’s')");
  expect(edited('it’s', "it's", `it is "so"`)).toBe('it is "so"');
  expect(edited("it’s it's", "it's", 'it is')).toBe('it’s it is');
  expect(() => edited('“a” “a”', '"a"', 'b')).toThrow('2 times');
});
