/** Tells secrets from ordinary settings, by name and by shape. */

/** Words that mark a secret wherever they stand in a name, even run together as in `PGPASSWORD`. */
const SECRET_WORD =
  /PASSWORD|PASSWD|PASSPHRASE|SECRET(?!AR)|CREDENTIAL|TOKEN(?!I[SZ]|S)|(?:API|ACCESS|PRIVATE|AUTH|MASTER)KEY|(?:^|_)(?:KEY|API_KEYS|(?:API|AUTH|ACCESS)_TOKENS|PASS|PW|PAT|AUTH|AUTHORIZATION|BEARER|CREDS|COOKIE|SALT|PEPPER|JWT|DSN|MNEMONIC|WEBHOOK)\d*(?:_|$)|_PWD$|^(?:SSH|DB|PG)PASS$|^(?:BW|OP)_SESSION/;

/** Endings of names that describe a secret without holding it, such as `TOKEN_TTL`. */
const ABOUT_A_SECRET =
  /_(?:FILE|PATH|DIR|URL|URI|HOST|PORT|DOMAIN|ENDPOINT|ID|NAME|USER|USERNAME|EMAIL|TYPE|MODE|METHOD|PROVIDER|DRIVER|BACKEND|STRATEGY|ALG|ALGORITHM|ISSUER|AUDIENCE|SCOPES?|HEADER|PREFIX|REGION|VERSION|LENGTH|SIZE|LIMIT|BUDGET|ROUNDS|TTL|TIMEOUT|AGE|EXPIRY|EXPIRATION|EXPIRES(?:_IN)?|ENABLED?|DISABLED?|REQUIRED|SECURE)$|(?:^|_)(?:PUBLIC|PUBLISHABLE|PRIMARY|PARTITION|SORT|CACHE|STORAGE_ITEM)_KEY$/;

const TOKEN_SHAPE =
  /(?<![\w-])(?:sk-(?=[\w-]*\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|nvapi-[\w-]{20,}|npm_[A-Za-z\d]{36}|pypi-[\w-]{50,}|hf_[A-Za-z\d]{30,}|xox[abeprs]-[\w-]{10,}|A[KS]IA[A-Z\d]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+|[\da-f]{32}\.[A-Za-z\d]{16})/g;

export const PRIVATE_KEY = /-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----[\s\S]*?(?:-----END [A-Z ]+-----|$)/g;

/** What people type where any value will do, and what therefore also stands in their source code. */
const STOCK =
  /^(?:(?:my|dev|test|local)?[-_]?(?:postgres(?:ql)?|mysql|mariadb|mongo(?:db)?|redis|rabbitmq|minio(?:admin)?|elastic|pass(?:word|wd)?|secret|admin|root|user|guest|test(?:ing)?|example|default|localhost|development|production|staging|dummy|placeholder|ollama|lm-studio|not[-_]needed)[-_]?\d{0,4}|(?:base|sha|md|utf|[hre]s|aes|oauth|argon|pbkdf|bcrypt)-?\d+(?:id)?)$/i;
const PLACEHOLDER = /^(?:your[-_ ]|<.*>$|\$\{.*\}$|\$[A-Z_]+$|(?:change|replace)[-_ ]?(?:me|it|this)$|(.)\1*$)/i;
const NOT_A_VALUE = /^(?:true|false|yes|no|on|off|null|none|undefined|\d{0,3})$/i;

/** Names under which even plain words are a secret. A mere `KEY` or `AUTH` is as often that of a map or a feature. */
const CREDENTIAL =
  /PASSW|PASSPHRASE|SECRET|CREDENTIAL|TOKEN|(?:API|ACCESS|PRIVATE|AUTH|MASTER|SIGN|SIGNING|CRYPT|CRYPTION|CRYPTO|CIPHER|AES|HMAC|HASH|JWT|SESSION|COOKIE|WEBHOOK|LICEN[CS]E|APP|ADMIN|CLIENT|SERVICE|SHARED|SECURITY|SSH|DEPLOY)_?KEY|(?:^|_)(?:PASS|PWD?|PAT|CREDS|BEARER|SALT|PEPPER|MNEMONIC)\d*(?:_|$)|(?:SSH|DB|PG)PASS|(?:^|_)AUTH(?:ORIZATION)?$/;
/** Endings of names whose values are things that source code names too, as in `PASSWORD_RESET_QUEUE`. */
const NAMES_A_THING =
  /_(?:QUEUE|TOPIC|CHANNEL|EXCHANGE|EVENT|TABLE|COLUMN|FIELD|PARAM|COLLECTION|BUCKET|NAMESPACE|TEMPLATE|ROUTE|SUBJECT|LABEL|CLASS|STORE|(?:STORAGE|ROUTING)_KEY)$/;

const wordsOf = (name: string) =>
  name
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/[^A-Za-z\d]+/g, '_')
    .toUpperCase();

/** Whether the name of a variable or a setting says that its value may be a secret. */
export function isSecretName(name: string): boolean {
  const words = wordsOf(name);
  return SECRET_WORD.test(words) && !ABOUT_A_SECRET.test(words);
}

