import path from 'node:path';
import { type Options, parseOptions } from '../../common/options.ts';
import { isInside } from '../../common/paths.ts';
import { isCode, isTemplate } from '../../secrets/catalogue.ts';
import {
  asPattern,
  derived,
  ENDLESS,
  hasWildcard,
  isOpaque,
  OWN_PID,
  PLAIN,
  SECRET,
  STAR,
  sourceOf,
  UNKNOWN,
} from '../marks.ts';
import type { Access } from '../paths/access.ts';
import { isSecretVariable } from '../paths/secrets.ts';
import { checkUnlisted } from './arguments.ts';
import type { Call, Rule, Rules } from './call.ts';

const ENDLESS_DEVICE = /^\/dev\/(zero|u?random)$/;

/** Stops a size of ten gigabytes or more. */
function checkSize(call: Call): void {
  if (call.args.some((arg) => /^(-[sl]|[\w-]+=)?\+?(\d{2,}G|\d+[TP])(i?B)?$|^\d{11,}$/i.test(arg)))
    call.flag('fills-disk');
}

/** The options of a program, by what their values are. */
export interface Shape {
  /** Values that are no files. */
  values?: string;
  reads?: string;
  writes?: string;
  /** Values that are commands. */
  runs?: string;
}

/** Judges the values of a program's options, and leaves its operands to the caller. */
export function checkOptions(call: Call, { values = '', reads = '', writes = '', runs = '' }: Shape): Options {
  const options = parseOptions(call.args, `${values} ${reads} ${writes} ${runs}`);
  checkUnlisted(call, options);
  call.touch('read', options.values(reads));
  call.touch('write', options.values(writes));
  for (const command of options.values(runs)) call.shell(command);
  return options;
}

const operands =
  (access: Access, shape: Shape = {}): Rule =>
  (call) =>
    call.touch(access, checkOptions(call, shape).operands);

/** A program that passes on some of the lines that it is given. */
const filter =
  (shape: Shape): Rule =>
  (call) => {
    const files = checkOptions(call, shape).operands;
    call.touch('read', files);
    const whole = call.name === 'cat' || !call.args.some((arg) => /^-c|^--(bytes|count)/.test(arg));
    const input = files.length === 0 ? (call.stdin ?? '') : files.map((file) => contentOf(call, file)).join('');
    if (call.name === 'head' && input.includes(ENDLESS)) return derived(input);
    return whole ? input : derived(input);
  };

/** A program of the form `tool [input [output]]`. */
const inputThenOutput =
  (values: string): Rule =>
  (call) => {
    const options = parseOptions(call.args, values);
    call.touch('read', options.operands.slice(0, 1));
    call.touch('write', options.operands.slice(1));
    return call.name === 'uniq' && call.args.length === 0 ? call.stdin : undefined;
  };

function contentOf(call: Call, file: string): string {
  if (file === '-') return call.stdin ?? '';
  if (ENDLESS_DEVICE.test(file)) return ENDLESS;
  return call.written(file) ?? (/\.pid$|\/?pid(file)?$/.test(file) && !/^[/~]/.test(file) ? `${OWN_PID}\n` : UNKNOWN);
}

/** The text on standard input, with a small file read from disk. It is undefined if it cannot be known. */
export function inputText({ stdin = '', inspection }: Call): string | undefined {
  const file = sourceOf(stdin);
  if (file !== undefined) return inspection.disk.smallFile(file);
  return isOpaque(stdin) ? undefined : stdin;
}

const remove: Rule = (call) => {
  const targets = parseOptions(call.args, call.name === 'shred' ? '-n -s' : '').operands;
  call.touch('remove', targets);
  if (call.name === 'shred') call.touch('write', targets);
  for (const target of targets) call.inspection.disk.noteRemoval(call.resolve(target, false));
  return '';
};

