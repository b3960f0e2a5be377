import type { Call } from '../commands/call.ts';
import { isOpaque } from '../marks.ts';

/** Variables whose value other programs run as a command. */
const COMMANDS =
  /^(\w*PAGER|\w*EDITOR|VISUAL|BROWSER|\w*ASKPASS|GIT_SSH(_COMMAND)?|GIT_EXTERNAL_DIFF|GIT_PROXY_COMMAND|PROMPT_COMMAND|RSYNC_RSH|CC|CXX|RUSTC(_WRAPPER)?|CARGO_TARGET_\w+_RUNNER|SHELL|npm_config_script_shell)$/i;

/** Variables that load code into other programs, or change how the shell or git read what follows. */
const HIJACKS =
  /^(LD_(PRELOAD|AUDIT)|DYLD_INSERT_LIBRARIES|BASH_(ENV|ALIASES|CMDS|FUNC_.*)|(BASH|SHELL)OPTS|ZDOTDIR|PS4|CDPATH|GLOBIGNORE|LESS(OPEN|CLOSE)|PERL5(OPT|DB)|TAR_OPTIONS|RIPGREP_CONFIG_PATH|CURL_HOME|WGETRC|GIT_\w+|(https?|all|HTTPS?|ALL)_(proxy|PROXY)|(npm_config|NPM_CONFIG)_(global|GLOBAL|location|LOCATION)|PIP_(USER|BREAK_SYSTEM_PACKAGES)|UV_SYSTEM_PYTHON)$/;

const HARMLESS_GIT =
  /^GIT_((AUTHOR|COMMITTER)_\w+|TERMINAL_PROMPT|OPTIONAL_LOCKS|CONFIG_NOSYSTEM|LFS_SKIP_SMUDGE|MERGE_AUTOEDIT|SHA|HASH|COMMIT|BRANCH|TAG|REV|ROOT|VERSION)$/;

/** Variables that say where a program writes. */
const DESTINATIONS =
  /^(DESTDIR|PREFIX|GOBIN|CARGO_(TARGET_DIR|INSTALL_ROOT)|PIP_(TARGET|PREFIX)|npm_config_prefix|NPM_CONFIG_PREFIX|COVERAGE_FILE|UV_PROJECT_ENVIRONMENT)$/;

/** The address of a database on a named host. A bare name, such as that of a compose service, is local. */
export const REMOTE_DATABASE =
  /^(jdbc:)?(postgres|mysql|mariadb|mongodb|redis|amqp|mssql|sqlserver)[\w+]*:\/\/([^@/]*@)?(?!127\.|0\.0\.0\.0)[\w-]+\.[\w.-]+(:\d+)?([/?;]|$)/;

/** Bash runs a substitution in an array subscript wherever it evaluates the text as a number or a name. */
export function hidesSubstitution(text: string): boolean {
  return /\w\[[^\]]{0,200}(\$\(|`)/.test(text);
}

/** Judges giving a variable a value, for one command or for the rest of the script. */
export function checkVariable(call: Call, name: string, value: string): void {
  const subject = `${name}=${value}`;
  if (COMMANDS.test(name)) call.shell(value);
  else if (DESTINATIONS.test(name)) call.touch('write', value);
  else if (REMOTE_DATABASE.test(value)) call.flag('network', name);
  else if (HIJACKS.test(name)) {
    const off = /^(|0|1|\/dev\/null)$/.test(value) && /^GIT_(TRACE|CONFIG_(GLOBAL|SYSTEM))|proxy$|^CDPATH/i.test(name);
    if (!off && !HARMLESS_GIT.test(name)) call.flag('changes-execution', subject);
  } else if (hidesSubstitution(value)) call.flag('unresolved', subject);
  else if (
    name === 'NODE_OPTIONS' &&
    (/data:|https?:/.test(value) || isOpaque(value.replace(/^\ufdd0 | \ufdd0$/, '')))
  ) {
    call.flag('changes-execution', subject);
  }
}
