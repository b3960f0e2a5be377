/** The names of secret files. The guard refuses them, the redactor learns their values, and the sandbox hides them. */

import path from 'node:path';

/** How a file spells its secrets. `opaque` is binary, encrypted or hashed, so there is no text to learn. */
export type Format = 'env' | 'key' | 'json' | 'pairs' | 'npmrc' | 'netrc' | 'pgpass' | 'urls' | 'csv' | 'opaque';

/** Patterns for names in lower case. The first that matches gives the format. */
type Catalogue = [name: RegExp, format: Format][];

const withBackups = (endings: string) => new RegExp(`\\.(${endings})(\\.(bak|backup|old|orig))?$`);
const namedSecrets = (endings: string) =>
  new RegExp(`(^|[._-])(credentials?|secrets?)([._-](prod|production|staging|dev|local))?\\.(${endings})$`);

/** Files whose name alone says that they are secret. */
const SECRET: Catalogue = [
  [/^\.env($|[._-]|rc$|~)|\.env$|^\.dev\.vars|^\.(flaskenv|pypirc|secrets)$/, 'env'],
  [withBackups('key|pem|p8|ovpn'), 'key'],
  [/^id_(rsa|dsa|ecdsa|ed25519)|_(rsa|ecdsa|ed25519)$|^(deploy|private|ssh)[_-]?key$/, 'key'],
  [/^(\.?credentials|secrets?|(client_secret|service[_-]?account|firebase-adminsdk).*)\.json$/, 'json'],
  [withBackups('tfstate|tfvars(\\.json)?|secrets?'), 'pairs'],
  [namedSecrets('json|ya?ml|toml|ini|txt|conf|properties'), 'pairs'],
  [/^(key|keystore|signing)\.properties$|^local\.settings\.json$|^kubeconfig($|\.ya?ml$)/, 'pairs'],
  [/^\.?(credentials|secrets)$|^\.(vault[_-](token|pass.*)|token)$/, 'pairs'],
  [/^(api[_-]?keys?|access[_-]?token|passwords?|private[_-]?key)\.(txt|json|asc)$/, 'pairs'],
  [namedSecrets('csv'), 'csv'],
  [/^[._]netrc$/, 'netrc'],
  [/^\.pgpass$/, 'pgpass'],
  [/^\.git-credentials$/, 'urls'],
  [withBackups('p12|pfx|ppk|jks|keystore|kdbx|keytab'), 'opaque'],
  [/^\.htpasswd$/, 'opaque'],
];

/** Files that are often harmless, so their name does not stop a read, but that may hold a token. */
const SOMETIMES_SECRET: Catalogue = [
  [/^\.envrc[._~-]/, 'env'],
  [/^\.mcp\.json$|(service[_-]?account|adminsdk).*\.json$/, 'json'],
  [/^\.(npmrc|yarnrc\.yml)$/, 'npmrc'],
];

/** Source files in which frameworks keep passwords. */
const SECRET_CODE = /^wp-config\.php$|\.secret\.exs$/;
/** Composer's login, at a project's root. Deeper down, that name is usually a file of translations. */
export const ROOT_LOGIN = 'auth.json';
/** Folders that hold keys wherever they are. */
export const KEY_FOLDER = /\/\.(ssh|gnupg|aws|kube)(\/|$)/;
const SECRETS_FOLDER = /\/\.?(secrets?|credentials)\/[^/]+$/;

const SAMPLE = 'example|sample|template|tmpl|tpl|dist|schema';
/** Names that hint at a template or a public half. The hint is enough to allow a read. */
const HARMLESS = new RegExp(`(^|[._-])(${SAMPLE}|defaults?|pub|public)($|[._-])`);
/** Only the values in these are taken for made up: `my-sample-app.env` may well hold real ones. */
const MADE_UP = new RegExp(`[._-](${SAMPLE}|[cm]?[jt]s|md)(\\.|$)|^(example|sample)\\.`);
const CERTIFICATE = /^(?!.*(key|priv)).*((^|[._-])ca[._-]|cert|chain|bundle).*\.pem$/;
const CODE = /\.([cm]?[jt]sx?|py|rb|go|rs|java|kt|cs|php|swift|exs?|c|h|cpp|sh|md|rst|html|vue)$/;

export const isTemplate = (name: string): boolean => HARMLESS.test(name.toLowerCase());
export const isCode = (name: string): boolean => CODE.test(name.toLowerCase());

const lookUp = (catalogue: Catalogue, name: string) => catalogue.find(([pattern]) => pattern.test(name))?.[1];

/** Whether a name in lower case belongs to a template, a certificate or ordinary source code. */
export const isHarmlessFile = (name: string): boolean =>
  !SECRET_CODE.test(name) && (name.length > 255 || HARMLESS.test(name) || CODE.test(name) || CERTIFICATE.test(name));

/** Whether a name in lower case is that of a secret file. */
export const isSecretFile = (name: string): boolean =>
  SECRET_CODE.test(name) || (!isHarmlessFile(name) && lookUp(SECRET, name) !== undefined);

/** Whether a path in lower case is secret by the folder that it lies in. */
export const isInSecretFolder = (file: string): boolean =>
  KEY_FOLDER.test(file) || (SECRETS_FOLDER.test(file) && !CODE.test(file) && !isTemplate(path.basename(file)));

/** Whether a path in a project, given from its top folder, is that of a secret file. */
export function isSecretPath(relative: string): boolean {
  const file = path.join('/', relative.toLowerCase());
  return file === `/${ROOT_LOGIN}` || isInSecretFolder(file) || isSecretFile(path.basename(file));
}

/** The format in which to look for secrets in a file, if it may hold any. */
export function formatOf(file: string): Format | undefined {
  const name = path.basename(file).toLowerCase();
  const format = lookUp(SOMETIMES_SECRET, name) ?? lookUp(SECRET, name);
  // A private key is known by its shape, so it counts even in a file that is named like a sample.
  if (format === 'key') return format;
  if (MADE_UP.test(name)) return undefined;
  return format ?? (SECRET_CODE.test(name) || isInSecretFolder(file.toLowerCase()) ? 'pairs' : undefined);
}
