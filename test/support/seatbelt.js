// A model of how macOS reads a sandbox profile, from what sandbox-runtime's source says of it. No Mac has checked it.

/** The profile's rules, as nested lists. A string is a list's `{ text }`, and any other word is itself. */
export function parseProfile(profile) {
  const open = [[]];
  for (const [token] of profile.matchAll(/;.*|#"[^"]*"|"(?:\\.|[^"\\])*"|[()]|[^\s()]+/g)) {
    if (token === '(') open.push([]);
    else if (token === ')') open.at(-2).push(open.pop());
    else if (token.startsWith('#"')) open.at(-1).push({ text: token.slice(2, -1) });
    else if (token.startsWith('"')) open.at(-1).push({ text: JSON.parse(token) });
    else if (!token.startsWith(';')) open.at(-1).push(token);
  }
  if (open.length !== 1) throw new Error('The profile has an unclosed list.');
  return open[0];
}

function matches([kind, ...args], target) {
  const text = args.at(-1)?.text;
  if (kind === 'require-all') return args.every((filter) => matches(filter, target));
  if (kind === 'require-not') return !matches(args[0], target);
  if (kind === 'subpath') return `${target}/`.startsWith(`${text}/`);
  if (kind === 'literal' || kind === 'path-literal') return target === text;
  if (kind === 'regex' || kind === 'path-regex') return new RegExp(text).test(target);
  if (kind !== 'remote' && kind !== 'local') return false;
  return args[0] === 'ip' ? target === text || target.replace(/:\d+$/, ':*') === text : matches(args[1], target);
}

/** The last rule that matches decides, but one that names the operation beats any with a wildcard. */
export function allows(rules, operation, target) {
  const verdict = (names) =>
    rules.findLast(([, ...parts]) => {
      const filters = parts.filter((part) => Array.isArray(part) && part[0] !== 'with');
      const applies = parts.some((part) => typeof part === 'string' && names(part));
      return applies && (filters.length === 0 || filters.some((filter) => matches(filter, target)));
    })?.[0];
  const found =
    verdict((name) => name === operation) ??
    verdict((name) => name.endsWith('*') && operation.startsWith(name.slice(0, -1))) ??
    verdict((name) => name === 'default');
  return found === 'allow';
}

export function accessTo(rules, target) {
  const writes = allows(rules, 'file-write-data', target) && allows(rules, 'file-write-create', target);
  if (allows(rules, 'file-read-data', target)) return writes ? 'write' : 'read';
  return writes ? 'write only' : 'hidden';
}
