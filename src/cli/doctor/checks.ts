import { accessSync, constants } from 'node:fs';
import { execa } from 'execa';
import { checkKey, checkSandbox, checkSettings, resolveWorkspace } from '../../agents/preflight.ts';
import { findGit } from '../../changes/projects.ts';
import { checkClaude } from '../../child/binary.ts';
import { messageOf, Refusal } from '../../common/errors.ts';
import { pathFolders } from '../../common/programs.ts';
import { oneLine } from '../../common/text.ts';
import { writing } from '../../store/files.ts';
import type { Cli } from '../context.ts';
import { proveDenial, runLive } from './trial.ts';

export interface Check {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  /** What was found, and the fix if it is not ok. */
  detail: string;
}

/** Gives what it found. It throws for a failure. */
type Probe = () => string | { warning: string } | Promise<string | { warning: string }>;

function probesFor(cli: Cli): Record<string, Probe> {
  const { settings } = cli;
  const { machine } = cli.agents();
  const version = async (program: string) => {
    const { stdout } = await execa(program, ['--version'], {
      env: machine.environment,
      extendEnv: false,
      timeout: 20_000,
    }).catch((error) => {
      throw new Refusal(`${program} does not run (${oneLine(messageOf(error), 200)}). Install it again.`);
    });
    return `${oneLine(stdout.split('\n')[0] ?? '', 80)} at ${program}`;
  };
  return {
    node() {
      if (Number.parseInt(process.versions.node, 10) < 20)
        throw new Refusal(`Node ${process.version} is too old. Install Node 20 or later.`);
      return process.version;
    },
    git: () => version(findGit(pathFolders(settings.env.PATH))),
    bash: () => version(machine.bash()),
    async claude() {
      const found = await checkClaude(settings, machine.environment);
      return `${found.version} at ${found.program}`;
    },
    settings() {
      checkSettings(settings);
      return settings.supervisor === 'off'
        ? { warning: 'The guard is off. Unset GSA_SUPERVISOR to turn it on.' }
        : 'valid';
    },
    async key() {
      checkKey(settings, settings.provider);
      const blocked = (await machine.relay()).blocked(settings.provider);
      return blocked ? { warning: blocked } : `provider ${settings.provider} is set up`;
    },
    workspace: () => resolveWorkspace(settings),
    storage() {
      writing(machine.layout.agents, () => accessSync(settings.sessionRoot, constants.W_OK));
      return settings.sessionRoot;
    },
    async sandbox() {
      await checkSandbox(machine);
      const { kind, problem = 'It is switched off. Unset GSA_SANDBOX to turn it on.' } = await machine.sandbox();
      return kind === 'none' ? { warning: problem } : `${kind} confines`;
    },
    denial: () => proveDenial(cli),
  };
}

export async function examine(cli: Cli, live: boolean): Promise<Check[]> {
  const checks: Check[] = [];
  for (const [name, probe] of Object.entries<Probe>({ ...probesFor(cli), ...(live && { live: () => runLive(cli) }) })) {
    try {
      const found = await probe();
      checks.push(
        typeof found === 'string'
          ? { name, status: 'ok', detail: found }
          : { name, status: 'warn', detail: found.warning },
      );
    } catch (error) {
      checks.push({ name, status: 'fail', detail: messageOf(error) });
    }
  }
  return checks;
}
