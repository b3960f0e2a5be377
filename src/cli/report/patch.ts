export interface PatchLine {
  kind: 'added' | 'removed' | 'same' | 'hunk' | 'remark';
  text: string;
  /** In the new file, or for a removed line in the old one. */
  number?: number;
}

export interface FilePatch {
  /** As git writes it, which is in quotes if it has a tab, a quote or a backslash. */
  name: string;
  /** Such as `new`, `binary` or `renamed from a.js`. */
  traits: string[];
  lines: PatchLine[];
}

const TRAITS: [header: RegExp, trait: string][] = [
  [/^new file .*/s, 'new'],
  [/^deleted file .*/s, 'deleted'],
  [/^rename from /, 'renamed from '],
  [/^new mode 100/, 'mode '],
  [/^Binary files .*/s, 'binary'],
];

function readFile(patch: string): FilePatch {
  const [first = '', ...rest] = patch.replace(/\n$/, '').split('\n');
  // Unless the file was renamed, the line ends with its name twice, and that may hold spaces.
  const names = first.slice('diff --git '.length);
  const file: FilePatch = { name: names.slice((names.length + 1) / 2).replace('b/', ''), traits: [], lines: [] };
  let [oldLine, newLine] = [0, 0];
  for (const text of rest) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) {
      [oldLine, newLine] = [Number(hunk[1]), Number(hunk[2])];
      file.lines.push({ kind: 'hunk', text });
    } else if (file.lines.length === 0) {
      if (text.startsWith('rename to ')) file.name = text.slice('rename to '.length);
      for (const [header, trait] of TRAITS) if (header.test(text)) file.traits.push(text.replace(header, trait));
    } else if (text.startsWith('+')) file.lines.push({ kind: 'added', text, number: newLine++ });
    else if (text.startsWith('-')) file.lines.push({ kind: 'removed', text, number: oldLine++ });
    else if (text.startsWith('\\')) file.lines.push({ kind: 'remark', text });
    else {
      file.lines.push({ kind: 'same', text, number: newLine++ });
      oldLine++;
    }
  }
  return file;
}

/** The files of a patch from git, which may be cut anywhere. */
export const readPatch = (patch: string): FilePatch[] =>
  patch
    .split(/(?<=\n)(?=diff --git )/)
    .filter(Boolean)
    .map(readFile);
