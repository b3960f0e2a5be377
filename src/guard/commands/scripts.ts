import path from 'node:path';
import { parseOptions } from '../../common/options.ts';
import { FETCHED, isOpaque, SECRET, UNKNOWN } from '../marks.ts';
import { checkArguments } from './arguments.ts';
import type { Call, Rule, Rules } from './call.ts';
import { checkCode } from './inline-code.ts';
import { checkSubcommands, checkTask, taskRunner } from './tasks.ts';

/** A framework's own entry point, whose operands name tasks. */
const FRAMEWORK_SCRIPT = /(^|\/)(manage\.py|setup\.py|artisan|bin\/console)$/;

/** Judges running a file. Returns its text if this same call wrote it, or sends it on standard input. */
export function scriptText(call: Call, file: string): string | undefined {
  if (file === '-' || file === '/dev/stdin') return call.stdin;
  if (/^(https?|npm|jsr):/.test(file)) return FETCHED;
  call.touch('use', file);
  const text = isOpaque(file) ? undefined : call.written(file);
  if (text === undefined) checkTask(call, path.parse(file).name);
  return text;
}

/** Judges a program of the project's own, which is trusted like its tests unless this call wrote it. */
export function runFile(call: Call): string | undefined {
  const text = scriptText(call, call.argv[0] ?? '');
  if (text !== undefined && !/^#!.*\b(python|node|ruby|perl|php|deno|bun|tsx)/.test(text))
    return call.shell(text, { args: call.argv });
  if (text !== undefined) checkCode(call, text);
  checkScriptArguments(call, call.argv[0]);
  return undefined;
}

function checkScriptArguments(call: Call, script = ''): unknown {
  if (path.basename(script) === 'setup.py' && call.args.includes('upload')) call.flag('publish');
  if (FRAMEWORK_SCRIPT.test(script)) return taskRunner(call);
  return checkSubcommands(call);
}

const shell: Rule = (call) => {
  const args = call.args.map((arg) => arg.replace(/^\+(?=[a-zA-Z]+$)/, '-'));
  const options = parseOptions(args, '-o -O --rcfile --init-file', true);
  const [first = '-', ...rest] = options.operands;
  if (options.has('-i -O --rcfile --init-file')) call.flag('changes-execution');
  if (options.has('-c')) return call.shell(first, { args: rest });
  if (options.has('-n')) return call.touch('read', options.operands);
  const piped = options.has('-s') || first === '-';
  const text = scriptText(call, piped ? '-' : first);
  if (text !== undefined)
    return call.shell(text, {
      args: options.has('-s') ? [UNKNOWN, ...options.operands] : [first, ...rest],
      stdin: piped ? '' : call.stdin,
    });
  return checkScriptArguments(call.with({}, rest));
};

/** An interpreter whose options in `inline` take code, and whose first operand is otherwise a script. */
const interpreter =
  (inline: string, valued = ''): Rule =>
  (call) => {
    const options = parseOptions(call.args, `${inline} ${valued}`, true);
    const code = options.values(inline);
    for (const text of code) checkCode(call, text);
    for (const file of options.values('-r --require --import'))
      checkCode(call, file.startsWith('data:') ? UNKNOWN : (scriptText(call, file) ?? ''));
    if (/^(perl|ruby)/.test(call.name) && options.has('-i -p -n'))
      return call.touch(options.has('-i') ? 'edit' : 'read', options.operands);
    if (code.length > 0 || options.has('--test --check')) return checkArguments(call.with({}, options.operands));
    const [file = '-', ...rest] = options.operands;
    checkCode(call, scriptText(call, file) ?? '');
    return checkScriptArguments(call.with({}, rest), file);
  };

/** Node, and the programs that run JavaScript as it does. */
export const javascript = interpreter(
  '-e --eval -p --print -pe',
  '-r --require --import --loader --env-file --input-type --test-name-pattern --test-reporter --tsconfig',
);

/** `s/a/b/` is no code, unless its `e` flag makes it so. */
const SUBSTITUTION = /\bs([/|#!])(?:\\.|(?!\1)[^\\]){0,2000}\1(?:\\.|(?!\1)[^\\]){0,2000}\1[gimsxr]*(?![a-z])/g;

export const SCRIPTS: Rules = {
  'bash sh zsh dash ksh ash': shell,
  'python pypy py ipython': (call) => {
    const at = call.args.findIndex(
      (arg) =>
        /^-[BuIEsO]*m/.test(arg) ||
        (!arg.startsWith('-') && !/^-[WX]$/.test(call.args[call.args.indexOf(arg) - 1] ?? '')),
    );
    const glued = /^-[BuIEsO]*m(.*)/.exec(call.args[at] ?? '')?.[1];
    if (glued === undefined) return interpreter('-c', '-W -X')(call);
    return call.run(['python-module', ...(glued ? [glued] : []), ...call.args.slice(at + 1)]);
  },
  'node nodejs tsx ts-node vite-node babel-node': (call) => {
    const at = call.args.indexOf('--run');
    return at >= 0 ? checkTask(call, call.args[at + 1] ?? '') : javascript(call);
  },
  'perl ruby': (call) => {
    const args = call.args.map((arg) =>
      arg.startsWith('-')
        ? arg.replace(/^(-[\dpnlaw]*i)[.~].*/, '$1')
        : call.inspection.budget.pay(arg).length < 5000
          ? arg.replace(SUBSTITUTION, (all) => (/[@$#]\{[[\\]/.test(all) ? all : '1'))
          : arg,
    );
    return interpreter('-e -E', '-I -M -r -F')(call.with({}, args));
  },
  r: (call) => {
    if (call.args[0] !== 'CMD') return interpreter('-e')(call);
    return /^(check|build)$/.test(call.args[1] ?? '') ? checkArguments(call) : call.flag('unknown-command');
  },
  php: (call) => (/^(-i|--info)$/.test(call.args[0] ?? '') ? SECRET : interpreter('-r', '-d -S -t -c')(call)),
  'lua luajit rscript julia elixir groovy': interpreter('-e --eval', '-S'),
};
