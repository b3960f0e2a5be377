/** The entries of a table that is written as words between spaces. */
export const words = (text = ''): string[] => text.match(/\S+/g) ?? [];

export const wordSet = (text = ''): ReadonlySet<string> => new Set(words(text));
