import { mkdirSync } from 'node:fs';
import path from 'node:path';
import * as z from 'zod';
import { debug } from '../common/debug.ts';
import { namesIn, replaceFile, textOf } from '../common/files.ts';
import { shortHash } from '../common/hash.ts';
import { tryJson } from '../common/text.ts';
import type { ProviderSettings } from '../settings/settings.ts';

const Stored = z.object({
  format: z.literal(1),
  kind: z.enum(['quota', 'model']),
  until: z.iso.datetime(),
  message: z.string(),
});

export type Block = Omit<z.infer<typeof Stored>, 'format'>;

/**
 * Remembers that an account, or one model of it, is not worth calling for a while.
 * Each block is a file of its own, so servers share them without a lock, and deleting one lifts it.
 */
export class Blocks {
  readonly #folder: string;
  readonly #unsaved = new Map<string, Block>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  get(provider: ProviderSettings, model?: string): Block | undefined {
    const file = this.#file(provider, model);
    const block = this.#unsaved.get(file) ?? read(file);
    return block && Date.parse(block.until) > Date.now() ? block : undefined;
  }

  /** The blocks in force, of every account. */
  all(): Block[] {
    const stored = namesIn(this.#folder).flatMap((name) => read(path.join(this.#folder, name)) ?? []);
    return stored.filter(({ until }) => Date.parse(until) > Date.now());
  }

  set(provider: ProviderSettings, model: string | undefined, block: Block): void {
    const file = this.#file(provider, model);
    try {
      mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
      replaceFile(file, `${JSON.stringify({ format: 1, ...block })}\n`);
      this.#unsaved.delete(file);
    } catch (error) {
      debug(`saving ${file}`, error);
      this.#unsaved.set(file, block);
    }
  }

  /** The name depends on the key, so a new key starts clean. */
  #file({ name, baseUrl, key }: ProviderSettings, model: string | undefined): string {
    const hash = shortHash(JSON.stringify([baseUrl, key, model]));
    return path.join(this.#folder, `${name}-${hash}.json`);
  }
}

/** A file that cannot be read blocks nothing: the provider will say so again. */
function read(file: string): Block | undefined {
  const text = textOf(file);
  return text ? Stored.safeParse(tryJson(text)).data : undefined;
}
