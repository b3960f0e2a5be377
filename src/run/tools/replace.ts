import type { InputOf } from '../../child/tools.ts';

/** One character for each byte, so that whatever is not UTF-8 in a file comes through an edit unchanged. */
const asBytes = (text: string) => Buffer.from(text).toString('latin1');
const withCrlf = (text: string) => text.replace(/\r?\n/g, '\r\n');

/** A file's content after an Edit. Throws what the model should be told if the edit does not fit. */
export function replaced(content: Buffer, edit: Omit<InputOf<'Edit'>, 'file_path'>): Buffer {
  const text = content.toString('latin1');
  let [from, to] = [asBytes(edit.old_string), asBytes(edit.new_string)];
  if (from === to && from) throw new Error('old_string and new_string are the same.');
  if (!from) {
    if (text.trim()) throw new Error('The file exists. Give old_string, or use Write to replace all of it.');
    return Buffer.from(edit.new_string);
  }
  // Read shows no carriage returns, so models leave them out.
  const isCrlf = text.includes('\r\n') && !/(?<!\r)\n/.test(text);
  if (isCrlf || !text.includes(from)) [from, to] = [withCrlf(from), withCrlf(to)];
  const pieces = text.split(from);
  if (pieces.length === 1) throw new Error('old_string is not in the file. Read it, and copy the text exactly.');
  if (pieces.length > 2 && !edit.replace_all) {
    throw new Error(`old_string occurs ${pieces.length - 1} times. Add the lines around it, or set replace_all.`);
  }
  return Buffer.from(pieces.join(to), 'latin1');
}
