import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type * as z from 'zod';
import { codeOf, messageOf, Refusal } from '../common/errors.ts';
import { replaceFile, textOf } from '../common/files.ts';
import { tryJson } from '../common/text.ts';

/** The version of every stored file. A change to what they mean needs a new number and a migration. */
export const FORMAT = 2;

export function makeFolder(folder: string): void {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
}

/** The result of `read`, or `undefined` when what it reads does not exist. */
export function ifPresent<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** Runs `write` in a folder that exists, and explains a failure such as a full disk. */
export function writing(file: string, write: () => void): void {
  try {
    if (!existsSync(path.dirname(file))) makeFolder(path.dirname(file));
    write();
  } catch (error) {
    throw new Refusal(
      `Cannot write ${file}: ${messageOf(error)}. Free some disk space, or set GSA_SESSION_ROOT to a writable folder.`,
    );
  }
}

/** Leaves a file that has this text as it is, since a live sandbox may have it mounted. */
export function ensureFile(file: string, text: string, mode?: number): void {
  if (textOf(file) !== text) writing(file, () => writeFileSync(file, text, { mode }));
}

function checkFormat(file: string, value: unknown): void {
  const format = (value as { format?: unknown } | undefined)?.format;
  if (typeof format === 'number' && format > FORMAT) {
    throw new Refusal(
      `${file} has format ${format}, and this version reads format ${FORMAT}. Upgrade glm-subagent-mcp.`,
    );
  }
}

/** Replaces the file in one step, so that a reader or a crash sees the old record or the new one. */
export function writeRecord(file: string, record: object): void {
  const text = `${JSON.stringify({ format: FORMAT, ...record })}\n`;
  writing(file, () => replaceFile(file, text));
}

/** A record that is present but cannot be read. */
export class DamagedRecord extends Refusal {}

export function readRecord<Schema extends z.ZodType>(file: string, schema: Schema): z.output<Schema> | undefined {
  const text = ifPresent(() => readFileSync(file, 'utf8'));
  if (text === undefined) return undefined;
  const value = tryJson(text);
  checkFormat(file, value);
  const parsed = schema.safeParse(value);
  if (!parsed.success) throw new DamagedRecord(`The record ${file} is damaged. Restore it from a backup or delete it.`);
  return parsed.data;
}

/** Adds a line to a log. The newline comes first, so that a line cut short by a crash never spoils the next. */
export function appendLine(file: string, entry: object): void {
  writing(file, () => appendFileSync(file, `\n${JSON.stringify({ format: FORMAT, ...entry })}`, { mode: 0o600 }));
}

/** The whole lines of a log, still unparsed, so that a page of a long log parses only that page. */
export function readLines(file: string): string[] {
  const text = ifPresent(() => readFileSync(file, 'utf8')) ?? '';
  const lines = text.split('\n').filter(Boolean);
  // The last line may be in the middle of being written.
  if (tryJson(lines.at(-1) ?? '') === undefined) lines.pop();
  return lines;
}

/** Parses lines of `file`, passing over damaged ones. */
export function parseLines<Schema extends z.ZodType>(
  file: string,
  lines: string[],
  schema: Schema,
): z.output<Schema>[] {
  return lines.flatMap((line) => {
    const value = tryJson(line);
    checkFormat(file, value);
    const parsed = schema.safeParse(value);
    return parsed.success ? [parsed.data] : [];
  });
}
