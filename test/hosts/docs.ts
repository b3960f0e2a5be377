// The tests of this folder run what the docs say, so that the two cannot drift apart.
import { readFileSync } from 'node:fs';
import path from 'node:path';
import { KEY, ROOT } from '../support/product.ts';

/** A page, with the dummy key for `your-key`. */
export const page = (file) => readFileSync(path.join(ROOT, file), 'utf8').replaceAll('your-key', KEY);

/** The text under one of a page's headings. */
export function section(file, heading) {
  const sections = page(file).split(/^## /m);
  const found = sections.find((text) => text.startsWith(`${heading}\n`));
  if (!found) throw new Error(`${file} has no section "${heading}".`);
  return found;
}

/** The lines of a text's code blocks in one language. */
export const codeLines = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].flatMap(([, code]) =>
    code.split('\n').filter(Boolean),
  );
