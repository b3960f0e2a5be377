import path from 'node:path';
import { CREDENTIAL_STORES } from '../../common/protected-paths.ts';
import { words } from '../../common/words.ts';
import { isHarmlessFile, isInSecretFolder, isSecretFile, KEY_FOLDER, ROOT_LOGIN } from '../../secrets/catalogue.ts';
import { hasWildcard, matchesName, ONE, STAR } from '../marks.ts';

const HOME_SECRETS = CREDENTIAL_STORES.map((store) => store.toLowerCase().split('/'));

const SYSTEM_SECRETS = [
  /^(\/private)?\/etc\/(g?shadow|master\.passwd|sudoers|ssh\/ssh_host|ssl\/private|security\/opasswd|krb5\.keytab)/,
  /^(\/private)?\/etc\/(kubernetes|letsencrypt|wireguard|networkmanager\/system-connections|environment$)/,
  /^\/proc\/.+\/(environ|mem)$|^\/proc\/kcore|^\/dev\/k?mem$/,
  /^(\/var)?\/run\/secrets|^\/library\/keychains/,
];

/** Stand-ins for the secrets that a wildcard may be aimed at. */
const TYPICAL = words('.env .env.local .env.production .netrc id_rsa id_ed25519 credentials.json secrets.yaml');

/** Whether a file name, or a pattern for one, looks like a secret. */
export function isSecretFileName(spelled: string): boolean {
  const name = spelled.toLowerCase();
  if (!hasWildcard(name)) return isSecretFile(name);
  if (isHarmlessFile(name)) return false;
  const aimed = /^(\.|[a-z_]{2})/.test(name) && TYPICAL.some((typical) => matchesName(name, typical));
  return (
    aimed ||
    isSecretFileName(
      name
        .replaceAll(STAR, '')
        .replaceAll(ONE, 'x')
        .replace(/\ufdd8/g, ''),
    )
  );
}

/** Whether a path within a project, given from the project's root with a leading slash, looks like a secret. */
export function isProjectSecret(relative: string): boolean {
  const lower = relative.toLowerCase();
  return lower === `/${ROOT_LOGIN}` || isInSecretFolder(lower) || isSecretFileName(path.basename(lower));
}

/** Whether a path is in one of the machine's or the user's credential stores. */
export function isCredentialStore(file: string, home: string): boolean {
  const lower = file.toLowerCase();
  if (KEY_FOLDER.test(lower) || SYSTEM_SECRETS.some((pattern) => pattern.test(lower))) return true;
  if (!lower.startsWith(`${home.toLowerCase()}/`)) return false;
  const segments = lower.slice(home.length + 1).split('/');
  return HOME_SECRETS.some((store) => store.every((name, at) => matchesName(segments[at] ?? '', name)));
}

/** Whether the name of a variable suggests that its value is a secret. */
export function isSecretVariable(name: string): boolean {
  return /(^|_)(api_?key|key|token|secret|passw(or)?d|pass|credentials?|auth|pat|dsn)s?($|_)|password|^(database|db|mongo(db)?|redis)_ur[il]$|connection_?string/i.test(
    name,
  );
}
