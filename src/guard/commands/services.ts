import { parseOptions } from '../../common/options.ts';
import { isOpaque, SECRET } from '../marks.ts';
import type { Call, Rule, Rules } from './call.ts';
import { inputText } from './files.ts';
import { losesRows } from './inline-code.ts';
import { only, publish, type Verb, verbs, works } from './verbs.ts';

const CHANGES =
  /^(apply|create|delete|deploy|destroy|exec|patch|publish|push|rm|scale|set|sync|terminate|up|merge|close)\b/;
const LOOKS =
  /^(get|list|ls|view|describe|logs|status|checks?|diff|preview|dev|local|emulators|synth|build|test|validate|lint|kustomize|types)\b/;

/** `gh api` sends a GET, unless it is given a method or fields. A GraphQL query is a POST that only reads. */
function readsApi(call: Call): boolean {
  const FIELDS = '-f -F --field --raw-field';
  const options = parseOptions(call.args, `${FIELDS} -X --method --input -H --header -q --jq -t --template`);
  const [verb, endpoint] = options.operands;
  const [fields, methods] = [options.values(FIELDS), options.values('-X --method')];
  if (verb !== 'api' || options.has('--input') || fields.some((field) => field.includes('=@'))) return false;
  if (endpoint === 'graphql') return fields.every((field) => !/\bmutation\b/.test(field) && !isOpaque(field));
  return methods.length > 0 ? methods.every((method) => /^(GET|HEAD)$/i.test(method)) : fields.length === 0;
}

/** The client of a hosted service. What is not known to only look counts as a change. */
const client: Rule = (call) => {
  if (call.args[0] === 'auth' || call.args.some((arg) => /secret|token|credential/.test(arg)))
    return call.flag('secret');
  if (/^(gh|glab)$/.test(call.name) && readsApi(call)) return call.flag('network');
  const looks = call.args.slice(0, 3).some((arg) => LOOKS.test(arg)) && !call.args.some((arg) => CHANGES.test(arg));
  return looks ? call.flag('network') : publish(call);
};

/** `config` prints the compose file with the values from `.env` filled in. */
const composeConfig: Verb = (call, rest) => {
  works(call, rest);
  return rest.some((arg) => /^(-q|--quiet|--services|--volumes|--images|--no-interpolate)$/.test(arg)) ? '' : SECRET;
};

/** A database may be the user's own. Statements from a file, or that cannot be read, may do anything to it. */
const databaseClient: Rule = (call) => {
  const input = inputText(call);
  const text = [...call.args, input].join(';');
  const erases = /\b(flush(all|db)|del|unlink|drop\w+|delete(Many|One)|remove|shutdown)\b/i.test(
    `${call.name} ${text}`,
  );
  const restores = /restore|import/.test(call.name) || call.args.some((arg) => /^(-f|--file\b)|\.(sql|js)$/.test(arg));
  call.flag('unknown-command');
  if (input === undefined || isOpaque(text) || losesRows(text) || erases || restores) call.flag('risky-task');
};

/** A program of which only the way to push is known. */
const pushes =
  (pattern: RegExp): Rule =>
  (call) =>
    call.args.some((arg) => pattern.test(arg)) ? publish(call) : call.flag('unknown-command');

const builds = pushes(/^--push(=true)?$|(^|[,=])(type=registry|push=true)(,|$)/);

/** Tools for containers, infrastructure and hosted services. */
export const SERVICES: Rules = {
  'docker podman nerdctl': verbs({
    'ps images logs info': works,
    compose: (call, rest) => call.run(['docker-compose', ...rest]),
    'build buildx': builds,
    'run create': (call, rest) =>
      call.flag(
        rest.some((arg) => /^--privileged|^(--volume=)?\/:|docker\.sock/.test(arg)) ? 'privilege' : 'unknown-command',
      ),
    'image manifest': (call, rest) =>
      /^(ls|list)$/.test(rest[0] ?? '') ? works(call, rest) : pushes(/^(--)?push$/)(call),
    'container volume network': only('ls list', 'unknown-command'),
    'push login': publish,
  }),
  'docker-compose podman-compose': verbs({ 'ps images logs': works, config: composeConfig, push: publish }),
  'hub hg sl jj bzr fossil darcs pijul git-lfs buildah oras crane': pushes(/^push$/),
  svn: pushes(/^(commit|ci|import)$/),
  [`psql dropdb dropuser pg_restore mysql mariadb mysqladmin mysqlimport redis-cli valkey-cli mongo mongosh mongorestore
    mongoimport cqlsh clickhouse-client sqlcmd`]: databaseClient,
  'terraform tofu': verbs({
    validate: works,
    fmt: (call, rest) => (rest.includes('-check') ? works(call, rest) : call.touch('write', ['.', ...rest])),
    'apply destroy import taint state': publish,
  }),
  helm: verbs({ 'lint template': works, 'install upgrade uninstall delete rollback push': publish }),
  'semantic-release release-it np gh-pages codecov coveralls chromatic': publish,
  goreleaser: verbs({ 'check build': works }, publish, publish),
  [`gh glab kubectl oc aws gcloud gsutil az doctl flyctl fly heroku vercel netlify wrangler firebase serverless sls pulumi
    cdk sam ansible ansible-playbook railway surge awscli azure.cli eb eas amplify supabase sst kamal cap fastlane netlify-cli firebase-tools
    sentry-cli s3cmd argocd flux skaffold`]: client,
};
