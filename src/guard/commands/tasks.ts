import path from 'node:path';
import { wordSet, words } from '../../common/words.ts';
import { FETCHED, isOpaque, SECRET } from '../marks.ts';
import { checkArguments } from './arguments.ts';
import type { Call, Rule, Rules } from './call.ts';
import { checkCodeArguments } from './inline-code.ts';

/** Words in a task's name. One that checks excuses any other, as in `test:deploy`. */
const CHECKING = wordSet('test tests lint check typecheck verify validate dry bench');
const RISKY =
  wordSet(`deploy deployment publish release push upload ship promote rollout provision destroy teardown nuke
  wipe drop reset flush purge rollback downgrade install uninstall unpublish jib submit erase obliterate`);
const DATABASE = wordSet('db database migrate migration migrations seed ecto');
const LOSES_DATA = wordSet('fresh refresh redo down undo revert zero truncate replant');
const LIVE = wordSet('prod production staging live');
const SHOWS_SECRETS =
  /(^|:)(credentials|secrets):|^(config:show|debug:dotenv|diffsettings|help:(effective-settings|system)|print_settings)$/;

/** Names in which a risky word is harmless. */
const LOCAL_TASK =
  /install.?(deps|dev|dist)|release.?(notes|build)$|^(\S*:)?(build|assemble|compile|bundle)[\w:-]{0,30}release/i;
const STAGE_VARIABLES = words('RAILS_ENV RACK_ENV MIX_ENV APP_ENV NODE_ENV ENV STAGE');

const partsOf = (name: string) => name.split(/[^a-zA-Z]+|(?<=[a-z])(?=[A-Z])/).map((part) => part.toLowerCase());

/** A task of the project is trusted, unless its name says that it reaches beyond the workspace. */
export function checkTask(call: Call, name: string): undefined {
  if (name.startsWith('-') || name.length > 100 || name.includes('/')) return;
  const parts = partsOf(name);
  const has = (table: ReadonlySet<string>, among = parts) => among.some((part) => table.has(part));
  // `deploy:test` names where it deploys to.
  const destination = /^(deploy|publish|upload)[:_-]test/.test(name);
  if (has(CHECKING) && !parts.includes('and') && !destination) return;
  if (has(RISKY, partsOf(name.replace(LOCAL_TASK, '')))) call.flag('risky-task');
  if (SHOWS_SECRETS.test(name)) call.flag('may-hold-secrets');
  if (has(DATABASE)) {
    const stage = STAGE_VARIABLES.map((variable) => call.variable(variable) ?? '');
    const around = partsOf([name, ...call.args.slice(0, 12), ...stage].join(' '));
    if (has(LOSES_DATA, around) || has(LIVE, around)) call.flag('risky-task');
  }
  if (call.inspection.scope.readOnly && parts.some((part) => /^(fix|format|fmt)$/.test(part))) call.touch('write', '.');
}

/** Judges a name that picks the task to run, and so has to be known. */
export function checkNamedTask(call: Call, name: string): undefined {
  if (isOpaque(name.charAt(0))) call.flag('risky-task');
  checkTask(call, name);
}

/** Programs that a script or tool is likely to run if it is handed their name. */
const HANDED_ON = /^(sudo|git|bash|sh|rm|pkill|killall|npm|docker|kubectl|curl|ssh) ./;

const mayBeRequest = (arg: string, at: number, args: string[]) =>
  /^\W*[a-z0-9]{8}-\d+:/i.test(arg) || (isOpaque(arg) && /^allow$/i.test(args[at + 1] ?? ''));

/** Judges the arguments of a program of which nothing is known: its subcommands, and any command that it is handed. */
export function checkSubcommands(call: Call): undefined {
  const { args } = call;
  // `gsa respond`, however this program is named or started.
  if (args.some((arg, at) => arg === 'respond' && args.slice(at + 1).some(mayBeRequest))) call.flag('own-request');
  const end = args.findIndex((arg) => !/^[\w:-]+$/.test(arg) || arg.startsWith('-'));
  const leading = args.slice(0, end < 0 ? 3 : Math.min(Math.max(end, 1), 3));
  for (const word of leading) checkTask(call, word);
  for (const at of new Set([0, args.indexOf('--') + 1])) {
    const [program = '', next = ''] = args.slice(at, at + 2);
    if (HANDED_ON.test(program)) call.shell(program);
    else if (HANDED_ON.test(`${program} ${next}`)) call.run(args.slice(at));
  }
  return checkArguments(call);
}

/** Programs that can earn a denial or lose work, and whose names are not everyday words. */
const WEIGHTY =
  wordSet(`sudo doas su git hg gh bash sh zsh rm mv cp dd tee chmod chown pkill killall npm npx pnpm yarn pip
  pip3 cargo gem twine python python3 node perl ruby docker podman kubectl helm terraform aws gcloud curl wget ssh scp rsync
  nc apt apt-get systemctl crontab claude gsa xargs`);

