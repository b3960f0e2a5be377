import type { Options } from '../../common/options.ts';
import { wordSet } from '../../common/words.ts';
import { hasMark, isOpaque } from '../marks.ts';
import { checkVariable, REMOTE_DATABASE } from '../shell/environment.ts';
import type { Call } from './call.ts';

const OUTPUT_OPTION =
  /^(-o|--?(out|output|dest|destination|target|build|cache|install|report|results?)[-_]?(dir|directory|file|path|folder)|--?(out|output|dest|prefix|root|basetemp|junit-?xml|log-?file|coverprofile|pack-destination))$/i;
/** The program loads these itself and does not print them. */
const LOADED_OPTION = /^--?(env-?file|dotenv|env-path|(ssl-|tls-)?(key|cert)(file)?|exclude|ignore(-pattern)?|omit)/;
const SEARCH_PATH_OPTION = /^(-[ILp]|-isystem|-cp|-classpath|--(sysroot|python|with-[\w-]+)|-D\w+|[A-Z_]+)$/;
const FOLDER_OPTION = /^(-C|--(cwd|dir|directory|prefix|project-dir|chdir))$/;
const COMMAND_OPTION = /^(--?(exec|toolexec|script-shell)|-wrapper)$/;
const FIX_OPTION = /^--(fix|write|apply|in-place|auto-?correct|update-?snapshot)(-all|-unsafe|-only)?$/i;
const PUBLISH_OPTION =
  /^--(push|publish|deploy|upload)(-?image)?$|^[-/]t:publishcontainer|^-D.*\.(push|publish)=true$/i;
const DESTROYING_OPTION =
  /^--(drop|wipe|purge|destroy|nuke|truncate|delete)(-(all|db|database|data|tables|everything))?$|^--(force-reset|accept-data-loss|reset-(db|database))$|^[-/]p:publishprofile=/i;
const MACHINE_OPTION = /^--(with-deps|copy-bins|break-system-packages)$/;
const REMOTE_STORE = /^(s3|gs|az|ssh|scp|s?ftps?|rtmps?|smb):\/\//;
const USUAL_ROOTS = wordSet('home Users root var srv mnt media etc opt usr tmp data Volumes private');

/** `/api/users` is more likely a route than a file. */
export function namesFile(call: Call, value: string): boolean {
  if (/^\w+:\/\/|^\/\/(\.\.\.|[\w/-]*:|.*\/\.\.\.$)/.test(value) || value.length > 1000 || isOpaque(value))
    return false;
  if (!value.startsWith('/')) return true;
  const top = value.split(/\/+/)[1] ?? '';
  return USUAL_ROOTS.has(top) || hasMark(top) || call.inspection.disk.stat(`/${top}`) !== undefined;
}

/** An option that a rule does not know may still name a file outside, to read or to write. */
export function checkUnlisted(call: Call, { unlisted }: Options): void {
  call.touch(
    'use',
    unlisted.filter((value) => /^(~|\.\.|)\/./.test(value) && namesFile(call, value)),
  );
}

/** Judges the paths among the arguments of a program whose options are not all known. */
export function checkArguments(call: Call, access: 'use' | 'edit' = 'use'): undefined {
  call.touch('use', '.');
  call.args.forEach((arg, at) => {
    const glued = /^(-[\w.-]+|[A-Za-z_]\w*)=(.*)$/s.exec(arg) ?? /^(-[oIL])([/~.\ufdd0].*)$/s.exec(arg);
    const [option = '', value = ''] = glued ? glued.slice(1) : [call.args[at - 1], arg];
    if ([PUBLISH_OPTION, DESTROYING_OPTION, MACHINE_OPTION].some((kind) => kind.test(arg))) call.flag('risky-task');
    if (REMOTE_STORE.test(value) || REMOTE_DATABASE.test(value)) call.flag('network', call.name);
    if (FIX_OPTION.test(arg)) call.touch('write', '.');
    if (/^[A-Z_]+$/.test(option) && glued) checkVariable(call, option, value);
    if (value.startsWith('-') || LOADED_OPTION.test(option)) return;
    // It only records where a later `make install` would write.
    if (call.name === 'configure' && option === '--prefix') return;
    if (COMMAND_OPTION.test(option)) call.shell(value);
    else if (OUTPUT_OPTION.test(option) && !FOLDER_OPTION.test(option)) call.touch('write', value);
    else if (FOLDER_OPTION.test(option) && /^[/~.]/.test(value))
      call.touch(call.inspection.scope.readOnly ? 'use' : 'write', value);
    else if (SEARCH_PATH_OPTION.test(option) && namesFile(call, value)) call.touch('read', value);
    else if (namesFile(call, value) || (access === 'edit' && isOpaque(value)))
      call.touch(option.startsWith('--config') ? 'use' : access, value.replace(/^@/, ''));
  });
}
