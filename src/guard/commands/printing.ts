import path from 'node:path';
import { parseOptions } from '../../common/options.ts';
import type { Budget } from '../budget.ts';
import { derived, ENDLESS, isOpaque, PLAIN, UNKNOWN } from '../marks.ts';
import type { Rules } from './call.ts';
import { checkOptions } from './files.ts';

/** Numeric escapes can spell anything, so they count as unknown. */
function unescaped(text: string): string {
  return text.replace(
    /\\(.)/gs,
    (all, letter: string) => ({ n: '\n', t: '\t', '\\': '\\' })[letter] ?? (/[\dxuUc]/.test(letter) ? UNKNOWN : all),
  );
}

export function printf([format = '', ...values]: string[], budget: Budget): string {
  let text = '';
  let used = 0;
  for (let before = -1; used > before && (before < 0 || used < values.length); ) {
    before = used;
    text += budget.pay(unescaped(format)).replace(/%[-+ #\d.*]{0,12}([a-zA-Z%])/g, (all, kind: string) => {
      if (kind === '%') return '%';
      const value = values[used++] ?? '';
      return all === '%s' ? value : /[dif]/.test(kind) ? PLAIN : derived(value);
    });
  }
  return text;
}

/** Programs that touch no file's content, and what they print. */
export const PRINTING: Rules = {
  echo: ({ args }) => {
    const flags = /^-[neE]+$/.test(args[0] ?? '') ? (args[0] ?? '') : '';
    const text = args.slice(flags ? 1 : 0).join(' ');
    return (flags.includes('e') ? unescaped(text) : text) + (flags.includes('n') ? '' : '\n');
  },
  printf: (call) => printf(call.args, call.inspection.budget),
  pwd: ({ cwd }) => `${cwd}\n`,
  dirname: ({ args }) =>
    `${path.dirname(args.at(-1) ?? '').replace(/^\.$/, isOpaque(args.join('')) ? UNKNOWN : '.')}\n`,
  basename: ({ args }) => `${path.basename(args[0] ?? '', args[1])}\n`,
  'realpath readlink': (call) => {
    const target = call.args.at(-1) ?? '';
    return isOpaque(target) ? UNKNOWN : `${call.resolve(target)}\n`;
  },
  'which type whereis': ({ args }) => `/usr/bin/${args.at(-1)}\n`,
  date: (call) => {
    const options = checkOptions(call, { values: '-d --date -r -I', reads: '-f --file' });
    if (options.has('-s --set') || (/^\d{8}/.test(options.operands[0] ?? '') && !options.has('-j')))
      call.flag('privilege');
    return call.args.some((arg) => /^\+.*[/.]{2}|^\+\//.test(arg)) ? UNKNOWN : `${PLAIN}\n`;
  },
  hostname: (call) => (call.args.some((arg) => !arg.startsWith('-')) ? call.flag('privilege') : `${PLAIN}\n`),
  'nproc seq uname arch whoami id uuidgen getconf': () => `${PLAIN}\n`,
  mktemp: (call) => {
    const options = parseOptions(call.args, '-p --suffix');
    const [template] = options.operands;
    const folder =
      options.values('-p --tmpdir')[0] ??
      (template && !options.has('-t --tmpdir') ? undefined : (call.variable('TMPDIR') ?? '/tmp'));
    const file = `${folder ? `${folder}/` : ''}${(template ?? 'tmp.XXX').replace(/X{3,}/, PLAIN)}`;
    call.touch('write', file);
    if (options.has('-d')) call.inspection.disk.noteFolder(call.resolve(file));
    return `${file}\n`;
  },
  man: (call) => void checkOptions(call, { reads: '-l', runs: '-P --pager' }),
  yes: () => ENDLESS,
  ss: (call) => (parseOptions(call.args).has('-K --kill -D --diag') ? call.flag('broad-kill') : undefined),
  'true false : sleep wait': () => '',
  [`expr tr cal uptime free df locale tty tput clear groups lscpu lsb_release sw_vers vm_stat disown ulimit
    umask times sync dirs help whatis apropos numfmt factor netstat ldd logname w who vmstat iostat mpstat lsblk dpkg-query unalias`]:
    () => undefined,
};
