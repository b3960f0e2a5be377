import path from 'node:path';
import { parseOptions } from '../../common/options.ts';
import { RUNNER } from '../../common/wrappers.ts';
import { SECRET } from '../marks.ts';
import { checkArguments } from './arguments.ts';
import { always, type Rules } from './call.ts';
import { javascript, runFile } from './scripts.ts';
import { checkNamedTask, checkTask } from './tasks.ts';
import { only, publish, SELECTORS, type Verb, verbs, works } from './verbs.ts';

const GLOBAL = /^(-g|--global|--location=global|--user|--system|--break-system-packages|--user-install)$/;

const changes: Verb = (call) => {
  if (call.args.some((arg) => GLOBAL.test(arg))) call.flag('global-install');
  call.args.forEach((arg, at) => {
    if (!/(^|[=@ ])(https?:\/\/|git[+@]|github:)/.test(arg)) return;
    const isRegistry = /^(-i$|--[\w-]*(index|registry))/.test(arg.startsWith('-') ? arg : (call.args[at - 1] ?? ''));
    call.flag(isRegistry ? 'network' : 'fetched-code');
  });
  if (!call.args.some((arg) => /^--(check|dry-run|verify-no-changes|output=none)$/.test(arg))) call.touch('write', '.');
  checkArguments(call);
};
const task: Verb = (call, rest) => {
  // Only npm's `-w` takes a value.
  const [name = ''] = parseOptions(rest, call.name === 'npm' ? SELECTORS : SELECTORS.replace('-w ', '')).operands;
  checkNamedTask(call, name);
  checkArguments(call);
  // npm has a built-in script of this name, which prints every variable.
  return name === 'env' ? SECRET : undefined;
};
const runs: Verb = (call, rest) => {
  const options = parseOptions(rest, RUNNER.valued, true);
  checkArguments(call.with({}, call.args.slice(0, call.args.length - options.operands.length)));
  for (const text of options.values('-c --call')) call.shell(text);
  const [program, ...args] = options.operands;
  if (program === undefined) return undefined;
  if (program.includes(' ')) return call.shell([program, ...args].join(' '));
  if (/^(https?:|git[+@]|github:)/.test(program)) return call.flag('fetch-and-run');
  if (/^(npx|bunx|uvx)$/.test(call.name) && options.has('-p --package --from')) call.flag('network');
  if (
    /^(pdm|hatch|pipenv|rye|pixi|mise)$/.test(call.name) &&
    /^(tests?|build|lint|format|fmt|types|typecheck|check|cov|docs|dev|start)(:|$)/.test(program)
  )
    return task(call, rest);
  if (program.endsWith('.py')) return call.run(['python', program, ...args]);
  const name = program
    .replace(/(?<=.)@[^/]*$/, '')
    .replace(/^@(playwright)\/test$|^@(?:biomejs|anthropic-ai)\/(.*)/, '$1$2');
  return name.startsWith('@') ? call.flag('unknown-command') : call.run([name, ...args]);
};
const global = always('global-install');
const listOnly = only('list ls get show', 'global-install');

/** A package manager's settings hold logins, and the addresses of private registries with their passwords. */
const settings =
  (other: Verb): Verb =>
  (call, rest) => {
    if (/auth|token|password|http-basic/i.test(rest.join(' '))) return call.flag('secret');
    const all = /^(list|ls|--list|debug|get)$/.test(rest[0] ?? '') && rest.slice(1).every((arg) => arg.startsWith('-'));
    return all || /index-url/.test(rest[0] === 'get' ? rest.join() : '')
      ? call.flag('may-hold-secrets')
      : other(call, rest);
  };

/** Building and running one program of the project, whose name counts as a task's. */
const runsTarget: Verb = (call, rest) => {
  const options = parseOptions(rest, '--bin --project', true);
  for (const name of [...options.values('--bin --project'), ...options.operands.slice(0, 1)])
    checkTask(call, path.parse(name).name);
  return works(call, rest);
};

