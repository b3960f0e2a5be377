import { foldersAbove } from '../common/paths.ts';
import { setRecent } from '../common/recent.ts';
import { topOf } from '../git/repository.ts';
import type { Settings } from '../settings/settings.ts';
import { cutsFor, hiddenDigits } from './cuts.ts';
import { providerKeys } from './environment.ts';
import { type Secret, secretsOf, strongSecret } from './recognise.ts';
import { Search } from './search.ts';
import { SecretFiles } from './secret-files.ts';
import { type Needle, needlesOf } from './spellings.ts';

export const REDACTED = '[redacted]';

export interface Redactor {
  /** Returns the same string when it holds no secret. JSON stays valid. */
  redact(text: string): string;
  /** Masks in place and at the same length, for files that another program keeps. True if it changed anything. */
  mask(bytes: Buffer): boolean;
  /** How many secrets this redactor has hidden. */
  readonly hits: number;
}

/** The needle as it reads when UTF-8 is taken byte by byte. */
function asBytes({ text, start, end, wholeWord }: Needle): Needle {
  const length = (to: number) => Buffer.byteLength(text.slice(0, to));
  return { text: Buffer.from(text).toString('latin1'), start: length(start), end: length(end), wholeWord };
}

/** Makes redactors that share the searches for these secrets, each built when it is first needed. */
function redactorsFor(secrets: Secret[]): () => Redactor {
  let inText: Search | undefined;
  let inBytes: Search | undefined;
  return () => {
    let hits = 0;
    const cutsIn = (text: string, search: Search) => {
      const cuts = cutsFor(text, search.find(text));
      hits += cuts.length;
      return cuts;
    };
    return {
      get hits() {
        return hits;
      },
      redact(text) {
        inText ??= new Search(secrets.flatMap(needlesOf));
        let result = '';
        let done = 0;
        for (const { start, end, inNumber } of cutsIn(text, inText)) {
          result += text.slice(done, start) + (inNumber ? hiddenDigits(text.slice(start, end)) : REDACTED);
          done = end;
        }
        return done === 0 ? text : result + text.slice(done);
      },
      mask(bytes) {
        inBytes ??= new Search(secrets.flatMap(needlesOf).map(asBytes));
        const text = bytes.toString('latin1');
        const cuts = cutsIn(text, inBytes);
        for (const { start, end, inNumber } of cuts) {
          const filler = end - start >= REDACTED.length ? REDACTED : '';
          bytes.write(inNumber ? hiddenDigits(text.slice(start, end)) : filler.padEnd(end - start, '*'), start);
        }
        return cuts.length > 0;
      },
    };
  };
}

const REMEMBERED_WORKSPACES = 16;

export class Secrets {
  /** Hides the provider keys and the secrets in the server's environment. */
  readonly server: Redactor;
  readonly #own: Secret[];
  readonly #home: string;
  readonly #workspaces = new Map<string, { files: SecretFiles; found: Secret[][]; redactor: () => Redactor }>();

  constructor({ env, home }: Settings) {
    this.#home = home;
    this.#own = [
      ...providerKeys(env).map(strongSecret),
      ...Object.entries(env).flatMap(([name, value = '']) => secretsOf(name, value.trim())),
    ];
    this.server = redactorsFor(this.#own)();
  }

  /** A redactor for the server's secrets and for those that the workspace's files, and its copy's, hold now. */
  async forWorkspace(workspace: string, copy?: string): Promise<Redactor> {
    const known = this.#workspaces.get(copy ?? workspace);
    const files = known?.files ?? new SecretFiles();
    const found = await files.read(workspace, foldersAbove(workspace, topOf(workspace, this.#home)));
    if (copy) found.push(...(await files.read(copy, [])));
    const unchanged = known?.found.length === found.length && found.every((each, at) => each === known.found[at]);
    const redactor = unchanged ? known.redactor : redactorsFor([...this.#own, ...found.flat()]);

    setRecent(this.#workspaces, copy ?? workspace, { files, found, redactor }, REMEMBERED_WORKSPACES);
    return redactor();
  }
}
