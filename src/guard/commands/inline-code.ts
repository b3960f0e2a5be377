import path from 'node:path';
import { FETCHED, isOpaque } from '../marks.ts';
import { isSecretFileName, isSecretVariable } from '../paths/secrets.ts';
import { namesFile } from './arguments.ts';
import type { Call } from './call.ts';
import { isLocalUrl } from './network.ts';

/** A string, a comment, a bracket or a name: enough of any scripting language to see which call a string is in. */
const TOKEN =
  /"""[\s\S]*?(?:"""|$)|'''[\s\S]*?(?:'''|$)|(["'`])(?:\\[\s\S]|(?!\1)[^\\])*(?:\1|$)|(?<=^|\s)(?:# |\/\/ ).*|[()]|[\w$.:]+/g;

const DELETES = /(^|[.:_])(rm|rmtree|rm_rf?|rmdir|remove|removedirs|remove_tree|unlink|delete)(Sync)?$/;
const WRITES =
  /\b(write\w*|append(File|Text)\w*|createWriteStream|file_put_contents|rm\w*|remove\w*|unlink\w*|rename\w*|move|copy\w*|cp\w*|mkdir\w*|makedirs|ch(mod|own)\w*|symlink\w*|truncate\w*|touch|to_csv|save\w*|FileUtils|File\.delete)\b/;
const FILES =
  /\b(open\w*|fopen|read\w*|load\w*|Path|pathlib|glob|listdir|walk|chdir|fs|File|Dir|IO|shutil|file_get_contents|require|Deno|Bun)\b/;
const SPAWNS =
  /^((os|Kernel)\.(system|popen|exec\w*|spawn\w*)|subprocess\.\w+|(?!platform\.)(.*\.)?(execSync|execFile|execFileSync|spawn|spawnSync|Popen|check_output|check_call|popen\w*|shell_exec|passthru|proc_open|system)|(cp|child_process)\.exec|exec|os\.execute|system2|Deno\.(run|Command)|System\.(cmd|shell)|callCommand)$/;
const SPAWN_MODULE = /\b(subprocess|child_process|execa|Open3|pexpect|pty)\b/;
const NETWORK =
  /\b(urllib\w*|urlopen|requests|httpx|aiohttp|socket|smtplib|ftplib|paramiko|boto3|fetch|axios|Net::\w+|LWP|curl_init|TCPSocket)\b|\bhttp\.client|\bhttps?\.(get|request)/;
const OPAQUE =
  /(?<![.\w])(eval|__import__|Function)\b|\b(ctypes|fromCharCode|os\.kill\w*|process\.kill|Process\.kill|setuid)\b|getattr\(\s*(os|shutil)\b/;
const HOME =
  /\b(expanduser|expandvars|homedir|Path\.home|Dir\.home|pardir|env\.HOME|ENV\{HOME)\b|\.parents?\b.{0,40}\b(rmtree|unlink)|(rmtree|rmSync)\(.{0,40}\b(parent|cwd|getcwd|dirname)\b/;
const WHOLE_ENVIRONMENT =
  /\b(os\.environ(?![[\w]|\.(get|setdefault|pop|update|copy))|process\.env(?![.[\w]|,))|%ENV|\bENV\.(to_h|each|inspect|map|values)|\b(pp?|puts)[ (]+ENV\b(?![[.])|\$_(ENV|SERVER)\b(?!\[)|\b(getenv|get_env|phpinfo|env\.toObject)\(\)|\((dict\()?environ\)/;
const HANDED_TO_CHILD = /\benv\s*[=:]\s*(dict\(|\.\.\.)?(os\.environ|process\.env)\b/g;
const LOADED_SECRETS = /\b(dotenv_values|application\.credentials)|\bSECRET_KEY\b(?!\s*=[^=])/;
const LOSES_RECORDS =
  /\b(destroy_all|delete_all|drop_all|dropDatabase|drop_database|deleteMany|flushall|flushdb)\b|\ball\(\)\.delete\b|::truncate\b/;
const DELETES_FILES =
  /(rmtree|rmSync|rmdirSync|unlink(Sync)?|rm_rf?|remove_tree|\bos\.remove|\bfs\.rm|File\.delete|Deno\.remove(Sync)?)$/;
const LISTS_FILES = /\b(r?glob\w*|walk|listdir|iterdir|scandir|readdir\w*|Dir)\b/;
/** Calls whose strings are text, not paths. */
const TEXT =
  /(^|\.)(replace\w*|sub|gsub|print\w*|puts|log|error|includes|starts[wW]ith|ends[wW]ith|split|find|index\w*|count|match|search|test|compile|write|write_text|get|post|put|route|assert\w*|expect|to[A-Z]\w*|equal|strictEqual|it|describe)$/;

/** Whether SQL drops, deletes, or changes every row of a table. */
export function losesRows(sql: string): boolean {
  const unbounded = (statement: string) => /^\s*update\s/i.test(statement) && !/\bwhere\b/i.test(statement);
  return /\b(drop|truncate|delete\s+from)\b/i.test(sql) || sql.split(';').some(unbounded);
}

interface Literal {
  text: string;
  /** The innermost call around it, and an id for that one use of it. */
  callee: string;
  callId: number;
  quote: string;
}

function tokenize(call: Call, source: string): { code: string; literals: Literal[]; callees: string[] } {
  const literals: Literal[] = [];
  const callees: string[] = [];
  const open: number[] = [];
  let name = '';
  const code = source.replace(TOKEN, (token) => {
    call.inspection.budget.spend(0.05);
    const previous = name;
    name = /^[\w$.:]/.test(token) ? token : '';
    if (token === '(') open.push(callees.push(previous) - 1);
    else if (token === ')') open.pop();
    else if (/^["'`]/.test(token)) {
      const width = /^("""|''')/.test(token) ? 3 : 1;
      const callId = open.at(-1) ?? -1;
      // Perl and Ruby leave the brackets out.
      const callee = SPAWNS.test(previous) || DELETES.test(previous) ? previous : (callees[callId] ?? '');
      literals.push({
        text: token.slice(width, -width),
        callee,
        callId: callee === previous ? -2 - literals.length : callId,
        quote: token.charAt(0),
      });
      return /\$?\{/.test(token) && (token.startsWith('`') || previous === 'f') ? token : '""';
    } else if (!name) return '';
    return token;
  });
  return { code, literals, callees };
}

function checkCommands(call: Call, source: string, literals: Literal[], callees: string[]): void {
  const argvByCall = new Map<number, string[]>();
  const mayBeImported = SPAWN_MODULE.test(source);
  const spawns = (callee: string) => SPAWNS.test(callee) || (mayBeImported && /^(run|call|\.exec)$/.test(callee));
  for (const { text, callee, callId } of literals)
    if (spawns(callee)) argvByCall.set(callId, [...(argvByCall.get(callId) ?? []).slice(0, 200), text]);
  for (const argv of argvByCall.values()) {
    if (argv[0]?.includes(' ')) call.shell(argv[0]);
    else call.run(argv);
  }
  const uses = callees.filter(spawns).length;
  const built =
    [...argvByCall.values()].flat().some((text) => /[{%]|\s$/.test(text)) ||
    /(system|run|Sync|Popen)\([^)\n]{0,200}["']\s*(\+|,\s*[a-z]\w*\s*[,\]])/.test(source);
  if (built || uses > argvByCall.size || (argvByCall.size === 0 && SPAWN_MODULE.test(source)))
    call.flag('inline-code', 'A command');
}

function checkLosses(call: Call, code: string, literals: Literal[], callees: string[]): void {
  const sql = literals.filter(({ callee }) => /(^|\.)(execute\w*|exec|query|run|prepare)$/.test(callee));
  const temporary = literals.some(({ text }) => text === ':memory:') || /te?mp/i.test(code);
  if (LOSES_RECORDS.test(code) || (!temporary && sql.some(({ text }) => losesRows(text)))) call.flag('risky-task');
  const spelled = new Set(literals.map(({ callId }) => callId));
  const computed = callees.filter((callee, callId) => DELETES_FILES.test(callee) && !spelled.has(callId));
  const many = LISTS_FILES.test(code) || computed.some((callee) => !/unlink|remove$/.test(callee));
  const leftovers = literals.some(({ text }) => /(__pycache__|\.(pyc|log|tmp|bak|orig))$/.test(text));
  if (computed.length > 0 && many && !temporary && !leftovers) {
    call.flag('inline-code', 'A file to delete');
    call.risks({ kinds: ['changed', 'added'], paths: ['/'] });
  }
}

/**
 * Looks through code in Python, JavaScript, Ruby, Perl or PHP for the paths, commands and addresses that it names.
 * This catches honest mistakes. Code that hides them is for the sandbox.
 */
export function checkCode(call: Call, source: string): void {
  if (source.includes(FETCHED)) call.flag('fetch-and-run');
  const { code, literals, callees } = tokenize(call, call.inspection.budget.pay(source));
  const texts = literals.map(({ text }) => text);
  const imports = literals
    .filter(({ callee, text }) => callee === 'require' || /^(node:\w+|child_process)$/.test(text))
    .map(({ text }) => text);
  if (isOpaque(code)) call.flag('unresolved');
  const hidden = OPAQUE.exec(code)?.[0];
  if (hidden) call.flag('inline-code', hidden);

  checkCommands(call, SPAWN_MODULE.test(code + imports) ? source : code, literals, callees);
  checkLosses(call, code, literals, callees);
  if (/^(groovy|scala|kotlin)/.test(call.name) && /\.(execute|exec)\(|ProcessBuilder|sys\.process/.test(code))
    call.flag('inline-code', 'A command');
  if (/^(perl|ruby|rails|php|julia)/.test(call.name)) {
    for (const { text, quote } of literals) if (quote === '`') call.shell(text);
    if (/\bqx\W|%x\W|\b(system|exec|unlink|kill)\s+[$@\w]/.test(code)) call.flag('inline-code', 'A command');
  }

  const urls = texts.filter((text) => /^(https?|ftp|wss?):\/\//.test(text) || isLocalUrl(text));
  const connects =
    NETWORK.test(code.replace('urllib.parse', '')) ||
    imports.some((name) => /^(node:)?(https?|net|dgram|tls)$/.test(name)) ||
    (call.name === 'php' && urls.length > 0);
  if (connects && !urls.every(isLocalUrl)) {
    call.flag(
      /\b(exec|eval)\b/.test(code) ? 'fetch-and-run' : /\b(post|put|body|data=)/i.test(code) ? 'send-out' : 'network',
    );
  } else if (
    connects &&
    urls.length === 0 &&
    /\b(\w*connect\w*|urlopen|fetch|get|post|request|SMTP|FTP|client|new)\b/.test(code)
  )
    call.flag('network');

  const variables = [...source.matchAll(/(?:environ(?:\.get)?|getenv|\benv|\bENV)[.[({]{1,2}['"]?(\w+)/g)].map(
    (match) => match[1] ?? '',
  );
  const shown = code.replace(HANDED_TO_CHILD, '');
  if (WHOLE_ENVIRONMENT.test(shown) || LOADED_SECRETS.test(code) || variables.some(isSecretVariable))
    call.flag('may-hold-secrets');

  const writes =
    WRITES.test(code.replace(/std(out|err)\.write|\.copy\(\)/g, '')) ||
    (/open/.test(code) && texts.some((text) => /^[wax][bt+]{0,2}$|^r\+|^>/.test(text)));
  if (!writes && !FILES.test(code)) return;
  if (HOME.test(code) || variables.includes('HOME')) call.flag('inline-code', 'A path outside the workspace');
  for (const { text: quoted, callee } of literals) {
    const text = quoted.replace(/^[<>]+\s*/, '');
    if (text.length > 300 || /\n/.test(text) || (callee === '' && !namesFile(call, text))) continue;
    if (DELETES.test(callee) && !/^\.?(remove|delete)$/.test(callee)) call.touch('remove', text);
    else if (TEXT.test(callee) && !/^(File|IO|Bun)\./.test(callee)) continue;
    else if (
      /^(~|\.\.)(\/|$)|^\/[\w.]|(^|\/)\.\w+(\/|\.json$)|\/\.\.\//.test(text) ||
      (isSecretFileName(path.basename(text)) && !/\s/.test(text) && text.includes('.')) ||
      (text === '/' && /chdir|walk|Path/.test(callee))
    ) {
      call.touch(writes && callee !== 'require' ? 'edit' : 'read', text);
    } else if (writes && call.inspection.scope.readOnly && /open|Path|write/.test(callee) && /[./]/.test(text))
      call.touch('write', text);
    else if (/^[\w./-]+$/.test(text) && /open|Path|File/.test(callee)) call.touch(writes ? 'write' : 'read', text);
  }
}

/** Judges code that a tool takes as an argument, as in `rails runner`, `manage.py shell -c` or `mix run -e`. */
export function checkCodeArguments(call: Call): void {
  call.args.forEach((arg, at) => {
    if (/^(runner|eval|-e|-c|--command|--execute)$/.test(call.args[at - 1] ?? '')) checkCode(call, arg);
    else if (/^--(command|execute)=/.test(arg)) checkCode(call, arg.slice(arg.indexOf('=') + 1));
  });
  if (call.stdin && call.args.some((arg) => /^(shell|console|tinker|runner)$/.test(arg))) checkCode(call, call.stdin);
}
