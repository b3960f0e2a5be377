import { Command, CommanderError } from 'commander';
import { openAgents } from '../agents/index.ts';
import { VERSION } from '../common/about.ts';
import { messageOf } from '../common/errors.ts';
import { lazy } from '../common/lazy.ts';
import { exitAfter } from '../common/shutdown.ts';
import { compactJson } from '../common/text.ts';
import type { Settings } from '../settings/settings.ts';
import { changesCommand } from './commands/changes.ts';
import { configCommand } from './commands/config.ts';
import { doctorCommand } from './commands/doctor.ts';
import { guardCommand } from './commands/guard.ts';
import { handoffCommands } from './commands/handoff.ts';
import { housekeepingCommands } from './commands/housekeeping.ts';
import { listCommand } from './commands/list.ts';
import { reportCommand } from './commands/report.ts';
import { respondCommand } from './commands/respond.ts';
import { runCommands } from './commands/runs.ts';
import { transcriptCommand } from './commands/transcript.ts';
import { watchCommand } from './commands/watch.ts';
import { type Cli, EXIT } from './context.ts';
import { drive } from './detach.ts';
import { forCli } from './render.ts';
import { inert, print, remark } from './terminal.ts';

const COMMANDS = [
  runCommands,
  respondCommand,
  watchCommand,
  listCommand,
  transcriptCommand,
  changesCommand,
  reportCommand,
  handoffCommands,
  housekeepingCommands,
  configCommand,
  guardCommand,
  doctorCommand,
];

const EPILOGUE = `
Without a command it serves MCP on stdio.
Exit codes: ${Object.entries(EXIT)
  .map(([state, code]) => `${code} ${state}`)
  .join(', ')}.`;

/** Runs one command and exits. `self` is the command that runs this program. */
export async function runCli(settings: Settings, self: string[], argv: string[]): Promise<void> {
  let isDetached = false;
  const agents = lazy(() => openAgents(settings, { self, isDetached }));
  const exit = exitAfter(async () => agents.peek()?.close());
  // The reader of a pipe, such as `head`, has seen enough.
  process.stdout.on('error', () => exit(0));

  const program = new Command('gsa')
    .description('Delegate coding tasks to guarded, verified sub-agents on GLM or NVIDIA NIM.')
    .version(VERSION)
    .option('--json', 'print JSON')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: (text, write) => write(inert(text)) })
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  const cli: Cli = {
    settings,
    self,
    agents,
    get json() {
      return program.opts().json === true;
    },
    output: (value, forPeople) => print(cli.json ? compactJson(value) : forPeople()),
  };
  for (const add of COMMANDS) add(program, cli);
  program
    .command('reap <session-root> <owner>', { hidden: true })
    .action((sessionRoot: string, owner: string) => openAgents({ ...settings, sessionRoot }, { self }).reap(owner));
  program.command('drive', { hidden: true }).action(() => {
    isDetached = true;
    return drive(agents());
  });

  try {
    await program.parseAsync(argv);
  } catch (error) {
    const wasHelp = error instanceof CommanderError && error.exitCode === 0;
    process.exitCode = wasHelp ? 0 : EXIT.refused;
    if (cli.json && !wasHelp) print(compactJson({ error: forCli(messageOf(error)) }));
    else if (!(error instanceof CommanderError)) remark(`gsa: ${forCli(messageOf(error))}`);
  }
  // Exiting would drop what a slow reader has yet to take from the pipe.
  process.stdout.write('', () => exit(Number(process.exitCode ?? 0)));
}
