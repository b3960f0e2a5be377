import { messageOf } from './errors.ts';

let write: ((line: string) => void) | undefined;

/** Turns the log of `GSA_DEBUG` on, for this process. Each line passes through `redact`. */
export function startDebugLog(redact: (text: string) => string): void {
  write = (line) => process.stderr.write(`gsa ${new Date().toISOString()} ${JSON.stringify(redact(line))}\n`);
}

/** Notes a step, or an error that is not passed on. */
export function debug(subject: string, detail?: unknown): void {
  write?.(detail === undefined ? subject : `${subject}: ${messageOf(detail)}`);
}

/** A `catch` handler for work that may fail without consequence. */
export const logFailure =
  (subject: string) =>
  (error: unknown): undefined =>
    void debug(subject, error);
