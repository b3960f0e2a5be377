import path from 'node:path';
import { shellQuote } from '../common/text.ts';

const INSTALL = new Map([
  ['package-lock.json', 'npm install'],
  ['npm-shrinkwrap.json', 'npm install'],
  ['pnpm-lock.yaml', 'pnpm install'],
  ['yarn.lock', 'yarn install'],
  ['bun.lock', 'bun install'],
  ['bun.lockb', 'bun install'],
  ['deno.lock', 'deno install'],
  ['uv.lock', 'uv sync'],
  ['poetry.lock', 'poetry install'],
  ['pdm.lock', 'pdm sync'],
  ['Pipfile.lock', 'pipenv sync'],
  ['pixi.lock', 'pixi install'],
  ['requirements.txt', 'pip install -r requirements.txt'],
  ['Cargo.lock', 'cargo fetch'],
  ['go.sum', 'go mod download'],
  ['Gemfile.lock', 'bundle install'],
  ['composer.lock', 'composer install'],
  ['mix.lock', 'mix deps.get'],
  ['pubspec.lock', 'dart pub get'],
  ['Podfile.lock', 'pod install'],
]);

/** The commands that bring installed packages in line with the lockfiles among these changed files. */
export function installCommands(files: string[]): string[] {
  const commands = files.flatMap((file) => {
    const [command, folder] = [INSTALL.get(path.basename(file)), path.dirname(file)];
    if (!command || folder === '.') return command ?? [];
    return `(cd ${/^\w[\w./-]*$/.test(folder) ? folder : shellQuote(`./${folder}`)} && ${command})`;
  });
  return [...new Set(commands)].slice(0, 5);
}
