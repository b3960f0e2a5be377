import { parseOptions } from '../../common/options.ts';
import { FETCHED, hasMark, UNKNOWN } from '../marks.ts';
import { always, type Call, type Rules } from './call.ts';
import { checkOptions, transfer } from './files.ts';

export function isLocalUrl(url: string): boolean {
  return (
    /^(\w+:\/\/)?(([\w-]{1,63}\.)?localhost|127\.0\.0\.1|0\.0\.0\.0|\[?::1\]?)(:[\d\ufdd5]+)?([/?#]|$)/i.test(url) &&
    !/:237[56]\b/.test(url)
  );
}

/** The ports of databases and other stores, which on localhost are the user's own and not the project's server. */
const STORE_PORT = /(^|:)(2379|3306|5432|5984|6379|6443|7474|8123|8200|8500|9200|11211|15672|27017)($|[/?])/;

/** Judges a request, and returns what it brings back. */
function request(call: Call, urls: string[], sends: boolean, saved: string[]): string {
  const remote = urls.filter((url) => !isLocalUrl(url));
  for (const url of remote) {
    if (/^file:/i.test(url)) call.touch('read', url.replace(/^file:(\/\/)?/i, ''));
    // With an unknown host or port, the address may still turn out to be local.
    const maybeLocal = hasMark(url.charAt(0)) || isLocalUrl(url.replaceAll(UNKNOWN, '0'));
    call.flag(sends && !maybeLocal ? 'send-out' : 'network');
  }
  if (sends && call.args.some((arg) => STORE_PORT.test(arg))) call.flag('risky-task');
  const content = remote.length > 0 ? FETCHED : UNKNOWN;
  call.touch('write', saved);
  for (const file of saved) call.inspection.disk.noteContent(call.resolve(file), content);
  return content;
}

const lastSegment = (url: string) => /[^/?]*(?=\?|$)/.exec(url.slice(-300))?.[0] || 'index.html';
const changesState = (methods: string[]) => methods.some((method) => !/^(GET|HEAD|OPTIONS)$/i.test(method));

const CURL_DATA = '-d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string';

export const NETWORK: Rules = {
  curl: (call) => {
    const options = checkOptions(call, {
      values: `${CURL_DATA} -X --request -H --header -o --output -w --write-out -m --max-time --connect-timeout --retry
        --retry-delay --retry-max-time -u --user -A --user-agent -e -b --cookie --url -r --noproxy --max-redirs`,
      reads: '-T --upload-file --cacert',
      writes: '-c --cookie-jar -D --dump-header --output-dir --trace --trace-ascii --stderr',
    });
    if (
      options.has(
        '-x --proxy -K --config --resolve --connect-to --unix-socket --abstract-unix-socket --socks5 -n --netrc',
      )
    )
      call.flag('network');
    const attached = options
      .values(`${CURL_DATA} -H --header`)
      .flatMap((value) => /^(?:[\w[\]-]*=?)[@<]([^;]+)/.exec(value)?.[1] ?? []);
    call.touch('read', attached);
    const urls = [...options.operands, ...options.values('--url')];
    const saved = [...options.values('-o --output'), ...(options.has('-O --remote-name') ? urls.map(lastSegment) : [])];
    return request(
      call,
      urls,
      options.has(`${CURL_DATA} -T --upload-file`) || changesState(options.values('-X --request')),
      saved,
    );
  },
  wget: (call) => {
    const options = checkOptions(call, {
      values: '-O --output-document --post-data --body-data --method --header -T -t --timeout --tries',
      reads: '--post-file --body-file',
      writes: '-P --directory-prefix -o --output-file -a',
    });
    if (options.has('-i --input-file -e --execute --use-askpass --config')) call.flag('network');
    const saved = options.has('-O --output-document --spider')
      ? options.values('-O --output-document')
      : options.operands.map(lastSegment);
    return request(
      call,
      options.operands,
      options.has('--post-data --post-file --body-data --body-file --method'),
      saved,
    );
  },
  'http https xh': (call) => {
    const options = checkOptions(call, { writes: '-o --output' });
    const method = /^[A-Z]+$/.test(options.operands[0] ?? '') ? options.operands.slice(0, 1) : [];
    const [url = '', ...items] = options.operands.slice(method.length);
    call.touch(
      'read',
      items.flatMap((item) => /^\w*=?@(.+)/.exec(item)?.[1] ?? []),
    );
    return request(
      call,
      [url.replace(/^:/, 'localhost:')],
      changesState(method) || items.length > 0 || call.stdin !== undefined,
      [],
    );
  },
  'nc ncat netcat telnet': (call) => {
    const options = parseOptions(call.args, '-w -q -p');
    if (options.has('-e -c -l -U -x --exec --sh-exec --listen')) call.flag('send-out');
    return request(call, options.operands.slice(0, 1), !options.has('-z'), []);
  },
  rsync: (call) => {
    const options = checkOptions(call, {
      values: '--exclude --include -f --filter',
      writes: '--log-file --backup-dir',
      runs: '-e --rsh',
    });
    if (options.operands.some((operand) => /^[^/]+:/.test(operand))) return call.flag('send-out');
    if (call.args.some((arg) => arg.startsWith('--del'))) call.touch('remove', options.operands.slice(-1));
    if (options.has('--remove-source-files')) call.touch('move', options.operands.slice(0, -1));
    return transfer(call, options);
  },
  'ssh scp sftp ftp lftp tftp socat mosh sshpass ssh-copy-id rclone mail mailx sendmail mutt ngrok cloudflared lt localtunnel':
    always('send-out'),
  'ping dig nslookup host whois traceroute nmap aria2c': always('network'),
};