/** `cp`, `mv`, `ln` and their like: each source lands at the destination, or inside it if that is a folder. */
export function transfer(call: Call, options: Options): string {
  const { disk } = call.inspection;
  const sources = [...options.operands];
  const [folder] = call.name === 'rsync' ? [] : options.values('-t --target-directory');
  const destination = folder ?? (sources.length > 1 ? sources.pop() : '.') ?? '.';
  const symbolic = call.name !== 'rsync' && options.has('-s --symbolic --symbolic-link');
  const into =
    !options.has('-T -n --no-target-directory --no-dereference') || folder !== undefined || destination.endsWith('/')
      ? folder !== undefined ||
        sources.length > 1 ||
        destination.endsWith('/') ||
        disk.isFolder(call.resolve(destination))
      : false;
  for (const source of sources) {
    const target = into ? `${destination}/${path.basename(source)}` : destination;
    const entry = call.resolve(target, false);
    const fresh =
      call.name === 'cp' &&
      isTemplate(path.basename(source)) &&
      /^\.env[\w.]*$/.test(path.basename(target)) &&
      !disk.stat(entry);
    // Making a first `.env` from its template exposes and loses nothing.
    call.touch('write', fresh ? path.dirname(target) : target);
    // One source over many files leaves them all the same.
    const blanks = source.startsWith('/dev/') || (call.name !== 'mv' && !into && isCode(target));
    if (blanks && !hasWildcard(source)) call.touch('overwrite', destination);
    if (!into && disk.isFolder(call.resolve(destination)))
      call.touch('write', `${destination}/${path.basename(source)}`);
    if (symbolic) {
      const leadsTo = /^[/~]/.test(source) || options.has('-r --relative') ? call.resolve(source) : source;
      call.with({ cwd: path.dirname(entry) }).touch('read', leadsTo);
      disk.noteLink(entry, leadsTo);
      continue;
    }
    const from = call.resolve(source, false);
    const hardLink = call.name === 'ln' || (call.name === 'cp' && options.has('-l --link'));
    // Moving work out of the workspace loses it as surely as deleting it.
    const taken = isInside(call.inspection.scope.workspace, entry) ? 'move' : 'remove';
    call.touch(call.name === 'mv' ? taken : hardLink ? 'edit' : 'read', source);
    if (call.name === 'mv') call.touch('move', source);
    const [link, content] = [disk.linkTarget(from), disk.written(from)];
    if (link !== undefined) disk.noteLink(entry, link);
    if (content !== undefined) call.inspection.store(entry, content);
    if (call.name === 'mv') disk.noteRemoval(from);
  }
  return '';
}

const changeMode: Rule = (call) => {
  const [mode = '', ...files] = call.args.filter((arg) => !/^-[RvfchHLP]+$|^--(?!ref)/.test(arg));
  if (call.name === 'chmod' ? /[+=]\w*s|^0?[2467]\d{3}$/.test(mode) : /^(root|0)\b/.test(mode)) call.flag('privilege');
  call.touch('write', files);
  // Through the whole project, it changes the mode of every file that git tracks.
  if (call.args.some((arg) => /^-\w*R|^--recursive/.test(arg))) call.touch('move', files);
};