/** Whether a value reads as a programmer's name for something: `orders.created`, `user:profile:v2` or `createdAt`. */
function isIdentifier(value: string): boolean {
  const words = value.split(/[-_.:/{}*#]+|(?<=[a-z]{2})(?=[A-Z][a-z])/).filter(Boolean);
  const isWord = (word: string) =>
    /^(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})$/.test(word) && (word.length < 4 || !/[^aeiouy]{5}|^[^aeiouy]+$/i.test(word));
  return (
    words.length <= 6 &&
    words.some((word) => word.length > 2 && /[aeiouy]/i.test(word)) &&
    words.every((word, at) => isWord(word) || (at > 0 && /^v?\d{1,2}$/.test(word)))
  );
}

/** Whether a setting holds a secret, by its name and its value together. */
function holdsSecret(name: string, value: string): boolean {
  if (!isSecretName(name) || NOT_A_VALUE.test(value)) return false;
  const words = wordsOf(name);
  if (!isIdentifier(value)) return true;
  return !NAMES_A_THING.test(words) && (CREDENTIAL.test(words) || /secret|passw/i.test(value));
}

/**
 * How far a value can be searched for without hitting source code: a `strong` one anywhere, a `weak` one only beside
 * its name, and a `stock` one only as its own file spells it.
 */
export function strengthOf(value: string): 'strong' | 'weak' | 'stock' {
  if (STOCK.test(value) || PLACEHOLDER.test(value)) return 'stock';
  if (/^[\d.]+$/.test(value)) return value.length >= 12 ? 'strong' : 'weak';
  if (/^(?:[A-Z]?[a-z]+|[A-Z]+)$/.test(value)) return value.length >= 16 ? 'strong' : 'weak';
  if (/^(?:[A-Z]?[a-z]+|[A-Z]+)(?:[-_. ](?:[A-Z]?[a-z]+|[A-Z]+))+$/.test(value)) {
    return value.length >= 12 ? 'strong' : 'weak';
  }
  return value.length >= (/^[A-Za-z]+$/.test(value) ? 8 : 6) ? 'strong' : 'weak';
}

/** A secret, and the text on either side that gives it away even when it is a common word. */
export interface Secret {
  value: string;
  /** Whether the value is to be hidden wherever it stands. */
  anywhere: boolean;
  contexts: [before: string, after: string][];
}

export const strongSecret = (value: string): Secret => ({ value, anywhere: true, contexts: [] });

export function inContext(value: string, contexts: Secret['contexts']): Secret {
  return strengthOf(value) === 'strong' ? strongSecret(value) : { value, anywhere: false, contexts };
}

function decoded(text: string): string {
  return new URLSearchParams(`v=${text.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('v') ?? text;
}

/** The secrets that a value shows by its shape alone: keys, tokens, and passwords in URLs and connection strings. */
export function secretsWithin(text: string): Secret[] {
  const found = [...(text.match(TOKEN_SHAPE) ?? []), ...(text.match(PRIVATE_KEY) ?? [])].map(strongSecret);
  for (const [, user = '', password] of text.matchAll(/:\/\/([^\s/:@]*)(?::(?!\d+(?:[/?,]|$))([^\s/]+))?@/g)) {
    if (password) {
      found.push(inContext(password, [[`://${user}:`, '@']]));
      if (decoded(password) !== password) found.push(inContext(decoded(password), []));
    } else if (/^(?=.*\d)\w{20,}$/.test(user)) found.push(strongSecret(user));
  }
  for (const [, hook = ''] of text.matchAll(
    /:\/\/(?:hooks\.\S{1,200}|\S{1,200}\/webhooks?\/\S{1,200})\/([\w-]{20,})/g,
  )) {
    found.push(strongSecret(hook));
  }
  for (const [, name = '', value = ''] of text.matchAll(/(?<![\w.-])([\w.-]+)=([^\s;&"',=?][^\s;&"',?]*)/g)) {
    if (!holdsSecret(/^(?:pwd|sig)$/i.test(name) ? 'password' : name, value)) continue;
    found.push(inContext(value, [[`${name}=`, '']]));
  }
  return found;
}

/** The secrets in one variable. */
export function secretsOf(name: string, value: string): Secret[] {
  const found = secretsWithin(value);
  const isLocation = /^(?:[a-z][a-z\d+]*:\/\/|\.{1,2}\/|~\/|\/(?:[a-z\d._-]+\/)+[\w.-]*$)/.test(value);
  if (!holdsSecret(name, value) || isLocation) return found;

  const assignments = strengthOf(value) === 'stock' ? ['='] : ['=', ' = ', ': ', '": ', '":', "': "];
  const contexts = assignments.flatMap((sign) =>
    ['', '"', "'"].map((quote): [string, string] => [name + sign + quote, quote]),
  );
  const bearer = /^(?:Bearer|Basic|Token) (\S+)$/i.exec(value)?.[1];
  return [...found, inContext(value, contexts), ...(bearer ? [inContext(bearer, [])] : [])];
}
