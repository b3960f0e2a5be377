import type { Stats } from 'node:fs';
import { saveMemory } from '../common/memory.ts';
import { below, parentOf, type RawPath } from './raw-path.ts';

/** What tells one version of a file from another without reading it. */
export type Stamp = Pick<Stats, 'mode' | 'size' | 'ino' | 'mtimeMs' | 'ctimeMs'>;

const FIELDS = 5;
const MANY_FILES = 25_000;

/** The stamps of a tree's files. They are packed by folder, as an object for each would take five times the memory. */
export class Stamps {
  #count = 0;
  /** The names are between slashes, which no name holds. */
  readonly #folders = new Map<RawPath, { names: string; values: Float64Array }>();

  /** Takes the files directly in a folder, by name. Call it once for each. */
  add(folder: RawPath, files: Map<RawPath, Stamp>): void {
    if (files.size === 0) return;
    const values = new Float64Array(files.size * FIELDS);
    for (const [index, { mode, size, ino, mtimeMs, ctimeMs }] of [...files.values()].entries())
      values.set([mode, size, ino, mtimeMs, ctimeMs], index * FIELDS);
    this.#folders.set(folder, { names: ['', ...files.keys(), ''].join('/'), values });
    this.#count += files.size;
    if (this.#count > MANY_FILES) saveMemory();
  }

  /** The folders that hold any file. */
  get folders(): RawPath[] {
    return [...this.#folders.keys()];
  }

  namesIn(folder: RawPath): RawPath[] {
    return this.#folders.get(folder)?.names.slice(1, -1).split('/') ?? [];
  }

  /** The files directly in a folder, by name. */
  in(folder: RawPath): Map<RawPath, Stamp> {
    const values = this.#folders.get(folder)?.values;
    let at = 0;
    const next = () => values?.[at++] ?? 0;
    const stamp = () => ({ mode: next(), size: next(), ino: next(), mtimeMs: next(), ctimeMs: next() });
    return new Map(this.namesIn(folder).map((name) => [name, stamp()]));
  }

  has(file: RawPath): boolean {
    return this.#folders.get(parentOf(file))?.names.includes(`/${file.slice(file.lastIndexOf('/') + 1)}/`) ?? false;
  }

  *paths(): Generator<RawPath> {
    for (const folder of this.#folders.keys()) for (const name of this.namesIn(folder)) yield below(folder, name);
  }
}
