import { isOpaque, SECRET, show, UNKNOWN } from '../marks.ts';
import type { Call, Rule, Rules } from './call.ts';
import { checkOptions, inputText } from './files.ts';
import { losesRows } from './inline-code.ts';

/** The index just past the delimiter that ends the field which starts at `from`. */
function pastField(script: string, from: number, delimiter: string, pattern: boolean): number {
  for (let at = from; at < script.length; at++) {
    if (script[at] === '\\') at++;
    else if (script[at] === delimiter) return at + 1;
    else if (pattern && script[at] === '[')
      at += (/^\[\^?\]?(\[:\w+:\]|[^\]\n])*\]/.exec(script.slice(at, at + 80))?.[0].length ?? 1) - 1;
  }
  return script.length;
}

/** Finds the commands of a sed script that run programs or open files. */
function checkSed(call: Call, script: string): void {
  for (let at = 0; at < script.length; ) {
    const command = script[at++] ?? '';
    const restOfLine = () => {
      const start = at;
      at = pastField(script, at, '\n', false);
      return script.slice(start, at).trim();
    };
    if (command === '/') at = pastField(script, at, '/', true);
    else if (command === '\\') at = pastField(script, at + 1, script[at] ?? '', true);
    else if (command === 's' || command === 'y') {
      const delimiter = script[at] ?? '';
      at = pastField(script, pastField(script, at + 1, delimiter, command === 's'), delimiter, false);
      while (/[gpiImM\d]/.test(script[at] ?? '')) at++;
    } else if ('aic#'.includes(command)) restOfLine();
    else if (':btT'.includes(command)) while (!/^[;\n}]?$/.test(script[at] ?? '')) at++;
    else if (command === 'e') {
      call.flag('changes-execution');
      call.shell(restOfLine() || UNKNOWN);
    } else if ('wWrR'.includes(command)) call.touch(/w/i.test(command) ? 'write' : 'read', restOfLine());
    else if (isOpaque(command) && !/^[,pdq]/.test(script.slice(at, at + 1))) call.flag('unresolved');
  }
}

/** A sed script that deletes or blanks every line. */
const EMPTIES = /^(\d,\$|\/(\^|\^?\.\*?\$?)\/)?\s?d$|^s(.)\^?\.\*\$?\3\3g?$|^\d?[qQ]$/;

const sed: Rule = (original) => {
  // The suffix of `-i` is glued on, or with BSD sed it is an empty argument.
  const args = original.args.filter((arg, at) => arg !== '' || original.args[at - 1] !== '-i');
  const call = original.with(
    {},
    args.map((arg) => arg.replace(/^(-[nErsuz]*i).+/, '$1')),
  );
  const options = checkOptions(call, { values: '-e --expression -l', reads: '-f --file' });
  const files = [...options.operands];
  const scripts = options.has('-e --expression -f --file') ? options.values('-e --expression') : files.splice(0, 1);
  const written = options.values('-f --file').map((file) => call.written(file) ?? '');
  checkSed(call, call.inspection.budget.pay([...scripts, ...written].join('\n')));
  const inPlace = options.has('-i -I --in-place');
  call.touch(inPlace ? 'edit' : 'read', files);
  const empties = options.has('-n --quiet') || scripts.some((script) => EMPTIES.test(script.trim()));
  if (inPlace && empties) call.touch('overwrite', files);
};

const awk: Rule = (call) => {
  const options = checkOptions(call, { values: '-F -v -e --source -i --include -l', reads: '-f --file' });
  const files = [...options.operands];
  const given = options.has('-f --file -e --source') ? options.values('-e --source') : files.splice(0, 1);
  const written = options.values('-f --file').map((file) => call.written(file) ?? '');
  const strings: string[] = [];
  const code = call.inspection.budget
    .pay([...given, ...written].join('\n'))
    .replace(
      /"((?:\\.|[^"\\\n]){0,2000})"|(?<=^|[~(,!&|{};\n]\s{0,4})\/(?:\\.|[^/\\\n]){1,500}\//g,
      (_, text?: string) => (text === undefined ? '0' : `"${strings.push(text) - 1}"`),
    );
  const literal = (index?: string) => (index === undefined ? undefined : strings[Number(index)]);
  for (const [, index] of code.matchAll(
    /\bsystem\s*\((?:\s*"(\d+)"\s*\))?|(?<!\|)\|(?!\|)(?:\s*"(\d+)"\s*(?=[;}]))?/g,
  )) {
    const command = literal(index);
    if (command === undefined) call.flag('inline-code', 'A command');
    else call.shell(command);
  }
  const flat = code.replace(/\([^()]{0,200}\)/g, ' _ ');
  for (const [, kind, index] of flat.matchAll(
    /\b(printf?|getline)\b[^;{}\n<>]{0,300}(?:>>?|<)\s*(?:"(\d+)"\s*(?=[;}\n]|$))?/g,
  )) {
    const file = literal(index);
    if (file === undefined) call.flag('inline-code', 'A file');
    else call.touch(kind === 'getline' ? 'read' : 'write', file);
  }
  if (/getline[^;{}\n]{0,80}</.test(code) && !/getline/.test(flat)) call.flag('inline-code', 'A file');
  if (isOpaque(code) || /ARGV|@load/.test(code)) call.flag('unresolved');
  call.touch(
    options.values('-i --include').includes('inplace') ? 'edit' : 'read',
    files.filter((file) => !/^\w+=/.test(file)),
  );
  return code.includes('ENVIRON') ? SECRET : undefined;
};

export const EDITORS: Rules = {
  'sed gsed': sed,
  'awk gawk mawk nawk': awk,
  'jq yq gojq jaq': (call) => {
    const args = call.args.filter((_, at) => ![1, 2].some((back) => /^--arg(json)?$/.test(call.args[at - back] ?? '')));
    const options = checkOptions(call.with({}, args), { values: '--indent', reads: '-f --from-file' });
    const [program = '', ...files] = options.operands.slice(
      /^(e|eval|ea|eval-all)$/.test(options.operands[0] ?? '') ? 1 : 0,
    );
    call.touch(
      options.has('-i --inplace --in-place') ? 'edit' : 'read',
      /^[~/]|^\.\.\/|^\w[\w./-]*\.\w+$/.test(program) ? [program, ...files] : files,
    );
    return /(^|[\s|(])(env|\$ENV)\b/.test(show(program)) ? SECRET : undefined;
  },
  sd: (call) => call.touch('edit', checkOptions(call, { values: '-f -n' }).operands.slice(2)),
  sqlite3: (call) => {
    const [database = '', ...statements] = checkOptions(call, { values: '-separator', reads: '-init' }).operands;
    const text = [...statements, inputText(call) ?? UNKNOWN].join('\n');
    // A value inside quotes is data, but anywhere else it may be any statement.
    if (isOpaque(text.replace(/'[^']*'/g, ''))) call.flag('unresolved');
    if (
      /(^|\s)\.(sh|sy|o|imp|lo|ba|sa|re[as]|cd|ex|ar)|\b(attach|writefile|readfile|load_extension|vacuum\s+into)\b/i.test(
        text,
      )
    )
      call.flag('inline-code');
    if (losesRows(text)) call.flag('risky-task');
    call.touch(/\b(insert|update|create|alter)\b/i.test(text) ? 'edit' : 'read', database);
  },
};
