import path from 'node:path';
import { derived, FETCHED, hasWildcard, isOpaque, SECRET, UNKNOWN } from '../marks.ts';
import { ARCHIVES } from './archives.ts';
import { byName, type Call, type Rule } from './call.ts';
import { DEV_TOOLS } from './dev-tools.ts';
import { EDITORS } from './editors.ts';
import { FILES } from './files.ts';
import { GIT } from './git.ts';
import { NETWORK } from './network.ts';
import { PACKAGES } from './packages.ts';
import { PRINTING } from './printing.ts';
import { runFile, SCRIPTS } from './scripts.ts';
import { SEARCH } from './search.ts';
import { SERVICES } from './services.ts';
import { SYSTEM } from './system.ts';
import { checkSubcommands, checkTask, TASKS } from './tasks.ts';
import { WRAPPERS } from './wrappers.ts';

/** `python -m name` runs a known tool, or a module of the project's own. */
const pythonModule: Rule = (call) => {
  const [name = ''] = call.args;
  const program = [name, name.replaceAll('_', '-')].find((spelling) => isKnownProgram(spelling.toLowerCase()));
  if (program) return call.run([program, ...call.args.slice(1)]);
  if (
    isOpaque(name) ||
    /^(pip\.|(smtp|ftp|telnet)lib|urllib|httpie|webbrowser|ensurepip|runpy|pdb|code$|(zip|tar)file)/.test(name)
  )
    call.flag('unknown-command', name);
  checkTask(call, name);
  return checkSubcommands(call.with({}, call.args.slice(1)));
};

const PROGRAMS: ReadonlyMap<string, Rule> = byName({
  ...PRINTING,
  ...FILES,
  ...ARCHIVES,
  ...SEARCH,
  ...EDITORS,
  ...GIT,
  ...NETWORK,
  ...SYSTEM,
  ...WRAPPERS,
  ...SCRIPTS,
  ...DEV_TOOLS,
  ...TASKS,
  ...PACKAGES,
  ...SERVICES,
  'python-module': pythonModule,
});

/** Where a project keeps the programs that it installs. */
const PROJECT_PROGRAMS = ['node_modules/.bin', '.venv/bin', 'venv/bin', 'vendor/bin'];

/** `python3.12`, `gcc-14`, `mkfs.ext4` and, under WSL, `git.exe` go by the name without the suffix. */
function ruleFor(name: string): Rule | undefined {
  return PROGRAMS.get(name) ?? PROGRAMS.get(name.slice(0, 100).replace(/-?[\d.]+$|\.exe$|(?<=^mkfs)\..*/, ''));
}

export function isKnownProgram(name: string): boolean {
  return ruleFor(name) !== undefined;
}

/** Judges running a program, and returns what is known of its output. */
export function judgeProgram(call: Call): string {
  call.inspection.scope.onCommand?.(call);
  const output = applyRule(call);
  if (output === SECRET && call.inspection.isPreapproved) return UNKNOWN;
  return typeof output === 'string' ? output : derived(call.stdin);
}

/** A virtual environment's `python` is a link to an interpreter that may be installed anywhere. */
function isEnvironmentsPython(call: Call): boolean {
  const settings = call.resolve(`${path.dirname(call.argv[0] ?? '')}/../pyvenv.cfg`);
  return /^(python|pypy)[\d.]*$/.test(call.name) && call.inspection.disk.stat(settings) !== undefined;
}

function applyRule(call: Call): unknown {
  const { disk, zones, scope } = call.inspection;
  const [program = ''] = call.argv;
  if (program.includes(FETCHED)) return call.flag('fetch-and-run', 'This command');
  if (isOpaque(program) || (hasWildcard(program) && !/\/.*\.\w+$/.test(program))) return call.flag('unresolved');
  const rule = ruleFor(call.name);
  if (program.includes('/')) {
    const [place] = disk.places(program, call.cwd);
    const outside = zones.of(place).zone === 'outside';
    // A link to a system program is that program, whatever the link is called.
    const real = outside ? ruleFor(path.basename(place.path)) : undefined;
    const installed = outside || /(^|\/)\.?bin\/|w$/.test(program);
    if (disk.written(place.path) !== undefined || (!installed && !real) || (!outside && !rule)) return runFile(call);
    if (!rule && !real && /(node_modules|venv|vendor)\//.test(place.path)) return runFile(call);
    if (!zones.isToolchain(place.path) && !isEnvironmentsPython(call)) call.touch('use', program);
    if (!rule && real) return call.run([place.path, ...call.args]);
  }
  if (/^(--version|--help|version --client)$/.test(call.args.join(' '))) return undefined;
  const searchPath = call.variable('PATH') ?? '';
  if (searchPath !== (scope.env.PATH ?? '') && !program.includes('/')) {
    // A file that this call wrote may now hide the program of that name.
    const files = searchPath.split(':').map((folder) => call.resolve(`${folder || '.'}/${program}`));
    if (files.some((file) => disk.written(file) !== undefined)) call.flag('changes-execution');
    for (const file of files) if (disk.written(file) !== undefined) call.run([file, ...call.args]);
  }
  if (rule) return rule(call);
  const local = [call.cwd, scope.workspace].some((root) =>
    PROJECT_PROGRAMS.some((folder) => disk.stat(`${root}/${folder}/${program}`)),
  );
  if (!local) call.flag('unknown-command');
  checkTask(call, call.name);
  return checkSubcommands(call);
}
