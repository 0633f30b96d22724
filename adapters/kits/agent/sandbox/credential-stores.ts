import { homedir } from 'node:os';
import { delimiter, isAbsolute, join } from 'node:path';
import { entriesOf } from './file-rules.js';

const HERMES_HOMES = ['~/.hermes', '$LOCALAPPDATA/hermes', '$HERMES_HOME'];

/**
 * Where programs keep a user's credentials. docs/security.md has the same list. A store that a variable has moved is
 * listed in its usual place too, where an older one may remain.
 */
export const CREDENTIAL_STORES: Record<string, string[]> = {
  'SSH and GnuPG': ['~/.ssh', '~/.gnupg', '$GNUPGHOME'],
  'Git and its hosts': [
    '~/.netrc',
    '$NETRC',
    '~/.git-credentials',
    '$XDG_CONFIG_HOME/git/credentials',
    '$XDG_CONFIG_HOME/gh',
    '$GH_CONFIG_DIR',
    '$XDG_CONFIG_HOME/hub',
    '$XDG_CONFIG_HOME/glab-cli',
    '$GLAB_CONFIG_DIR',
  ],
  Clouds: [
    '~/.aws',
    '$AWS_SHARED_CREDENTIALS_FILE',
    '$AWS_CONFIG_FILE',
    '~/.azure',
    '$AZURE_CONFIG_DIR',
    '$XDG_CONFIG_HOME/gcloud',
    '$CLOUDSDK_CONFIG',
    '$GOOGLE_APPLICATION_CREDENTIALS',
    '~/.oci',
    '$XDG_CONFIG_HOME/doctl',
    '$XDG_CONFIG_HOME/rclone',
    '~/.s3cfg',
    '~/.terraform.d/credentials.tfrc.json',
    '~/.pulumi/credentials.json',
    '~/.vault-token',
  ],
  Containers: [
    '~/.kube',
    '$KUBECONFIG',
    '~/.docker/config.json',
    '$DOCKER_CONFIG/config.json',
    '$XDG_CONFIG_HOME/containers/auth.json',
    '$XDG_RUNTIME_DIR/containers/auth.json',
    '$REGISTRY_AUTH_FILE',
  ],
  'Package registries': [
    '~/.npmrc',
    '$NPM_CONFIG_USERCONFIG',
    '$npm_config_userconfig',
    '~/.pypirc',
    '~/.cargo/credentials',
    '~/.cargo/credentials.toml',
    '$CARGO_HOME/credentials.toml',
    '~/.gem/credentials',
    '$XDG_DATA_HOME/gem/credentials',
    '$XDG_CACHE_HOME/huggingface/token',
    '$HF_HOME/token',
  ],
  Databases: ['~/.pgpass', '$PGPASSFILE', '~/.my.cnf', '~/.mylogin.cnf'],
  'Keyrings and passwords': [
    '$XDG_DATA_HOME/keyrings',
    '$XDG_DATA_HOME/kwalletd',
    '~/Library/Keychains',
    '~/.password-store',
    '$PASSWORD_STORE_DIR',
    '$XDG_CONFIG_HOME/op',
    '$XDG_CONFIG_HOME/sops/age',
    '$SOPS_AGE_KEY_FILE',
  ],
  Browsers: [
    '~/.mozilla',
    '$XDG_CONFIG_HOME/google-chrome',
    '$XDG_CONFIG_HOME/chromium',
    '~/Library/Application Support/Firefox',
    '~/Library/Application Support/Google/Chrome',
  ],
  Agents: [
    '$XDG_CONFIG_HOME/a2a-router/secrets.env',
    '~/.codex/auth.json',
    '$CODEX_HOME/auth.json',
    '~/.claude.json',
    '~/.claude/.credentials.json',
    '$CLAUDE_CONFIG_DIR/.credentials.json',
    '~/.gemini/oauth_creds.json',
    '~/.gemini/gemini-credentials.json',
    '~/.gemini/.env',
    '$XDG_DATA_HOME/opencode/auth.json',
    '$XDG_CONFIG_HOME/github-copilot',
    ...HERMES_HOMES.flatMap((home) => [home, `${home}/profiles/*`]).flatMap((profile) => [
      `${profile}/.env`,
      `${profile}/auth.json`,
    ]),
  ],
};

/** Where agents keep their logins, settings and conversations. */
const AGENT_FOLDERS = [
  '~/.codex',
  '$CODEX_HOME',
  '~/.claude',
  '$CLAUDE_CONFIG_DIR',
  '~/.gemini',
  '$GEMINI_CLI_HOME/.gemini',
  '$XDG_CONFIG_HOME/opencode',
  '$XDG_DATA_HOME/opencode',
  '$XDG_STATE_HOME/opencode',
  ...HERMES_HOMES,
];

const USUAL_PLACES: Partial<Record<string, string>> = {
  '~': '',
  $XDG_CONFIG_HOME: '.config',
  $XDG_DATA_HOME: '.local/share',
  $XDG_CACHE_HOME: '.cache',
  $XDG_STATE_HOME: '.local/state',
};

/** A `*` stands for each entry that the folder has now. */
function below(folder: string, [name, ...rest]: string[]): string[] {
  if (name === undefined) return [join(folder)];
  return (name === '*' ? entriesOf(folder) : [join(folder, name)]).flatMap((path) => below(path, rest));
}

function placesOf(name: string, env: NodeJS.ProcessEnv): string[] {
  const [start = '', ...rest] = name.split('/');
  const usual = USUAL_PLACES[start];
  // KUBECONFIG is a list.
  const moved = env[start.slice(1)]?.split(delimiter) ?? [];
  return [...(usual === undefined ? [] : [join(env.HOME ?? homedir(), usual)]), ...moved]
    .filter((folder) => isAbsolute(folder))
    .flatMap((folder) => below(folder, rest));
}

/** The absolute paths of the stores for a program with this environment, whether they exist or not. */
export function credentialStores(env: NodeJS.ProcessEnv): string[] {
  return Object.values(CREDENTIAL_STORES)
    .flat()
    .flatMap((store) => placesOf(store, env));
}

/** The same for the folders of the usual agents. */
export function agentFolders(env: NodeJS.ProcessEnv): string[] {
  return AGENT_FOLDERS.flatMap((folder) => placesOf(folder, env));
}

/** The names of the variables that look like secrets. Git fails without its `GIT_CONFIG_KEY_0`, which is none. */
export function secretVariables(env: NodeJS.ProcessEnv): string[] {
  return Object.keys(env).filter((name) => /^(?!GIT_CONFIG_KEY_).*(KEY|SECRET|TOKEN)/i.test(name));
}
