import { expect, test } from 'vitest';
import { REDACTED, Secrets } from '../../src/secrets/redactor.ts';
import { loadSettings } from '../../src/settings/settings.ts';
import { project } from '../guard/project.ts';
import { scratch } from '../support/scratch.ts';

const redactorFor = (workspace) => new Secrets(loadSettings({ HOME: '/none' }, '/none')).forWorkspace(workspace);
const STRONG = 'q8Zr4mX0vLp2Tn7Ws5';
const WEAK = 'swordfish';

/** In each text, `@@` stands for the secret. */
const FILES = [
  ['config/secrets.yml', 'production:\n  secret_key_base: @@ # rotated\n  host: db\n'],
  ['config/secrets.yml', 'db: { user: app, password: @@, pool: 5 }\r\n'],
  ['k8s/app-secret.yaml', 'stringData:\n  password: >-\n    @@\n'],
  ['infra/prod.tfvars', 'region         = "eu-west-1"\ndb_password    = "@@"\n'],
  ['terraform.tfstate', '{"resources":[{"attributes":{"name":"db","password":"@@"}}]}'],
  ['credentials.toml', "[registry]\ntoken = '@@'\n"],
  ['android/key.properties', 'keyAlias=upload\nstorePassword=@@\n'],
  ['.aws/credentials', '[default]\naws_secret_access_key = @@\n'],
  ['kubeconfig', 'users:\n- name: admin\n  user:\n    token: @@\n'],
  ['local.settings.json', '{ "Values": { "Sql": "Server=db;Password=@@;" } }'],
  ['auth.json', '{ "http-basic": { "repo.example": { "password": "@@" } } }'],
  ['wp-config.php', "<?php\ndefine( 'DB_PASSWORD', '@@' );\n"],
  ['config/prod.secret.exs', 'config :app, Repo, username: "app", password: "@@"\n'],
  ['.netrc', 'machine api.example login me password @@\n'],
  ['.pgpass', 'db.example:5432:*:app:@@\n'],
  ['.git-credentials', 'https://me:@@@git.example\n'],
  ['credentials.csv', 'User name,Secret access key\r\ndeploy,@@\r\n'],
];

test.each(FILES)('the guard refuses %s, and a search shows no secret of %j', async (name, text) => {
  for (const secret of [STRONG, WEAK]) {
    const { bash, workspace } = project({ [name]: text.replace('@@', secret) });
    expect(bash(`cat ${name}`).rule).toBe('secret');
    const { redact } = await redactorFor(workspace);
    expect(redact(text.replace('@@', secret))).toBe(text.replace('@@', REDACTED));
    expect(redact(`a ${secret}`)).toBe(secret === WEAK ? `a ${WEAK}` : `a ${REDACTED}`);
  }
});

test.each([
  ['.vault-token', `${STRONG}\n`, STRONG],
  ['secrets/db_password', `${STRONG}==`, `${STRONG}==`],
  ['.pgpass', '*:*:*:app:s3c\\:ret9', 's3c:ret9'],
  ['secrets.toml', 'password = "s3c\\"ret9"', 's3c"ret9'],
  ['secrets.yml', 'password: correct-horse-battery', 'correct-horse-battery'],
  ['secrets.yml', `tls_key: |\n  -----BEGIN PRIVATE KEY-----\n  ${STRONG}\n  -----END PRIVATE KEY-----\n`, STRONG],
])('%s with %j gives the secret %s', async (name, text, secret) => {
  const { redact } = await redactorFor(scratch({ [name]: text }));
  expect(redact(`a ${secret}`)).toBe(`a ${REDACTED}`);
});

test('the ordinary values of secret files stay in source code', async () => {
  const workspace = scratch({
    'config/secrets.yml': `password: password\napi_key: <%= ENV["API_KEY"] %>\ntoken: "{{ vault_token }}"\nauth: *shared_auth
      host: db1.internal.example\ntoken_ttl: 86400\nuse_auth: true\ntls_key: |\n  -----BEGIN PRIVATE KEY-----\n  ${STRONG}`,
    'k8s/external-secrets.yaml':
      'secretName: app-db-2\nsecretKey: database-url\nkey: prod/db/password\nsecret: DATABASE_URL',
    'prod.tfvars': 'region = "eu-west-1"\nkey = "prod/v2.tfstate"\nkey_name = "deployer-2024"',
    'config/prod.secret.exs': 'password: System.get_env("DB_PASSWORD")',
    'lang/es/passwords.json': '{ "password": "Contraseña", "token": "This token is invalid." }',
    'lang/es/auth.json': '{ "password": "Clave1234" }',
    'secrets/db_host': 'db2.internal.example',
    'secrets/store.ts': 'const token = readToken2;',
    'secrets.example.yml': 'password: s4mple-value',
    '.pgpass': 'localhost:5432:app:postgres:postgres',
  });
  const source = `connect(password=password, { password: password }, <%= ENV["API_KEY"] %>, "{{ vault_token }}", *shared_auth)
    db1.internal.example 86400 true '-----BEGIN PRIVATE KEY-----' app-db-2 key: database-url key: prod/db/password
    env.DATABASE_URL eu-west-1 prod/v2.tfstate deployer-2024 System.get_env("DB_PASSWORD") Contraseña
    This token is invalid. Clave1234 db2.internal.example readToken2 s4mple-value import postgres`;
  expect((await redactorFor(workspace)).redact(source)).toBe(source);
});

test.each([
  'ROUTING_KEY=orders.created',
  'CACHE_KEY=user-profile',
  'SORT_KEY=created_at',
  'REDIS_KEY=user:profile:v2',
  'IDEMPOTENCY_KEY=requestId',
  'S3_KEY=uploads/avatars/default.png',
  'BINDING_KEY=orders.*.created',
  'SESSION_COOKIE=connect.session',
  'PASSWORD_RESET_QUEUE=password-reset-mails',
  'TOKEN_STORAGE_KEY=access_token',
])('the ordinary setting %s is not redacted', async (line) => {
  const source = `${line}\nuse('${line.split('=')[1]}')`;
  expect((await redactorFor(scratch({ '.env': line }))).redact(source)).toBe(source);
});

test.each([
  'ROUTING_KEY=e93facc04764012d7bfb002500d5d1a6',
  'MAPS_KEY=qZrmXvLpTnWsbHkd',
  'MAIL_KEY=abkdfhzuqpwmxnvcrtyl',
  'STRIPE_KEY=my-super-secret-value',
  'API_KEY=correct-horse-battery',
  'ENCRYPTION_KEY=correct.horse.battery',
  'DB_PASSWORD_PROD=correct_horse_battery',
])('the secret in %s is redacted anywhere', async (line) => {
  expect((await redactorFor(scratch({ '.env': line }))).redact(`a ${line.split('=')[1]}`)).toBe(`a ${REDACTED}`);
});
