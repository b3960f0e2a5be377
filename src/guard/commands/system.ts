import { parseOptions } from '../../common/options.ts';
import { FOUND_PID, OWN_PID, SECRET, UNKNOWN } from '../marks.ts';
import { isSecretVariable } from '../paths/secrets.ts';
import { always, type Rules } from './call.ts';

export const SYSTEM: Rules = {
  [`sudo sudoedit su doas pkexec runuser chroot nsenter unshare setpriv setcap chattr umount swapon swapoff mkfs mkswap
    fdisk parted wipefs diskutil losetup shutdown reboot halt poweroff init telinit systemctl systemd-run service launchctl
    sysctl modprobe insmod rmmod iptables ip6tables nft ufw firewall-cmd pfctl useradd userdel usermod adduser deluser
    groupadd passwd chpasswd chsh visudo crontab at batch timedatectl hostnamectl update-alternatives csrutil spctl
    osascript defaults`]: always('privilege'),
  mount: (call) => {
    const options = parseOptions(call.args, '-t --types');
    return options.operands.length > 0 || options.has('-a --all --source --target -L -U')
      ? call.flag('privilege')
      : undefined;
  },
  'apt apt-get apt-cache dpkg yum dnf apk pacman zypper snap flatpak brew port': (call) =>
    /^(list|show|search|info|policy|-l|-L|-s|--list|--prefix|-Q)$/.test(call.args[0] ?? '')
      ? undefined
      : call.flag('global-install'),
  'claude claude-code gsa glm-subagent-mcp codex gemini aider opencode cursor-agent': always('nested-agent'),
  'security secret-tool pass op vault keyring ssh-add bw': always('secret'),
  'gpg sops age ansible-vault git-crypt': (call) => {
    call.flag('unknown-command');
    if (call.args.some((arg) => /^(-d|(--)?decrypt|view|unlock|--export-secret\S*)$/.test(arg)))
      call.flag('may-hold-secrets');
  },
  'pkill killall killall5 xkill skill kill-port fkill': always('broad-kill'),
  fuser: (call) => (call.args.some((arg) => /^-\w*k|^--kill/.test(arg)) ? call.flag('broad-kill') : FOUND_PID),
  'ps pgrep pidof lsof pstree top': (call) =>
    call.name === 'ps' &&
    call.args.some(
      (arg, at) => /^([a-z]*e[a-z]*|-\w*E\w*)$/.test(arg) && !/^-\w*[oOCuU]$|^--/.test(call.args[at - 1] ?? ''),
    )
      ? SECRET
      : FOUND_PID,
  'nvidia-smi xcode-select': (call) =>
    call.args.every((arg) => /^(-[pLq]|--print-path|--(query|format)\S*)$/.test(arg))
      ? undefined
      : call.flag('unknown-command'),
  'husky lefthook simple-git-hooks': (call) => (call.args[0] === 'run' ? undefined : call.flag('git-state')),
  'pm2 forever supervisorctl': (call) =>
    /^(ls|list|status|logs)$/.test(call.args[0] ?? '') ? undefined : call.flag('unknown-process'),
  jobs: () => `${OWN_PID}\n`,
  kill: (call) => {
    const [first = ''] = call.args;
    if (/^-(0|l|L)$/.test(first)) return;
    const targets = call.args.slice(/^-[sn]$/.test(first) ? 2 : first.startsWith('-') && call.args.length > 1 ? 1 : 0);
    for (const target of targets) {
      if (target === '--' || target.startsWith('%') || target.replace(/^-/, '') === OWN_PID) continue;
      call.flag(/^(-\d+|0|1)$/.test(target) || target.includes(FOUND_PID) ? 'broad-kill' : 'unknown-process');
    }
  },
  printenv: ({ args }) => (args.every((arg) => arg.startsWith('-')) || args.some(isSecretVariable) ? SECRET : UNKNOWN),
  'alias enable hash': (call) => {
    for (const arg of call.args) if (arg.includes('=')) call.shell(arg.slice(arg.indexOf('=') + 1));
    if (call.args.some((arg) => /=|^-[fpn]/.test(arg))) call.flag('changes-execution');
  },
  shopt: (call) =>
    call.args.every((arg) => /^(-[suq]|(null|fail|ext)glob|globstar)$/.test(arg)) ? '' : call.flag('changes-execution'),
  trap: (call) => {
    const [action = '-'] = call.args.filter((arg) => arg !== '--');
    if (!action.startsWith('-')) call.shell(action, { sameShell: true });
  },
  deactivate: () => '',
};
