import path from 'node:path';
import { type Options, parseOptions } from '../../common/options.ts';
import { asPattern, contentMark, DEEP, FETCHED, FILE_LIST, hasMark, isOpaque, PLAIN } from '../marks.ts';
import { type Loss, NO_LOSS } from '../paths/uncommitted.ts';
import { always, byName, type Call, type Rule, type Rules } from './call.ts';
import { checkOptions, checkPatch } from './files.ts';
import { publish } from './verbs.ts';

type Verb = (call: Call, verb: string) => unknown;

const HARMLESS_SETTING =
  /^(user\.|color\.|advice\.|log\.|status\.|init\.defaultbranch|safe\.directory|(commit|tag)\.gpgsign|core\.(quotepath|autocrlf|filemode|whitespace|abbrev)|diff\.(renames|noprefix|algorithm))/i;
const COMMAND_SETTING = /^(core\.(pager|editor)|pager\.\w+|sequence\.editor)=(.*)/is;

const VALUED = '-m --message -S -G -e --grep --author --format --pretty --since --until --date';

const parse = (call: Call): Options => parseOptions(call.args, VALUED);

/** A verb that shows content. `HEAD:.env` names a file as much as `.env` does. */
const shows: Verb = (call, verb) => {
  const options = checkOptions(call, { values: VALUED, reads: '--contents', writes: '--output' });
  const files = [...options.operands, ...call.args.filter((arg) => /^-L.*:/.test(arg))]
    .filter((operand) => !/^:[!^(]/.test(operand))
    .map((operand) => operand.replace(/^[^:]*:/, ''));
  const patches = options.has('-p -u -U -L -c --patch --unified --cc --word-diff --patch-with-stat');
  const namesOnly = !patches && (verb === 'log' || options.has('--name-only --name-status --stat'));
  call.touch(namesOnly ? 'list' : 'read', files);
  if (options.values('--format --pretty').some((format) => /^(format:)?%h$/i.test(format)) && namesOnly)
    return `${PLAIN}\n`;
  if (options.has('--name-only')) return FILE_LIST;
  const stored = options.operands.flatMap((operand) => /^[^:]*:(?:\d:)?([^!^(].*)/.exec(operand)?.[1] ?? []);
  const roots = stored.length > 0 ? [call.cwd, topLevel(call)] : [];
  return (
    roots.flatMap((cwd) => stored.map((file) => contentMark('git', call.with({ cwd }).resolve(file)))).join('') ||
    undefined
  );
};

function changes(call: Call, files: string[] = []): undefined {
  call.touch('write', '.');
  call.touch('read', files);
}

/** The loss of uncommitted work under some pathspecs, or without any in the whole repository. */
function lossOf(call: Call, specs: string[] = [], kinds: Loss['kinds'] = ['changed']): Loss {
  const place = (spec: string) => {
    const pattern = asPattern(spec);
    // Git's wildcards also match a slash.
    const anyDepth = hasMark(pattern) ? pattern.replace(/[^/]*[\ufdd6-\ufdd8]/, `${DEEP}/$&`) : pattern;
    return spec.startsWith(':') || isOpaque(spec) ? '/' : call.resolve(anyDepth, false);
  };
  const isWhole = specs.length === 0 || parse(call).has('--pathspec-from-file');
  return { kinds: call.inspection.hasStaged ? [...kinds, 'added'] : kinds, paths: isWhole ? ['/'] : specs.map(place) };
}

/** A verb that only reads in some forms, and is `rule` in all others. */
const unless =
  (
    reads: (options: Options) => boolean,
    rule: 'discards-work' | 'git-state',
    loss: (call: Call) => Loss = lossOf,
  ): Rule =>
  (call) => {
    if (reads(parse(call))) return undefined;
    call.risks(loss(call), rule);
    return changes(call);
  };

const discards = unless(() => false, 'discards-work');

/** The files that a checkout names. With none, it changes to another revision. */
function checkedOut(call: Call): string[] {
  const { disk, scope } = call.inspection;
  if (call.args.includes('--')) return call.args.slice(call.args.indexOf('--') + 1);
  const { operands, has } = parseOptions(call.args, '-b -B --orphan --conflict');
  const [first = '', ...rest] = operands;
  const file = call.resolve(first, false);
  // Should this be a branch after all, git refuses to drop work unless it is forced.
  const looksLikeFile = /\.[a-z]\w*$|\/$/i.test(first) && !has('-f --force');
  return looksLikeFile || hasMark(asPattern(first)) || disk.stat(file) || scope.confined?.isUsers(file)
    ? operands
    : rest;
}

function stashed(call: Call): Loss {
  const options = parse(call);
  const [verb = 'push', ...specs] = options.operands;
  if (/^(pop|apply|create|store)$/.test(verb)) return NO_LOSS;
  const paths = call.args.includes('--') ? call.args.slice(call.args.indexOf('--') + 1) : verb === 'push' ? specs : [];
  return lossOf(call, paths, options.has('-u -a --include-untracked --all') ? ['changed', 'added'] : ['changed']);
}

function cleaned(call: Call): Loss {
  const options = parseOptions(call.args, '-e --exclude');
  return options.has('-X') ? NO_LOSS : lossOf(call, options.operands.length > 0 ? options.operands : ['.'], ['added']);
}

const firstIs = (pattern: RegExp) => (options: Options) => pattern.test(options.operands[0] ?? '');

const looks = firstIs(/^(list|show|status|summary|ls-files|log)$/);

const branchOrTag: Verb = (call, verb) => {
  const options = parse(call);
  if (
    options.has('-d -D -M -C -f -u --delete --force --move --set-upstream-to --unset-upstream') ||
    (verb === 'branch' && call.args.includes('-m'))
  )
    call.risks(NO_LOSS, 'git-state');
  const lists = options.has('-l --list --contains --merged --no-merged --points-at --sort');
  return options.operands.length > 0 && !lists ? changes(call) : `${PLAIN}\n`;
};

/** The workspace may be only a subfolder of its repository. */
function topLevel(call: Call): string {
  for (let folder = call.resolve('.'); folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (call.inspection.disk.stat(`${folder}/.git`)) return folder;
  }
  return call.inspection.scope.workspace;
}

const VERBS = byName<Verb>({
  'diff show log blame annotate cat-file whatchanged diff-tree diff-index diff-files range-diff hash-object': shows,
  [`status shortlog show-ref show-branch for-each-ref name-rev check-ignore check-attr check-ref-format
    count-objects cherry fsck var version help verify-commit verify-tag ls-tree merge-tree patch-id stripspace verify-pack show-index check-mailmap`]:
    () => undefined,
  'merge-base rev-list': (call) => (parse(call).has('--format --pretty --objects') ? undefined : `${PLAIN}\n`),
  'rev-parse describe': (call) =>
    call.args.includes('--show-toplevel')
      ? `${topLevel(call)}\n`
      : call.args.some((arg) => /^--(git|show-c|absolute)/.test(arg))
        ? undefined
        : `${PLAIN}\n`,
  'ls-files': (call) =>
    parse(call)
      .operands.map((spec) =>
        /[*.]/.test(spec) && spec !== '.' ? `${DEEP}/${asPattern(spec)}\n` : `${spec}/${FILE_LIST}`,
      )
      .join('') || FILE_LIST,
  grep: (call) =>
    parse(call).has('-O --open-files-in-pager')
      ? call.flag('changes-execution')
      : call.run(['grep', '-r', ...call.args]),
  'add stage': (call) => {
    call.inspection.hasStaged = true;
    changes(call, parse(call).operands);
  },
  commit: (call) => {
    const options = checkOptions(call, { values: '-m --message --author --date', reads: '-F --file -t --template' });
    if (options.has('--amend')) call.risks(NO_LOSS);
    if (options.has('-n --no-verify')) call.flag('skips-hooks');
    changes(call);
  },
  mv: (call) => call.run(['mv', ...parse(call).operands]),
  rm: (call) => {
    const options = parse(call);
    if (options.has('--cached')) return changes(call);
    if (options.has('-f --force')) call.risks(lossOf(call, options.operands));
    return call.touch('remove', options.operands.map(asPattern));
  },
  apply: (call) => {
    const options = parse(call);
    if (options.has('--unsafe-paths')) call.flag('outside-write');
    if (options.has('--check --stat --numstat')) return;
    if (options.has('-R --reverse')) call.risks(lossOf(call));
    checkPatch(call, options.operands);
    changes(call);
  },
  init: (call) =>
    parse(call).has('--template --separate-git-dir')
      ? call.flag('changes-execution')
      : call.touch('write', parseOptions(call.args, '-b').operands[0] ?? '.'),
  'archive format-patch': (call, verb) => {
    const options = checkOptions(call, { writes: '-o --output --output-directory' });
    if (options.has('--remote --exec')) call.flag('network');
    call.touch('read', options.operands);
    if (verb !== 'archive') return undefined;
    const tree = contentMark('git', call.resolve('.'));
    for (const file of options.values('-o --output')) call.inspection.store(call.resolve(file), tree);
    return tree;
  },
  'branch tag': branchOrTag,
  'checkout switch': (call, verb) => {
    const options = parseOptions(call.args, '-b -c --create');
    const creates = options.has('-b -c --create') && options.operands.length === 0;
    if (!creates || options.has('-f --force --discard-changes'))
      call.risks(lossOf(call, verb === 'checkout' ? checkedOut(call) : []));
    changes(call);
  },
  restore: (call) => {
    const options = parseOptions(call.args, '-s --source');
    if (!options.has('-S --staged') || options.has('-W --worktree')) call.risks(lossOf(call, options.operands));
    changes(call);
  },
  reset: (call) => {
    const options = parse(call);
    const [first = 'HEAD'] = options.operands;
    const unstages =
      first === 'HEAD' ||
      call.args[0] === '--' ||
      (!/[~^@]|^(origin|upstream|v?\d)/.test(first) && /\.[a-z]+$|^\.$/.test(first));
    if (options.has('--hard --merge --keep')) call.risks(lossOf(call));
    else if (!unstages) call.risks(NO_LOSS);
    changes(call);
  },
  clean: unless((options) => options.has('-n --dry-run'), 'discards-work', cleaned),
  stash: unless(firstIs(/^(list|show)$/), 'discards-work', stashed),
  reflog: unless((options) => !firstIs(/^(expire|delete|drop)$/)(options), 'discards-work'),
  'worktree notes': unless(looks, 'git-state', () => NO_LOSS),
  'bisect sparse-checkout submodule lfs': (call) => {
    const [action, ...rest] = parseOptions(call.args, '', true).operands;
    const command = parseOptions(rest, '', true).operands;
    if (action === 'push') publish(call);
    if (action === 'run') call.run(command);
    if (action === 'foreach') call.shell(command.join(' '));
    return unless(looks, 'git-state')(call);
  },
  'symbolic-ref': unless((options) => options.operands.length < 2 && !options.has('-d --delete'), 'git-state'),
  remote: (call) => (firstIs(/^(show|get-url|)$/)(parse(call)) ? undefined : call.flag('control-file')),
  config: (call) => {
    const options = checkOptions(call, { reads: '-f --file' });
    if (/token|password|extraheader/i.test(options.operands[0] ?? '')) call.flag('may-hold-secrets');
    const reads = options.has('--get --get-all --get-regexp --list -l') || firstIs(/^(get|list)$/)(options);
    if (
      reads ||
      (options.operands.length < 2 &&
        !options.has('--unset --unset-all --remove-section -e --edit') &&
        !firstIs(/^edit$/)(options))
    )
      return;
    call.flag(options.has('--global --system') ? 'outside-write' : 'control-file');
  },
  fetch: (call) =>
    call.args.some((arg) => /:|^--(upl|exec|prune-tags)|^-[uP]/.test(arg)) ? call.flag('network') : changes(call),
  'ls-remote': always('network'),
  clone: (call) => {
    call.flag('network');
    const { operands } = parseOptions(call.args, '-b --branch --depth -o --origin -c --filter');
    const [source = '', folder = path.basename(source, '.git')] = operands;
    call.touch('write', folder);
    if (source.includes(':')) call.inspection.disk.noteContent(call.resolve(folder), FETCHED);
  },
  pull: (call) => {
    call.flag('network');
    discards(call);
  },
  'push send-pack send-email imap-send http-push svn p4': publish,
  subtree: (call) => (call.args.includes('push') ? call.flag('publish') : call.risks(lossOf(call), 'git-state')),
  'credential credential-store credential-cache credential-osxkeychain': always('secret'),
  'rebase filter-branch filter-repo gc prune repack update-ref read-tree checkout-index replace': discards,
});

export const GIT: Rules = {
  git: (call) => {
    const options = parseOptions(call.args, '-C -c --git-dir --work-tree --namespace --config-env', true);
    for (const setting of options.values('-c')) {
      const command = COMMAND_SETTING.exec(setting)?.[2] ?? /^alias\.\w+=!(.*)/s.exec(setting)?.[1];
      if (command !== undefined) call.shell(command);
      const alias = /^alias\.[\w-]+=([^!].*)/is.exec(setting)?.[1];
      if (alias !== undefined) call.shell(`git ${alias}`);
      if (!COMMAND_SETTING.test(setting) && !HARMLESS_SETTING.test(setting)) call.flag('changes-execution');
    }
    if (options.has('--git-dir --work-tree --config-env') || options.values('--exec-path').length > 0)
      call.flag('changes-execution');
    const [verb = 'help', ...args] = options.operands;
    const there = options
      .values('-C')
      .reduce((moved, cwd) => moved.with({ cwd }), call)
      .with({}, args);
    there.touch('walk', '.');
    if (isOpaque(verb)) call.flag('unresolved');
    return (VERBS.get(verb) ?? unless(() => false, 'git-state'))(there, verb);
  },
};
