import { parseOptions } from '../../common/options.ts';
import { contentMark, FETCHED } from '../marks.ts';
import type { Rules } from './call.ts';
import { checkOptions } from './files.ts';

const TAR = {
  values: '-f --file -C --directory --exclude --strip-components --transform',
  reads: '-T --files-from -X --exclude-from',
  writes: '-g --listed-incremental --index-file',
  runs: '--to-command -I --use-compress-program -F --info-script --new-volume-script --rsh-command',
};

export const ARCHIVES: Rules = {
  'tar bsdtar gtar': (original) => {
    const [first = '', ...rest] = original.args;
    // The old style leaves the dash out, and lets `f` stand anywhere among the letters.
    const call = original.with(
      {},
      /^[a-zA-Z]+$/.test(first) ? [`-${first.replace(/f(.*)/, '$1f')}`, ...rest] : original.args,
    );
    const options = checkOptions(call, TAR);
    const archives = options.values('-f --file');
    const there = options.values('-C --directory').reduce((moved, cwd) => moved.with({ cwd }), call);
    if (options.has('--checkpoint-action') || (options.has('-P --absolute-names') && !options.has('-t')))
      call.flag('changes-execution');
    if (archives.some((archive) => /^[^/]+:/.test(archive))) call.flag('send-out');
    if (options.has('-c -r -u -A --create --append --update --delete')) {
      call.touch('write', archives);
      there.touch(options.has('--remove-files') ? 'remove' : 'read', options.operands);
    } else {
      call.touch('read', archives);
      if (options.has('-t -O -d --list --to-stdout')) return;
      there.touch('write', ['.', ...options.operands]);
      const contents = [call.stdin, ...archives.map((archive) => call.written(archive))];
      if (contents.join().includes(FETCHED)) call.inspection.disk.noteContent(there.resolve('.'), FETCHED);
      if (contents.join().includes(contentMark('git', there.resolve('.'))))
        call.risks({ kinds: ['changed'], paths: [there.resolve('.')] });
    }
  },
  zip: (call) => {
    const end = call.args.indexOf('-x');
    const options = checkOptions(call.with({}, end < 0 ? call.args : call.args.slice(0, end)), {
      writes: '-O --out',
      runs: '-TT --unzip-command',
    });
    call.touch('write', options.operands.slice(0, 1));
    call.touch(options.has('-m --move') ? 'remove' : 'read', options.operands.slice(1));
  },
  unzip: (call) => {
    const options = parseOptions(call.args, '-d -x -P');
    call.touch('read', options.operands);
    if (options.has('-:')) call.flag('outside-write');
    if (!options.has('-l -p -t -v -Z -c')) call.touch('write', options.values('-d')[0] ?? '.');
  },
  '7z 7za': (call) => {
    const [verb, ...files] = call.args.filter((arg) => !arg.startsWith('-'));
    call.touch('read', files);
    if (call.args.includes('-sdel')) call.touch('remove', files.slice(1));
    if (verb === 'x' || verb === 'e')
      call.touch('write', call.args.find((arg) => arg.startsWith('-o'))?.slice(2) ?? '.');
    else if (verb !== 'l' && verb !== 't') call.touch('write', files.slice(0, 1));
  },
  'gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd brotli lz4 pigz': (call) => {
    const options = checkOptions(call, { writes: '-o' });
    const looks = options.has('-c -l -t --stdout --list --test');
    call.touch(looks ? 'read' : 'edit', options.operands);
    if (!looks && !options.has('-k --keep') && options.has('-r --recursive')) call.touch('remove', options.operands);
  },
};
