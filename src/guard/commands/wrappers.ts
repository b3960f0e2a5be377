import { leadingAssignments, parseOptions } from '../../common/options.ts';
import { COVERAGE, ENV, PLAIN_WRAPPERS, type WrapperSyntax } from '../../common/wrappers.ts';
import { asPattern, derived, SECRET, UNKNOWN } from '../marks.ts';
import { checkUnlisted } from './arguments.ts';
import type { Rule, Rules } from './call.ts';

/** A program that runs the rest of its arguments, after its own options and `skip` operands. */
const wrapper =
  ({ valued = '', writes = '', skip = 0 }: WrapperSyntax): Rule =>
  (call) => {
    const options = parseOptions(call.args, `${valued} ${writes}`, true);
    checkUnlisted(call, options);
    call.touch('write', options.values(writes));
    const argv = options.operands.slice(skip);
    return argv[0] === '-c' ? call.shell(argv[1] ?? '') : call.run(argv);
  };

/** A program whose operands are each a line of shell. */
const runsEach =
  (valued: string): Rule =>
  (call) => {
    const options = parseOptions(call.args, `${valued} --prepare --setup --cleanup`);
    checkUnlisted(call, options);
    for (const command of [...options.operands, ...options.values('--prepare --setup --cleanup')])
      call.shell(command.replace(/^npm:/, 'npm run '));
  };

/** Debugger commands that only run the program and look at it. Others can start a shell or write files. */
const LOOKS = /^(r|run|bt|backtrace|where|q|quit|c|continue|bt full|info \w+|b(reak)? [\w.:]+|p(rint)? [\w.>*-]+)$/;

const debuggerRun: Rule = (call) => {
  const args = call.args.filter((arg) => !/^--?(batch|b|q|args)$/.test(arg));
  const options = parseOptions(args, '-ex -o', true);
  const commands = options.values('-ex -o');
  const other = args.some((arg) => /^-(?!(ex|o|-)$)/.test(arg));
  if (other || call.stdin || !commands.every((command) => LOOKS.test(command))) call.flag('inline-code');
  return call.run(options.operands);
};

const xargs: Rule = (call) => {
  const args = call.args.map((arg, at) => (at === 0 && arg === '-i' ? '-I{}' : arg));
  const options = parseOptions(args, '-I -J -n -P -L -d -s -E -a --arg-file --max-args --max-procs --delimiter', true);
  call.touch('read', options.values('-a --arg-file'));
  const input = options.has('-a --arg-file') ? UNKNOWN : (call.stdin ?? '');
  const argv = options.operands.length > 0 ? options.operands : ['echo'];
  const [slot] = options.has('-i --replace') ? [options.values('--replace')[0] ?? '{}'] : options.values('-I -J');
  const split = options.has('-d --delimiter') && !options.values('-d --delimiter').includes('\\n');
  const items = split || /['"\\]/.test(input) ? [derived(input)] : input.split(slot ? '\n' : /\s+/).filter(Boolean);
  if (!slot) return call.run([...argv, ...items], { stdin: '' });
  const { budget } = call.inspection;
  const fill = (arg: string, item: string) => arg.replaceAll(slot, () => budget.pay(item.trim()));
  return (items.length > 0 ? items : [UNKNOWN])
    .map((item) =>
      call.run(
        argv.map((arg) => fill(arg, item)),
        { stdin: '' },
      ),
    )
    .join('');
};

export const WRAPPERS: Rules = {
  ...Object.fromEntries(Object.entries(PLAIN_WRAPPERS).map(([names, syntax]) => [names, wrapper(syntax)])),
  'env cross-env': (call) => {
    const options = parseOptions(call.args, ENV.valued, true);
    const { env, argv } = leadingAssignments(options.operands.filter((arg, at) => at > 0 || arg !== '-'));
    const runOptions = { env, cwd: options.values('-C --chdir')[0] };
    const [line] = options.values('-S --split-string');
    if (line !== undefined) return call.shell(['env', line, ...options.operands].join(' '), runOptions);
    return argv.length > 0 ? call.run(argv, runOptions) : SECRET;
  },
  shx: (call) => call.run(call.args.map(asPattern)),
  perf: (call) =>
    /^(stat|record)$/.test(call.args[0] ?? '')
      ? wrapper({ valued: '-e -r -F', writes: '-o --output' })(call.with({}, call.args.slice(1)))
      : call.flag('unknown-command'),
  'gdb lldb': debuggerRun,
  'c8 nyc': (call) =>
    /^(report|check-coverage|merge)$/.test(call.args[0] ?? '') ? undefined : wrapper(COVERAGE)(call),
  dotenv: (call) =>
    call.args.includes('--') ? call.run(call.args.slice(call.args.indexOf('--') + 1)) : call.flag('may-hold-secrets'),
  watch: (call) => call.shell(parseOptions(call.args, '-n --interval', true).operands.join(' ')),
  'concurrently hyperfine': runsEach('-n --names -c -w --warmup -r --runs'),
  xargs,
};
