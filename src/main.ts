#!/usr/bin/env node
import { fileURLToPath } from 'node:url';
import { startDebugLog } from './common/debug.ts';
import { loadSettings } from './settings/settings.ts';

if (process.platform === 'win32') {
  console.error('glm-subagent-mcp does not run on native Windows. Install and start it in WSL 2.');
  process.exit(2);
}

// Each surface is loaded only when it is used, which keeps start-up short.
const settings = loadSettings(process.env, process.cwd());
const self = [process.execPath, fileURLToPath(import.meta.url)];
if (settings.debug) startDebugLog(new (await import('./secrets/redactor.ts')).Secrets(settings).server.redact);

if (process.argv.length <= 2) await (await import('./mcp/server.ts')).serve(settings, self);
else await (await import('./cli/program.ts')).runCli(settings, self, process.argv);
