/** The places that the guard and the sandbox both protect. Paths use `/`. */

import { words } from './words.ts';

const below = (folder: string, names: string[]) => names.map((name) => `${folder}/${name}`);

const EDITORS = ['Claude', 'Code', 'Code - Insiders', 'VSCodium', 'Cursor', 'Windsurf'];

/** Shell start-up files and histories, relative to the home folder. People keep keys in them. */
export const SHELL_FILES = words(`
  .bashrc .bash_profile .bash_login .bash_aliases .bash_history .bashrc.d .bash_sessions .profile
  .zshrc .zshenv .zprofile .zlogin .zsh_history .zsh_sessions .zhistory .histfile .kshrc .cshrc .tcshrc
  .config/fish .config/zsh .config/nushell .config/powershell .config/environment.d .oh-my-zsh/custom
  .local/share/fish .local/share/atuin .python_history .node_repl_history .psql_history .mysql_history
`);

/** Credential stores, relative to the home folder. The guard refuses them and the sandbox hides them. */
export const CREDENTIAL_STORES = [
  // Keys and password managers
  ...words(`
    .ssh .gnupg .netrc .authinfo .env .envrc .secrets .password-store .pki .1password .vault-token .Xauthority
    .config/op .config/1Password .config/sops .config/age .local/share/keyrings .local/share/kwalletd
    Library/Keychains Library/Cookies
  `),
  // Clouds, containers and databases
  ...words(`
    .aws .azure .kube .oci .boto .s3cfg .gsutil .aliyun .wrangler .fly/config.yml .pulumi/credentials.json
    .terraformrc .terraform.d/credentials.tfrc.json .databrickscfg .pgpass .my.cnf .kaggle
    .docker .colima .lima .orbstack .minikube .config/containers .config/helm/registry
    .config/gcloud .config/doctl .config/rclone .config/netlify .config/configstore .config/stripe .config/.wrangler
    .local/share/com.vercel.cli
  `),
  // Forges and package registries
  ...words(`
    .git-credentials .git-credential-cache .config/git/credentials .cache/git/credential
    .config/gh .config/hub .config/glab-cli
    .npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials
    .cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials
    .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .sbt/.credentials .ivy2/.credentials
    .composer/auth.json .config/composer/auth.json .huggingface .cache/huggingface/token .cache/huggingface/stored_tokens
  `),
  // Coding agents and MCP hosts: their logins, and the keys in their server settings
  ...words(`
    .claude .claude.json .mcp.json .claude-code-router .codex .cursor .codeium .windsurf .gemini .qwen .continue
    .copilot .cline .kiro .aider.conf.yml .mcp-auth .vscode-server/data .cursor-server/data
    .config/anthropic .config/zed .config/opencode .config/goose .config/github-copilot .local/share/opencode
    .cache/claude-cli-nodejs
  `),
  ...below('.config', EDITORS),
  ...below('Library/Application Support', EDITORS),
  // Browser and mail profiles
  ...words('.mozilla .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge'),
  ...words('snap/firefox snap/chromium .var/app'),
  ...below('Library/Application Support', ['Google/Chrome', 'Firefox', 'BraveSoftware', 'Microsoft Edge']),
  ...SHELL_FILES,
];

/** Files that make git or a coding agent run commands, relative to a project folder. Children never write them. */
export const CONTROL_PATHS = [
  ...below('.git', ['hooks', 'config', 'config.worktree', 'commondir', 'modules', 'worktrees']),
  ...words('.claude .mcp.json .codex .gemini .cursor/mcp.json .cursor/hooks.json .windsurf/hooks.json'),
  ...words('.vscode/mcp.json .vscode/tasks.json .zed/settings.json'),
];

/** Whether a path in a project is a control file of that project or of one nested in it, or lies in one. */
export function isControlPath(file: string): boolean {
  const folded = `/${file.toLowerCase()}/`;
  return ['.git', ...CONTROL_PATHS].some((control) => folded.includes(`/${control}/`));
}
