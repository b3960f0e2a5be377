// Rust keeps unit tests in the file that they test, so only that part of the file is a check.

/** Comments and literals are matched too, so that what they hold is passed over. */
const TOKEN =
  /\/\/.*|\/\*[\s\S]*?\*\/|\b[bc]?r(#*)"[\s\S]*?"\1|"(?:\\[\s\S]|[^"\\])*"|'(?:\\.|[^'\\])'|#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?test\b)|\b(?:mod|fn) \w+|[{};]/g;

/** The test modules of a source, and the test functions outside them, by name. Those of one name are in order. */
function testsIn(source: string): Map<string, { start: number; end: number }> {
  const tests = new Map<string, { start: number; end: number }>();
  let open: { start: number; name?: string; depth: number } | undefined;
  for (const { 0: token, index } of source.matchAll(TOKEN)) {
    if (token.startsWith('#')) open ??= { start: index, depth: 0 };
    if (!open) continue;
    if (token === '{') open.depth++;
    else if (/^(?:mod|fn) /.test(token) && open.depth === 0) open.name ??= token;
    else if (token === '}') open.depth--;
    if (open.depth > 0 || (token !== '}' && token !== ';')) continue;
    let { name } = open;
    while (name && tests.has(name)) name += '+';
    if (name && token === '}') tests.set(name, { start: open.start, end: index + 1 });
    open = undefined;
  }
  return tests;
}

export const hasInlineTests = (file: string): boolean => file.endsWith('.rs');

/** The source `after`, with the tests that it still has as they were `before`. */
export function withOriginalTests(before: string, after: string): string {
  const originals = testsIn(before);
  return [...testsIn(after)].reduceRight((source, [name, { start, end }]) => {
    const original = originals.get(name);
    return original ? source.slice(0, start) + before.slice(original.start, original.end) + source.slice(end) : source;
  }, after);
}