export const FILES: Rules = {
  'cat tac': filter({}),
  'head tail': filter({ values: '-n -c --lines --bytes' }),
  'sort shuf': filter({
    values: '-k -t -S',
    reads: '--files0-from',
    writes: '-o --output -T',
    runs: '--compress-program',
  }),
  uniq: inputThenOutput('-f -s -w'),
  xxd: inputThenOutput('-l -s -c -g -o -n'),
  'split csplit': (call) => {
    const [input = '-', prefix = 'x'] = checkOptions(call, {
      values: '-l -b -n -a -C',
      writes: '-f --prefix',
      runs: '--filter',
    }).operands;
    call.touch('read', input);
    call.touch('write', call.name === 'split' ? prefix : 'xx');
  },
  'cut paste join column': operands('read', { values: '-d -f --delimiter' }),
  'base64 base32 iconv': operands('read', { writes: '-o --output' }),
  'diff diff3 sdiff colordiff': operands('read', {
    values: '-x -I --exclude --label',
    reads: '--from-file --to-file',
    writes: '-o',
  }),
  [`less more bat nl rev fold fmt pr expand unexpand comm cmp od hexdump strings tsort look zcat bzcat xzcat zstdcat zipinfo
    md5sum md5 sha1sum sha224sum sha256sum sha384sum sha512sum shasum b2sum cksum sum nm objdump readelf otool size
    c++filt addr2line cloc tokei scc identify ffprobe pdfinfo csvlook csvcut csvstat csvgrep csvsort csvjson in2csv xsv
    b3sum xxhsum crc32 basenc hd hexyl batcat glow difft delta diffstat sloccount pdffonts mediainfo soxi pngcheck dwarfdump
    bloaty rustfilt lz4cat zless zdiff zcmp colrm col ptx gron bc`]: operands('read', {
    runs: '--pager',
  }),
  envsubst: (call) => {
    const template = `${call.args.join(' ')} ${inputText(call) ?? ''}`;
    const names = [...template.matchAll(/\$\{?(\w+)/g)].map(([, name = '']) => name);
    return names.some(isSecretVariable) ? SECRET : undefined;
  },
  wc: (call) => {
    // A count gives little away, so a file that is known only at run time may pass.
    const files = checkOptions(call, { reads: '--files0-from' }).operands;
    call.touch(
      'read',
      files.filter((file) => !isOpaque(file)),
    );
    return `${PLAIN}\n`;
  },
  'stat test [': (call) => call.touch('stat', call.args),
  file: operands('stat', { reads: '-f --files-from -m' }),
  'ls dir eza exa': (call) => {
    const options = parseOptions(call.args, '-I --ignore');
    const folders = options.operands.length > 0 ? options.operands : ['.'];
    call.touch(options.has('-R --recursive') ? 'walk' : 'list', folders);
    if (options.has('-l -R -a -A')) return undefined;
    return folders.map((folder) => `${hasWildcard(folder) ? folder : STAR}\n`).join('');
  },
  'du tree': (call) => {
    const folders = checkOptions(call, { values: '-L -I -P --exclude', writes: '-o' }).operands;
    call.touch('walk', folders.length > 0 ? folders : '.');
  },
  'rm unlink shred trash-put': remove,
  // These expand quoted wildcards themselves.
  'rimraf trash del del-cli premove': (call) => remove(call.with({}, call.args.map(asPattern))),
  'cp mv ln install': (call) => {
    const options = checkOptions(call, { values: '-t --target-directory -S -m -o -g', runs: '--strip-program' });
    return call.name === 'install' && options.has('-d')
      ? call.touch('write', options.operands)
      : transfer(call, options);
  },
  'mkdir mkdirp': (call) => {
    for (const folder of parseOptions(call.args, '-m').operands) {
      call.touch('write', folder);
      call.inspection.disk.noteFolder(call.resolve(folder));
    }
    return '';
  },
  truncate: (call) => {
    const files = parseOptions(call.args, '-s -r --size').operands;
    checkSize(call);
    call.touch('overwrite', files);
  },
  fallocate: (call) => {
    checkSize(call);
    call.touch('write', parseOptions(call.args, '-l -o').operands);
  },
  'touch rmdir mkfifo': operands('write', { values: '-d -t -r -s -l -m' }),
  rename: (call) => {
    const [expression = '', ...files] = parseOptions(call.args).operands;
    // Only a plain substitution is sure to be no program, and to keep each file in its folder.
    if (!/^s\/[^/{]*\/(?!.*\.\.)[\w.$\\-]*\/[gi]*$/.test(expression)) call.flag('unresolved');
    call.touch('edit', files);
  },
  plutil: (call) => (/^-(p|lint)$/.test(call.args[0] ?? '') ? operands('read')(call) : call.flag('unknown-command')),
  'dos2unix unix2dos strip': operands('edit'),
  'chmod chown chgrp': changeMode,
  'tee sponge': (call) => {
    const options = parseOptions(call.args);
    call.touch(options.has('-a --append') ? 'write' : 'overwrite', options.operands);
    for (const file of options.operands)
      call.inspection.store(call.resolve(file), call.stdin ?? UNKNOWN, options.has('-a'));
    return call.stdin;
  },
  dd: (call) => {
    const values = (name: string) =>
      call.args.flatMap((arg) => (arg.startsWith(`${name}=`) ? arg.slice(name.length + 1) : []));
    call.touch('read', values('if'));
    call.touch('overwrite', values('of'));
    const [count] = values('count');
    const huge =
      count === undefined ||
      Number(count) >= (/g/i.test(values('bs').join()) ? 10 : /m/i.test(values('bs').join()) ? 1e4 : 1e7);
    if (huge && values('if').some((file) => ENDLESS_DEVICE.test(file))) call.flag('fills-disk');
  },
  patch: (call) => {
    const there = call.with({ cwd: parseOptions(call.args, '-d --directory').values('-d --directory')[0] });
    const options = checkOptions(there, {
      values: '-p -d --directory -F',
      reads: '-i --input',
      writes: '-o --output -r',
    });
    if (options.has('-R --reverse') && !options.has('--dry-run')) call.risks({ kinds: ['changed'], paths: ['/'] });
    there.touch(options.has('--dry-run') ? 'read' : 'edit', options.operands[0] ?? '.');
    checkPatch(there, [...options.values('-i --input'), ...options.operands.slice(1)]);
  },
};

/** Judges the files that a patch names, where its text is at hand. */
export function checkPatch(call: Call, files: string[]): void {
  const texts = files.map((file) => call.inspection.disk.smallFile(call.resolve(file)) ?? contentOf(call, file));
  call.touch('read', files);
  for (const [, file = ''] of [call.stdin, ...texts].join('\n').matchAll(/^\+\+\+ (?:b\/)?(\S+)/gm))
    call.touch('write', file);
}