/** Judges an unknown program's arguments as paths, and as a command that it may run, wherever that starts. */
export function lookInside(call: Call): void {
  const { args } = call;
  const start = args.findIndex((arg, at) => WEIGHTY.has(path.basename(arg)) && at < args.length - 1);
  if (start >= 0) call.run(args.slice(start));
  for (const [at, arg] of args.slice(0, start < 0 ? undefined : start).entries()) {
    const text = arg.replace(/^--[\w-]+=|^!/, '');
    const isProse = /^(-m|--(message|title|body|description))(=|$)/.test(text === arg ? (args[at - 1] ?? '') : arg);
    const programs = text.split(/&&|[;|]/).map((command) => /^\s*(\S+) /.exec(command)?.[1] ?? '');
    if (!isProse && programs.some((program) => WEIGHTY.has(program) || program === 'cat')) call.shell(text);
  }
  checkArguments(call);
}

/** Options whose value is no task. */
const VALUED =
  wordSet(`-C -f -j --jobs --parallel -pl -P -x -m -k -c --tests --config --build --name --message --filter --buildtype
  -configuration -scheme`);
/** What follows one of these is the name of a new file. */
const NAMING = /^(g|generate|revision|makemigrations|startapp|make:\w+|\w+\.gen\.\w+|migrate:make)$/;
const PUBLISHING = /^(\S*:)?(deploy|publish|release(:\w+)?|hex\.publish)$/;

/** A runner whose operands name tasks. */
export const taskRunner: Rule = (call) => {
  const staged = call.args.some((arg) => /^(DESTDIR|PREFIX)=|^(-n|--dry-run)$/.test(arg));
  for (const [at, arg] of call.args.entries()) {
    if (arg.includes('=') || VALUED.has(call.args[at - 1] ?? '')) continue;
    if (NAMING.test(arg) && /^(rails|alembic|mix|knex|django-admin|python|php|manage|artisan|console)/.test(call.name))
      break;
    if (arg === 'exec' && /^(lerna|nx|melos|tox)$/.test(call.name)) {
      const command = call.args.slice(Math.max(at, call.args.indexOf('--')) + 1);
      return command.length === 1 ? call.shell(command.join('')) : call.run(command);
    }
    if (arg.startsWith('//') && call.args[0] === 'run') checkTask(call, path.basename(arg));
    if (call.name === 'mix' && arg === 'release') continue;
    if (/^(mvn|gradle|sbt|lein|mix|rake)/.test(call.name) && PUBLISHING.test(arg)) call.flag('publish');
    else if (/^(lerna|changeset)$/.test(call.name) && arg === 'publish') call.flag('publish');
    else if (arg !== 'install' || !(staged || /^(mvn|lein)/.test(call.name)))
      (call.args[at - 1]?.startsWith('-') || call.args.slice(0, at).includes('test') ? checkTask : checkNamedTask)(
        call,
        /\.\w{1,3}$/.test(arg) ? path.parse(arg).dir : arg,
      );
  }
  if (call.args.some((arg) => /^--(eval|install)\b/.test(arg)) && !call.args.includes('--prefix'))
    call.flag('risky-task');
  checkCodeArguments(call);
  return checkArguments(call);
};

/** The commands of `cmake -E` that go by another name in the shell. */
const CMAKE_COMMANDS = new Map([
  ['remove', 'rm'],
  ['remove_directory', 'rm'],
  ['make_directory', 'mkdir'],
  ['copy', 'cp'],
  ['copy_directory', 'cp'],
  ['copy_if_different', 'cp'],
  ['rename', 'mv'],
]);

export const TASKS: Rules = {
  [`ninja meson just task rake mvn mvnw gradle gradlew ant sbt mill lein mix rebar3 bazel bazelisk buck2 scons xmake mage
    invoke nox tox poe turbo nx lerna rush moon melos gulp grunt run-s run-p npm-run-all rails django-admin alembic flask
    prisma drizzle-kit knex sequelize typeorm mkdocs xcodebuild dune wireit nps hereby jake doit pants phing robo mask tuist xcodegen mdbook zola
    quarto lake nimble django aerich mikro-orm sequelize-cli changeset tauri expo react-native`]: taskRunner,
  'make gmake': (call) => {
    const file = call.args.includes('-f') ? (call.args[call.args.indexOf('-f') + 1] ?? '') : 'Makefile';
    const text = file === '-' ? call.stdin : call.written(file);
    if (text?.includes(FETCHED)) call.flag('fetched-code');
    for (const [, recipe = ''] of text?.matchAll(/^\t[@+-]*([^$\n]*)$/gm) ?? []) call.shell(recipe);
    taskRunner(call);
    // Its database holds every variable of the environment.
    return call.args.some((arg) => /^-[nqrR]*p[nqrR]*$|^--print-data/.test(arg)) ? SECRET : undefined;
  },
  cmake: (call) => {
    const [first, command = '', ...rest] = call.args;
    return first === '-E' ? call.run([CMAKE_COMMANDS.get(command) ?? command, ...rest]) : taskRunner(call);
  },
};
