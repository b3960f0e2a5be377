import type { Assignment, Command, Function as FunctionNode, Redirection } from 'unbash';
import { Call, type RunOptions } from '../commands/call.ts';
import { isKnownProgram, judgeProgram } from '../commands/programs.ts';
import { scriptText } from '../commands/scripts.ts';
import { lookInside } from '../commands/tasks.ts';
import type { Inspection } from '../inspection.ts';
import { contentMark, derived, isOpaque, SECRET, UNKNOWN } from '../marks.ts';
import { BUILTINS } from './builtins.ts';
import { checkVariable } from './environment.ts';
import type { Expander } from './expand.ts';
import { assign, either, LOCALS, type Outcome, restore, type World } from './world.ts';

/** What a single command needs from the interpreter. */
export interface Shell {
  readonly inspection: Inspection;
  readonly jumps: World[];
  expander(world: World, stdin?: string): Expander;
  /** Judges shell text as if it ran in `world`. */
  source(text: string, world: World, stdin?: string): Outcome;
  run(node: FunctionNode['body'], world: World, stdin: string | undefined): Outcome;
  catchJumps(block: () => Outcome): Outcome;
}

export function runCommand(shell: Shell, node: Command, world: World, stdin: string | undefined): Outcome {
  const expander = shell.expander(world, stdin);
  const argv = (node.name ? [node.name, ...node.args] : []).flatMap((arg) => {
    if (arg.type === 'Word') return expander.fields(arg);
    const values = valuesOf(arg, expander);
    return `${arg.name}${arg.append ? '+' : ''}=${values.length === 1 && !arg.index ? values[0] : derived(values.join(''))}`;
  });
  const assignments = node.prefix.filter((item) => item.type === 'Assignment');
  const prepared = assignments.reduce((next, item) => {
    const current = shell.expander(next, stdin);
    const values = valuesOf(item, current);
    const before = item.append ? (current.lookUp(item.name) ?? []) : [];
    const all = item.value.type === 'Word' ? [(before[0] ?? '') + values[0]] : [...before, ...values];
    return checkedAssign(shell, next, item.name, item.index ? [derived(all.join(''))] : all, argv.length > 0);
  }, world);

  return redirected(shell, node.redirects, world, stdin, (input) => {
    // `$(< file)` prints the file.
    if (argv.length === 0) return either(prepared, node.redirects.length > 0 ? input : '');
    const outcome = invoke(shell, argv, prepared, input);
    const names = assignments.map(({ name }) => name);
    const undo = (after: World) => (after === prepared ? world : restore(after, world, names));
    return { ...outcome, ok: outcome.ok.map(undo), failed: outcome.failed.map(undo) };
  });
}

function valuesOf({ value, index }: Assignment, expander: Expander): string[] {
  if (index) expander.scan(index);
  return value.type === 'Word' ? [expander.text(value)] : value.elements.flatMap((word) => expander.fields(word));
}

export function checkedAssign(shell: Shell, world: World, name: string, values: string[], exported = false): World {
  checkVariable(makeCall(shell, [name], world, undefined), name, values.join(' '));
  shell.inspection.budget.spend(values.length + world.variables.size / 10);
  return assign(world, name, values, exported);
}

/** Judges redirections, feeds their input to `command`, and notes what it leaves in files. */
export function redirected(
  shell: Shell,
  redirects: readonly Redirection[],
  world: World,
  stdin: string | undefined,
  command: (stdin: string | undefined) => Outcome,
): Outcome {
  const { inspection } = shell;
  const expander = shell.expander(world, stdin);
  const sinks: { file: string; append: boolean }[] = [];
  let input = stdin;
  for (const redirect of redirects) {
    const descriptor = redirect.descriptor?.type === 'FileDescriptor' ? redirect.descriptor.value : undefined;
    const feed = (text: string) => {
      input = descriptor ? derived(text) : text;
    };
    if (redirect.type === 'HereDoc')
      feed(redirect.body?.parts ? expander.join(redirect.body.parts) : hereText(redirect));
    else if (redirect.type === 'HereString') feed(`${expander.text(redirect.target)}\n`);
    else {
      const { operator, target } = redirect;
      for (const spelled of target ? expander.fields(target) : []) {
        if (operator.endsWith('&') && /^(\d+-?|-)$/.test(spelled)) continue;
        inspection.touch(operator === '<' ? 'read' : operator === '<>' ? 'edit' : 'write', spelled, world.cwd);
        if (/^&?>[|&]?$/.test(operator)) inspection.touch('overwrite', spelled, world.cwd);
        const file = inspection.disk.resolve(spelled, world.cwd);
        if (operator.startsWith('<'))
          feed(file === '/dev/null' ? '' : (inspection.disk.written(file) ?? contentMark('disk', file)));
        else if (descriptor !== 2) sinks.push({ file, append: operator.endsWith('>>') });
      }
    }
  }
  const outcome = command(input);
  for (const { file, append } of sinks) {
    if (file === '/dev/null') continue;
    if (outcome.output.includes(SECRET)) inspection.flag('may-hold-secrets', file);
    inspection.store(file, outcome.output, append);
  }
  return sinks.some(({ file }) => !file.startsWith('/dev/std')) ? { ...outcome, output: '' } : outcome;
}