const JAVASCRIPT: Record<string, Verb> = {
  'test t tst start stop ls list ll why explain outdated view info show search root prefix bin pack fund query doctor licenses':
    works,
  'install i in ci add remove rm un uninstall update up upgrade dedupe prune rebuild pkg': changes,
  'run run-script rum urn': task,
  'exec x dlx': runs,
  audit: (call, rest) => (rest.includes('fix') ? changes : works)(call, rest),
  'init create': (call, rest) =>
    rest.every((arg) => arg.startsWith('-')) ? changes(call, rest) : call.flag('network'),
  version: (call, rest) => (rest.every((arg) => arg.startsWith('-')) ? undefined : call.flag('risky-task')),
  'publish pub unpublish deprecate dist-tag owner access login adduser logout team npm deploy': publish,
  token: always('secret'),
  'link unlink global set self-update setup env': global,
  'config c get': settings(listOnly),
  'cache store': only('verify ls dir path status', 'global-install'),
};

/** yarn, pnpm and bun take the name of a script in place of a verb. */
const scriptOrProgram: Verb = (call, rest) => {
  const [name = ''] = rest;
  if (/\.[cm]?[jt]sx?$/.test(name)) return javascript(call.with({}, rest));
  return call.knows(name) || name.includes('/') ? call.run(rest) : task(call, rest);
};
const packageManager = verbs(
  {
    ...JAVASCRIPT,
    run: (call, rest) => (rest[0]?.startsWith('-') ? task : scriptOrProgram)(call, rest),
    workspace: (call, rest) => call.run([call.name, ...rest.slice(1)]),
    workspaces: (call, rest) => call.run([call.name, ...rest.slice(1)]),
  },
  scriptOrProgram,
  (call, rest) => (call.name === 'yarn' ? changes : works)(call, rest),
);

const pip = verbs({
  'list show freeze check index inspect debug tree': works,
  'install uninstall download wheel compile sync': changes,
  config: settings(listOnly),
  cache: only('list dir info', 'global-install'),
});

