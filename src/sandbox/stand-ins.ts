import { existsSync, mkdirSync } from 'node:fs';
import path from 'node:path';
import { replaceFile } from '../common/files.ts';
import { shortHash } from '../common/hash.ts';
import { isSecretName, secretsOf, secretsWithin } from '../secrets/recognise.ts';

function withoutSecretLines(text: string): string {
  const isPlain = (line: string) => {
    const name = /^\s*["']?(?:\/\/\S*?:(?=\w+["']?\s*[= ]))?([^\s=]+)/.exec(line)?.[1] ?? '';
    return !/^\s*[#;]/.test(line) && !isSecretName(name) && secretsWithin(line).length === 0;
  };
  return text
    .split('\n')
    .map((line) => line.replace(/:\/\/[^\s/@]+@/g, '://'))
    .filter(isPlain)
    .join('\n');
}

function withoutSecretElements(xml: string): string {
  return (xml || '<settings/>')
    .replace(/<!--[\s\S]*?-->|<servers>[\s\S]*?<\/servers>/g, '')
    .replace(/:\/\/[^\s/@<]+@/g, '://')
    .replace(/<([\w.-]+)>([^<]*|\s*<!\[CDATA\[.*?\]\]>\s*)<\/\1>/gs, (element, name: string, value: string) =>
      isSecretName(name) || secretsWithin(value).length > 0 ? '' : element,
    );
}

/** Each `name = value` in a line, also inside another's value, as a header is. A host before its port is no name. */
const SETTING =
  /(?<![\w./@-])(?=([\w.-]+)["']?\s*[=:]\s*(?:"((?:\\.|[^"\\])+)"|'([^']+)'|([^[{\s"'\\](?:[^"'\\]|['\\]\w)*)))/g;

/** Settings in any format of `name = value`, with `0` for each secret, which keeps them valid. */
export function withoutSecretValues(text: string): string {
  return text.replace(/.+/g, (line) => {
    const named = [...line.matchAll(SETTING)].flatMap(([, name = '', ...values]) =>
      secretsOf(name, values.join('').trim()),
    );
    const [name] = /^\s*[\w.-]+\s*=/.exec(line) ?? [''];
    // Conda puts a channel's token in its address.
    const rest = line.slice(name.length).replace(/(?<=:\/\/\S+\/t\/)[\w-]{16,}/g, '0');
    return name + [...secretsWithin(line), ...named].reduce((left, secret) => left.replaceAll(secret.value, '0'), rest);
  });
}

/** Files in the home folder that mix credentials with settings that installs need, such as a registry's address. */
export const MIXED_FILES: Record<string, (text: string) => string> = {
  '.npmrc': withoutSecretLines,
  '.yarnrc': withoutSecretLines,
  '.config/pnpm/rc': withoutSecretLines,
  '.yarnrc.yml': withoutSecretLines,
  '.gradle/gradle.properties': withoutSecretLines,
  '.m2/settings.xml': withoutSecretElements,
};

/** Where the sandbox keeps its own files. No confined command can write there. */
export function supportFolder(sessionRoot: string): string {
  const folder = path.join(sessionRoot, 'sandbox');
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** A file with this content, to show in place of a hidden one. */
export function standIn(sessionRoot: string, content: string): string {
  const file = path.join(supportFolder(sessionRoot), shortHash(content));
  if (!existsSync(file)) replaceFile(file, content);
  return file;
}

/** A folder of one agent's that only mounts lead to, so that a confined command cannot put a link in its place. */
export function agentFolder(temp: string, ...names: string[]): string {
  const folder = path.join(`${temp}-mounts`, ...names);
  if (!existsSync(folder)) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}
