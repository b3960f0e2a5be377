import type { InputOf } from '../../child/tools.ts';

/** One character for each byte, so that whatever is not UTF-8 in a file comes through an edit unchanged. */
const asBytes = (text: string) => Buffer.from(text).toString('latin1');
const withCrlf = (text: string) => text.replace(/\r?\n/g, '\r\n');

const CURLY: Record<string, string> = { "'": '‘’', '"': '“”' };
const ANY_QUOTE = new RegExp([...`'‘’"“”`].map(asBytes).join('|'), 'g');

/** Models type straight quotes for curly ones. Gives a pattern in which a straight one stands for either. */
const withAnyQuotes = (text: string) =>
  new RegExp(
    text
      .replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
      .replace(/['"]/g, (quote) => `(?:${[quote, ...(CURLY[quote] ?? '')].map(asBytes).join('|')})`),
    'g',
  );

/** Gives `to` the quotes that the file has in `found`, if it has the same ones as `from`. */
function requoted(to: string, from: string, found: string): string {
  if (found === from || to.match(ANY_QUOTE)?.join() !== from.match(ANY_QUOTE)?.join()) return to;
  const quotes = [...(found.match(ANY_QUOTE) ?? [])];
  return to.replace(ANY_QUOTE, (quote) => quotes.shift() ?? quote);
}

/** A file's content after an Edit. Throws what the model should be told if the edit does not fit. */
export function replaced(content: Buffer, edit: Omit<InputOf<'Edit'>, 'file_path'>): Buffer {
  const text = content.toString('latin1');
  const [from, to] = [asBytes(edit.old_string), asBytes(edit.new_string)];
  if (from === to && from) throw new Error('old_string and new_string are the same.');
  if (!from) {
    if (text.trim()) throw new Error('The file exists. Give old_string, or use Write to replace all of it.');
    return Buffer.from(edit.new_string);
  }
  // Read shows no carriage returns, so models leave them out.
  const isCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  const forms = [...(isCrlf ? [] : [(same: string) => same]), withCrlf];
  for (const patternFor of [(exact: string) => exact, withAnyQuotes]) {
    for (const form of forms) {
      const pattern = patternFor(form(from));
      const count = text.split(pattern).length - 1;
      if (count === 0) continue;
      if (count > 1 && !edit.replace_all)
        throw new Error(`old_string occurs ${count} times. Add the lines around it, or set replace_all.`);
      const edited = text.replaceAll(pattern, (found) => requoted(form(to), form(from), found));
      return Buffer.from(edited, 'latin1');
    }
  }
  throw new Error('old_string is not in the file. Read it, and copy the text exactly.');
}