function hereText({ body, delimiter }: Extract<Redirection, { type: 'HereDoc' }>): string {
  const text = body?.text ?? '';
  return delimiter?.quoted ? text : text.replace(/\\\n|\\([$`\\])/g, '$1');
}

function invoke(shell: Shell, argv: string[], world: World, stdin: string | undefined, functions = true): Outcome {
  const call = makeCall(shell, argv, world, stdin);
  shell.inspection.scope.onCommand?.(call);
  const work = () => dispatch(shell, call, world, functions);
  // A function must not pass for the allowed program whose name it takes.
  return functions && world.functions.has(argv[0] ?? '') ? work() : shell.inspection.judging(call, work);
}

function dispatch(shell: Shell, call: Call, world: World, functions: boolean): Outcome {
  const { argv, stdin } = call;
  const [name = '', ...args] = argv;
  const definition = functions ? world.functions.get(name) : undefined;
  if (definition) {
    // The function may not be defined on every way here, so the program that it hides is judged too.
    if (isKnownProgram(name)) judgeProgram(call);
    if (BUILTINS.has(name)) call.flag('changes-execution');
    const outcome = shell.catchJumps(() =>
      shell.run(definition.body, assign(assign(world, LOCALS, []), '@', args), stdin),
    );
    const leave = (after: World) => leaveFunction(after, world);
    return { ...outcome, ok: outcome.ok.map(leave), failed: outcome.failed.map(leave) };
  }
  switch (name) {
    case 'eval':
      return shell.source(args.join(' '), world, stdin);
    case 'source':
    case '.':
      if (/(^|[/.])env(\.\w+)?$/.test(args[0] ?? '') && !/^[~/]/.test(args[0] ?? '')) call.flag('may-hold-secrets');
      else {
        const text = scriptText(call, args[0] ?? '');
        if (text !== undefined) return shell.source(text, assign(world, '@', args.slice(1)), stdin);
      }
      return either(world);
    case 'builtin':
    case 'command': {
      if (/^-p?[vV]/.test(args[0] ?? '')) return either(world, `/usr/bin/${args[1]}\n`);
      const inner = args.slice(/^(-p|--)$/.test(args[0] ?? '') ? 1 : 0);
      return inner.length > 0
        ? shell.inspection.budget.nested(() => invoke(shell, inner, world, stdin, false))
        : either(world);
    }
    case 'break':
    case 'continue':
    case 'return':
      shell.jumps.push(world);
      return { ok: [], failed: [], output: '' };
    default:
      return BUILTINS.get(name)?.(call, world) ?? either(world, judgeProgram(call));
  }
}

function leaveFunction(after: World, caller: World): World {
  const locals = after.variables.get(LOCALS)?.values ?? [];
  // Where branches disagree on what is local, any variable that changed may hold either value.
  const changed = [...after.variables].filter(([name, variable]) => caller.variables.get(name) !== variable);
  const blurred = locals.some(isOpaque)
    ? changed.reduce((next, [name]) => assign(next, name, [UNKNOWN]), after)
    : after;
  return restore(blurred, caller, ['@', LOCALS, ...locals]);
}

function makeCall(shell: Shell, argv: string[], world: World, stdin: string | undefined): Call {
  const { inspection } = shell;
  const inside = ({ cwd, env = [] }: RunOptions): World => {
    const moved = cwd === undefined ? world : { ...world, cwd: /^[/~]/.test(cwd) ? cwd : `${world.cwd}/${cwd}` };
    return env.reduce((next, [name, value]) => checkedAssign(shell, next, name, [value], true), moved);
  };
  return new Call(inspection, argv, world.cwd, stdin, {
    variable: (name) => shell.expander(world).lookUp(name)?.[0],
    call: (inner, runOptions) => makeCall(shell, inner, inside(runOptions), runOptions.stdin ?? stdin),
    knows: isKnownProgram,
    run: (call) => inspection.budget.nested(() => inspection.judging(call, () => judgeProgram(call))),
    lookInside,
    shell: (text, runOptions) => {
      const parent = inside(runOptions);
      // A new shell sees only what was exported, or was in the environment before.
      const inherited = [...parent.variables].filter(
        ([name, { exported }]) => exported || runOptions.sameShell || name === 'HOME' || name in inspection.scope.env,
      );
      const child = assign(
        { ...parent, stack: [], variables: new Map(inherited) },
        '@',
        runOptions.args?.slice(1) ?? [],
      );
      const named = assign(child, '0', runOptions.args?.slice(0, 1) ?? [UNKNOWN]);
      return inspection.budget.nested(() => shell.source(text, named, runOptions.stdin ?? stdin).output);
    },
  });
}
