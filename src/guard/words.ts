/** The entries of a table that is written as words between spaces. */
export function list(text = ''): string[] {
  return text.match(/\S+/g) ?? [];
}

export function wordSet(text = ''): ReadonlySet<string> {
  return new Set(list(text));
}
