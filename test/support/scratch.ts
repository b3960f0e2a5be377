import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { writeFiles } from './folders.ts';

export * from './folders.ts';

/** A folder with the given files, removed when the current test ends. */
export function scratch(files = {}) {
  const folder = realpathSync(mkdtempSync(path.join(tmpdir(), 'gsa-test-')));
  // The watchdog of a server that has just ended may still be writing here.
  onTestFinished(() => vi.waitFor(() => rmSync(folder, { recursive: true, force: true }), 20_000));
  writeFiles(folder, files);
  return folder;
}

/** A scratch folder of programs, from `{ name: 'shell script' }`. */
export function programs(scripts) {
  const folder = scratch();
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(path.join(folder, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return folder;
}
