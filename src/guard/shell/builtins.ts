import path from 'node:path';
import { parseOptions } from '../../common/options.ts';
import { isInside } from '../../common/paths.ts';
import { byName, type Call } from '../commands/call.ts';
import { printf } from '../commands/printing.ts';
import { derived, hasMark, isOpaque, PLAIN, SECRET, UNKNOWN } from '../marks.ts';
import { checkVariable, hidesSubstitution } from './environment.ts';
import { assign, either, LOCALS, type Outcome, succeeds, type World } from './world.ts';

/** A command that changes the state of the shell itself. */
type Builtin = (call: Call, world: World) => Outcome;

function enter(call: Call, world: World, target: string, stack = world.stack): Outcome {
  const { disk, scope } = call.inspection;
  const moved = (cwd: string): World => ({ ...assign(world, 'OLDPWD', [world.cwd]), cwd, stack });
  if (isOpaque(target) || (isOpaque(world.cwd) && !target.startsWith('/'))) {
    return { ok: [moved(UNKNOWN)], failed: [world], output: '' };
  }
  const [place] = disk.places(target, world.cwd);
  // `cd` takes `..` by the letter, and other programs by the disk. Where a link makes the two differ, judge both.
  const logical = path.resolve(world.cwd, target);
  const folders = disk.resolve(logical, '/') === place.path ? [logical] : [logical, place.path];
  // The way out stays in the path, so that what follows is still seen to have climbed out of the workspace.
  const spell = (folder: string) =>
    place.viaWorkspace && !isInside(scope.workspace, folder)
      ? `${scope.workspace}/${path.relative(scope.workspace, folder)}`
      : folder;
  return { ok: folders.map(spell).map(moved), failed: disk.isFolder(place.path) ? [] : [world], output: '' };
}

function destination(call: Call): string {
  const [target = call.variable('HOME')] = parseOptions(call.args).operands;
  return (target === '-' ? call.variable('OLDPWD') : /^\+\d/.test(target ?? '') ? undefined : target) ?? UNKNOWN;
}

function set(call: Call, world: World, name: string, value: string, exported = false): World {
  if (hasMark(name) || hidesSubstitution(name)) call.flag('unresolved');
  const bare = name.replace(/\[.*/s, '');
  checkVariable(call, bare, value);
  call.inspection.budget.spend(world.variables.size / 10);
  return assign(world, bare, [bare === name ? value : derived(value)], exported);
}

const declare: Builtin = (call, world) => {
  const options = parseOptions(call.args);
  if (options.has('-f -F')) return either(world);
  if (options.operands.length === 0 || options.has('-p')) return either(world, SECRET);
  // A reference or a change of case makes later assignments mean something else.
  if (call.name !== 'export' && options.has('-n -l -u')) call.flag('unresolved');
  const exported = call.name === 'export' || options.has('-x');
  const locals = world.variables.get(LOCALS)?.values;
  const names = options.operands.map((operand) => operand.replace(/\+?=.*/s, ''));
  const isLocal = locals && !/^(export|readonly)$/.test(call.name) && !options.has('-g');
  const start = isLocal ? assign(world, LOCALS, [...locals, ...names]) : world;
  return succeeds(
    options.operands.reduce((next, operand) => {
      const [, name = '', append, value] = /^([^=+]*)(\+?)(?:=(.*))?$/s.exec(operand) ?? [];
      const before = next.variables.get(name)?.values;
      if (value !== undefined)
        return set(call, next, name, append ? (call.variable(name) ?? '') + value : value, exported);
      if (isOpaque(name)) call.flag('unresolved');
      return exported ? (before ? assign(next, name, before, true) : next) : assign(next, name, [UNKNOWN]);
    }, start),
  );
};

const read: Builtin = (call, world) => {
  const options = parseOptions(call.args, call.name === 'read' ? '-d -n -N -p -t -u -a' : '-d -n -u -C -c -s -O');
  if (options.has('-C')) call.flag('changes-execution');
  const names = [...options.operands, ...options.values('-a')];
  const lines = (call.stdin ?? UNKNOWN).trim().split('\n');
  // Only a single line, such as the pattern that stands for the output of `find`, gives a single value.
  const exact = lines.length === 1 && names.length <= 1 && !options.has('-u -n -N') && !/[\s\\]/.test(lines[0] ?? '');
  const value = exact ? (lines[0] ?? '') : derived(call.stdin);
  return either(
    (names.length > 0 ? names : ['REPLY', 'MAPFILE']).reduce((next, name) => set(call, next, name, value), world),
  );
};

const TABLE: Record<string, Builtin> = {
  cd: (call, world) => enter(call, world, destination(call)),
  pushd: (call, world) =>
    enter(call, world, call.args.length === 1 ? destination(call) : UNKNOWN, [world.cwd, ...world.stack]),
  popd: (call, world) =>
    enter(call, world, (call.args.length === 0 && world.stack[0]) || UNKNOWN, world.stack.slice(1)),
  'export declare typeset local readonly': declare,
  'read mapfile readarray': read,
  'true :': (_, world) => succeeds(world),
  exit: () => ({ ok: [], failed: [], output: '' }),
  unset: (call, world) =>
    succeeds(parseOptions(call.args).operands.reduce((next, name) => set(call, next, name, ''), world)),
  getopts: (call, world) => either(set(call, assign(world, 'OPTARG', [UNKNOWN]), call.args[1] ?? 'opt', PLAIN)),
  let: (call, world) =>
    either(call.args.reduce((next, term) => set(call, next, term.replace(/[-+*/]*=.*|\+\+|--/gs, ''), PLAIN), world)),
  shift: (call, world) => {
    const all = world.variables.get('@')?.values ?? [];
    const count = Number(call.args[0] ?? 1);
    return either(assign(world, '@', Number.isNaN(count) || all.some(isOpaque) ? [UNKNOWN] : all.slice(count)));
  },
  set: (call, world) => {
    if (call.args.length === 0) return either(world, SECRET);
    const { operands } = parseOptions(
      call.args.map((arg) => arg.replace(/^\+/, '-')),
      '-o',
      true,
    );
    return succeeds(
      operands.length > 0 || call.args.includes('--')
        ? assign(world, '@', call.args.slice(call.args.length - operands.length))
        : world,
    );
  },
  printf: (call, world) => {
    const options = parseOptions(call.args, '-v', true);
    const [name] = options.values('-v');
    const text = printf(options.operands, call.inspection.budget);
    return name === undefined ? either(world, text) : succeeds(set(call, world, name, text));
  },
};

export const BUILTINS: ReadonlyMap<string, Builtin> = byName(TABLE);