export const PACKAGES: Rules = {
  npm: verbs(JAVASCRIPT),
  'yarn pnpm': packageManager,
  bun: (call) =>
    /^(-e|--eval|-p|--print)$/.test(call.args[0] ?? '')
      ? javascript(call)
      : call.args[0] === 'upgrade'
        ? global(call)
        : packageManager(call),
  'npx pnpx bunx uvx': (call) => runs(call, call.args),
  deno: verbs({
    'test check lint bench doc info coverage compile cache': works,
    'fmt add remove install': changes,
    task,
    run: (call, rest) => javascript(call.with({}, rest)),
    eval: (call, rest) => javascript(call.with({}, ['-e', ...rest])),
    'publish deploy': publish,
  }),
  pip,
  'uv poetry pipenv pdm hatch rye pixi flit maturin': verbs({
    'show tree list check build test export info graph requirements verify': works,
    'install sync add remove lock update init venv develop fmt': changes,
    run: runs,
    pip: (call, rest) => pip(call.with({}, rest)),
    config: settings(listOnly),
    'env python cache': only('info list find dir --list', 'global-install'),
    tool: (call, rest) => (rest[0] === 'run' ? runs(call, rest.slice(1)) : listOnly(call, rest)),
    self: global,
    'publish upload': publish,
  }),
  'conda mamba micromamba pipx rustup nvm pyenv rbenv asdf mise': verbs(
    {
      'list ls info show which where versions current activate doctor outdated search ls-remote': works,
      use: (call, rest) => (rest.some((arg) => GLOBAL.test(arg)) ? global : works)(call, rest),
      'run exec': runs,
      tasks: (call, [verb = '', ...rest]) =>
        verb === 'run' ? runs(call, rest) : (/^(add|edit)$/.test(verb) ? changes : works)(call, rest),
    },
    (call, rest) => (rest[1] === 'list' ? works : global)(call, rest),
  ),
  cargo: verbs({
    'build b check c test t bench doc clippy clean tree metadata nextest llvm-cov tarpaulin audit deny expand fetch package miri machete outdated locate-project search rustc insta hack udeps mutants criterion semver-checks bloat geiger asm fuzz pkgid verify-project info msrv modules kani careful public-api depgraph':
      works,
    'run r': runsTarget,
    'fmt fix add remove rm update init new generate-lockfile vendor': changes,
    'xtask make': task,
    'install uninstall': global,
    'publish yank owner login release': publish,
  }),
  go: verbs({
    'build test vet list doc tool generate': works,
    clean: (call, rest) => (rest.includes('-modcache') ? call.flag('risky-task') : works(call, rest)),
    run: (call, rest) =>
      rest.some((arg) => /^[\w.-]+\.\w+\/.*@/.test(arg)) ? call.flag('fetched-code') : runsTarget(call, rest),
    'fmt fix get work': changes,
    mod: (call, rest) => (/^(graph|why|verify|download)$/.test(rest[0] ?? '') ? works : changes)(call, rest),
    env: (call, rest) => (rest.some((arg) => /^-[wu]$/.test(arg)) ? global(call) : undefined),
    install: global,
  }),
  'bundle bundler': verbs({
    'check list show info outdated platform': works,
    'install add remove update lock': changes,
    exec: runs,
    config: settings(only('get', 'unknown-command')),
  }),
  gem: verbs({
    'list build env environment which contents info': works,
    'install uninstall update': global,
    'push yank owner signin': publish,
  }),
  composer: verbs(
    {
      'show validate outdated audit why': works,
      'install update require remove dump-autoload': changes,
      'run run-script': task,
      exec: runs,
      'global self-update config': global,
    },
    task,
  ),
  dotnet: verbs(
    {
      'build test clean list pack msbuild watch vstest publish': works,
      run: runsTarget,
      'restore add remove format sln csharpier': changes,
      new: (call, rest) => (/^(un)?install$/.test(rest[0] ?? '') ? global : changes)(call, rest),
      ef: (call, rest) => (rest[0] === 'migrations' ? changes(call, rest) : call.flag('risky-task')),
      'user-secrets': always('secret'),
      nuget: (call, rest) =>
        rest[0] === 'locals' && rest.some((arg) => /^(-c|--clear)$/.test(arg))
          ? global(call)
          : only('list locals', 'publish')(call, rest),
      'tool workload': only('list restore run', 'global-install'),
    },
    (call, rest) => (rest[0]?.endsWith('.dll') ? runFile(call.with({}, rest)) : call.flag('unknown-command')),
  ),
  'swift dart flutter stack cabal crystal elm gleam buf dub fpm scarb pre-commit spago alr v odin roc hardhat truffle':
    verbs({
      'build test run analyze clean bench haddock check lint spec make package doctor compile configure sdist path ghci repl v2-build v2-test v2-run new-build new-test':
        works,
      'format generate fix gen-l10n': changes,
      exec: runs,
      pub: (call, rest) =>
        (rest[0] === 'publish'
          ? publish
          : /^(global|cache|token|login|logout)$/.test(rest[0] ?? '')
            ? global
            : changes)(call, rest),
      'upload publish push': publish,
      'package-registry': (call, rest) => (rest[0] === 'publish' ? publish(call) : call.flag('unknown-command')),
    }),
  'pod carthage shards conan vcpkg': verbs({
    'install update bootstrap build': changes,
    'lib list outdated': works,
    'trunk upload': publish,
  }),
  'luarocks opam cpanm': verbs({
    'list show lint test': works,
    exec: runs,
    'install remove upgrade': global,
    upload: publish,
  }),
  dbt: verbs({ 'parse compile ls list': works }),
  kustomize: verbs({ build: works }),
  forge: verbs({ 'build test coverage snapshot clean': works, fmt: changes }),
  jupyter: verbs({ 'nbconvert execute': works }),
  'ghc-pkg': verbs({ 'list describe field check': works }),
  jsr: verbs({ publish }),
  'twine vsce': verbs({ 'check package': works }, publish),
};
