import { unlinkSync } from 'node:fs';
import path from 'node:path';
import { nanoid } from 'nanoid';
import * as z from 'zod';
import { attempt, namesIn } from '../common/files.ts';
import { readRecord, writeRecord } from './files.ts';

const answerSchema = z.object({ allow: z.boolean(), reason: z.string().optional(), remember: z.boolean().optional() });

type Answer = z.infer<typeof answerSchema>;

/** Of the processes that try, exactly one removes a file. */
const removed = (file: string) => attempt(() => unlinkSync(file) ?? true) ?? false;

/**
 * Carries answers to one request from other processes to the one that drives the run. The driver takes an answer, and
 * its sender withdraws it, by removing its file. So the sender always knows whether it counted.
 */
export class Answers {
  readonly #prefix: string;

  constructor(
    private readonly folder: string,
    requestId: string,
  ) {
    this.#prefix = `${requestId.replace(/\W/g, '-')}.`;
  }

  /** Gives the function that withdraws it, which is false if the answer was taken. */
  offer(answer: Answer): () => boolean {
    const file = path.join(this.folder, `${this.#prefix}${Date.now()}-${nanoid(8)}.json`);
    writeRecord(file, answer);
    return () => removed(file);
  }

  /** The earliest answer on offer. The others stay for their senders to withdraw. */
  take(): Answer | undefined {
    const names = namesIn(this.folder).filter((name) => name.startsWith(this.#prefix) && name.endsWith('.json'));
    for (const file of names.sort().map((name) => path.join(this.folder, name))) {
      const answer = attempt(() => readRecord(file, answerSchema));
      if (answer && removed(file)) return answer;
    }
    return undefined;
  }
}
