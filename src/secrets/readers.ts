import { parse } from 'dotenv';
import { tryJson } from '../common/text.ts';
import type { Format } from './catalogue.ts';
import {
  inContext,
  PRIVATE_KEY,
  type Secret,
  secretsOf,
  secretsWithin,
  strengthOf,
  strongSecret,
} from './recognise.ts';

function fromJson(name: string, value: unknown): Secret[] {
  if (typeof value === 'string') return secretsOf(name, value);
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => fromJson(Array.isArray(value) ? name : key, inner));
}

function fromEnvFile(text: string): Secret[] {
  // Line by line too, for values that are commented out, set twice, or cut at a `#` that a shell would keep.
  const lines = text.split(/\r?\n/).map((line) => line.replace(/^[\s#]+/, '').replace(/=([^\s"'`]+#\S*)/, "='$1'"));
  return [text, ...lines.filter((line) => /^(?:export\s+)?[\w.-]+\s*=/.test(line))]
    .flatMap((part) => Object.entries(parse(part)))
    .flatMap(([name, value]) => [
      ...secretsOf(name, value),
      ...(value.startsWith('{') ? fromJson(name, tryJson(value)) : []),
    ]);
}

function fromKeyFile(text: string): Secret[] {
  const bare = /^[\w+/=-]{24,}$/.exec(text.trim()) ?? [];
  return [...(text.match(PRIVATE_KEY) ?? []), ...bare].map(strongSecret);
}

/** Tokens in the addresses of remotes, which `git remote -v` prints, and in the headers that CI systems add. */
function fromUrls(text: string): Secret[] {
  const tokens = text.match(/(?<=https?:\/\/)[\w-]{20,}(?=(?::\S*)?@)|(?<=authorization: \w+ )[\w+/=.-]{20,}/gi) ?? [];
  const urls = text.match(/https?:\/\/\S+@\S+/g) ?? [];
  return [...tokens.map(strongSecret), ...urls.flatMap((url) => secretsOf('url', url))];
}

/** A name, what assigns to it, and a quoted or bare value. PHP's `define('NAME', …)` and YAML's `name: |` count too. */
const PAIR =
  /(?<![\w.-])([\w.-]+)(["']?[ \t]*(?:=>|[=:])[ \t]*(?:[|>][+-]?\r?\n[ \t]+)?|(?<=define\( ?["']\w+)["'], ?)(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s{["'].*?)(?=[ \t]#|, [\w.-]{1,60} ?[=:]| \}|$))/gm;
/** Values that say where the secret is: template tags, YAML's aliases and tags, calls, and the first line of a key. */
const REFERENCE = /^(?:[{$]\{|<[%<]|[*&][a-z_-]+$|![A-Za-z]+ |[\w.]+\(["']|-----BEGIN [A-Z ]+-----$)/;
/** Settings files also name things and hold messages, as in `secret: db-credentials`. */
const PLAIN_WORDS = /^\p{L}\p{Ll}*(?:[-_./]\p{L}\p{Ll}*)*$|^[A-Z_]+$|\s/u;

/** The secrets of one setting. `before` and `after` are the text around the value in its own file. */
function fromSetting(name: string, value: string, before: string, after = ''): Secret[] {
  // A stock value would be found in source code even beside its name, as in `password=password`.
  if (REFERENCE.test(value) || strengthOf(value) === 'stock') return [];
  // A bare `key` is usually that of a map or a bucket, and an alias only names a key.
  if (/^key$|alias$/i.test(name) && !/^(?=.*\d)[\w+/=-]{16,}$/.test(value)) return secretsWithin(value);
  const isPassword = /pass(?:word|wd|phrase)?$/i.test(name) && !/\s|^\p{L}+$/u.test(value);
  const mayBeSource = PLAIN_WORDS.test(value) && !isPassword && !/^\p{L}{20,}$/u.test(value);
  return secretsOf(name, value).map((secret) =>
    secret.value === value && (mayBeSource || !secret.anywhere)
      ? { value, anywhere: false, contexts: [...secret.contexts, [before, after]] }
      : secret,
  );
}

/** YAML, TOML, INI, properties, Terraform and their like. A file of one word is a value, and its name is the file's. */
function fromPairs(text: string, fileName: string): Secret[] {
  const found = [...text.matchAll(PAIR)].flatMap(([, name = '', sign, double, single, bare = '']) => {
    const quote = double !== undefined ? '"' : single !== undefined ? "'" : '';
    const value = double === undefined ? (single ?? bare.trim()) : String(tryJson(`"${double}"`) ?? double);
    return fromSetting(name, value, name + sign + quote, quote);
  });
  if (found.length === 0 && /^[^\s"]+$/.test(text.trim())) return fromSetting(fileName, text.trim(), `${fileName}:`);
  return [...found, ...(text.match(PRIVATE_KEY) ?? []).map(strongSecret)];
}

function fromNetrc(text: string): Secret[] {
  return [...text.matchAll(/(?<!\S)(password\s+)(?:"([^"\n]*)"|(\S+))/g)].flatMap(([, before, quoted, bare = '']) =>
    fromSetting('password', quoted ?? bare, quoted ? `${before}"` : `${before}`),
  );
}

/** Lines of `host:port:database:user:password`, in which a backslash escapes a colon. */
function fromPgpass(text: string): Secret[] {
  return [...text.matchAll(/^((?:(?:\\.|[^:\\\n])*:){4})(.+)/gm)].flatMap(([, before = '', password = '']) =>
    [password, password.replace(/\\(.)/g, '$1')].map((value) => inContext(value, [[before, '']])),
  );
}

/** A row of names above rows of values, as cloud consoles export a new key. */
function fromCsv(text: string): Secret[] {
  const [names = [], ...rows] = text.split(/\r?\n/).map((line) => line.replaceAll('"', '').split(','));
  return rows.flatMap((row) =>
    row.flatMap((value, at) => fromSetting(names[at] ?? '', value, `${row[at - 1] ?? ''},`)),
  );
}

/** Finds the secrets in the text of a file of each format. */
export const READERS: Record<Format, (text: string, fileName: string) => Secret[]> = {
  env: fromEnvFile,
  key: fromKeyFile,
  json: (text) => fromJson('', tryJson(text)),
  pairs: fromPairs,
  // A token's name follows its registry, as in `//host/:_authToken=…`.
  npmrc: (text) => fromEnvFile(text.replace(/^\s*\/\/\S*:(?=_)/gm, '').replace(/^(\s*\w+): /gm, '$1=')),
  netrc: fromNetrc,
  pgpass: fromPgpass,
  urls: fromUrls,
  csv: fromCsv,
  opaque: () => [],
};
