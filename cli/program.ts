import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { version } from '../core/control/version.js';
import { millisecondsOf } from './duration.js';
import { printError, printJson } from './output/terminal.js';
import { EXIT } from './output/exit-status.js';

/** Each command's code is loaded when it runs, so that none pays for another's imports. */
const program = new Command('a2a-router')
  .description(
    'Durable tasks between AI agents: serves OpenAI Codex over A2A, and lets it delegate to Hermes or any A2A agent.',
  )
  .version(version)
  .option('-c, --config <file>', 'the config file')
  .configureHelp({ showGlobalOptions: true })
  .showHelpAfterError('(add --help for usage)')
  .exitOverride();

const json = (what: string): Option => new Option('--json', `print ${what} as JSON`);

const url = (): Option => new Option('--url <url>', "an agent's URL, in place of this machine's router");
const tokenEnv = (): Option =>
  new Option('--token-env <name>', 'the environment variable that holds the bearer token for a URL');
const TASK_ID = "the task's id, the start of it, or MCP's bt- id";

function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.');
  return Number(text);
}

/** A timer holds no more. */
const LONGEST_WAIT_MS = 24 * 86_400_000;

function duration(text: string): number {
  const ms = millisecondsOf(text) ?? millisecondsOf(`${text}s`);
  if (ms !== undefined && ms <= LONGEST_WAIT_MS) return ms;
  throw new InvalidArgumentError('Give seconds, or a time such as 90s, 20m or 2h, of up to 24d.');
}

function timeLimit(text: string): number {
  if (duration(text) === 0) throw new InvalidArgumentError('For no limit, leave the option out.');
  return duration(text);
}

/** Calls a command with its arguments and then its options, the global ones included, and takes its exit status. */
function run(load: () => Promise<(...values: never[]) => Promise<number> | number>) {
  return async function (this: Command): Promise<void> {
    const command = (await load()) as (...values: unknown[]) => Promise<number> | number;
    process.exitCode = await command(...(this.processedArgs as unknown[]), this.optsWithGlobals());
  };
}

program
  .command('init')
  .description(
    'write a config, and print or add what MCP clients need to use it; it asks for what is not given',
  )
  .addOption(
    new Option('--direction <direction>', 'serve agents over A2A, give them MCP tools, or both').choices([
      'inbound',
      'outbound',
      'both',
    ]),
  )
  .option(
    '--agent <names...>',
    'of codex, claude-code, gemini-cli, opencode and hermes, or all that are installed',
  )
  .option('--workspace <folder>', 'the folder that the coding agents work in')
  .addOption(
    new Option(
      '--sandbox <mode>',
      "how far they may write (default: Codex's own setting; the others, workspace-write)",
    ).choices(['read-only', 'workspace-write']),
  )
  .option('--worktrees', 'give each job a git worktree, with the --copy and --check that the folder suggests')
  .option('--no-worktrees', 'do not offer them')
  .option('--copy <patterns...>', 'the ignored files to copy into a worktree')
  .option('--no-copy', 'copy none')
  .option('--check <command>', "the shell command that has to pass on a job's changes")
  .option('--no-check', 'run none')
  .option('--port <port>', 'where to serve it (default: $CODEX_A2A_PORT, or 9910)', positiveInteger)
  .option('--hermes-url <url>', "Hermes' address (default: $HERMES_A2A_ENDPOINT, or http://127.0.0.1:9900)")
  .option('--force', 'write the config even if its state folder has open tasks of an agent that it lacks')
  .option('--register', "add the router's MCP tools to each installed client, or bring them up to date")
  .option('--client <names...>', 'only to these: codex, claude-code, gemini-cli, opencode')
  .addOption(json('what was done'))
  .action(run(async () => (await import('./commands/init/init.js')).init));

program
  .command('doctor')
  .description('check the config, Codex and the peers, and give a fix for each failure; it calls no model')
  .addOption(
    new Option('--mode <mode>', 'which direction (default: all that is configured)').choices([
      'outbound',
      'inbound',
      'both',
    ]),
  )
  .addOption(json('the checks'))
  .action(run(async () => (await import('./commands/doctor.js')).doctor));

program
  .command('smoke')
  .description('send one real task, with or without a running router')
  .argument('[message...]', 'the text; by default it asks for the word "ok"')
  .option('--agent <name>', 'the agent (default: the first)')
  .option('--conversation-key <key>', 'go on in the context of this id (default: a new one)')
  .addOption(json('the task'))
  .addHelpText('after', '\nExit status: 0 completed, 1 did not complete, 2 refused.')
  .action(run(async () => (await import('./commands/smoke.js')).smoke));

program
  .command('start')
  .alias('gateway')
  .description('run the router until it is stopped')
  .addOption(json('what is served'))
  .action(run(async () => (await import('./commands/start.js')).start));

program
  .command('mcp')
  .alias('serve')
  .description(
    "serve the router's agents as MCP tools on stdio, starting a router in the background if none runs",
  )
  .action(run(async () => (await import('./commands/mcp/mcp.js')).mcp));

program
  .command('acp')
  .description(
    'serve one agent to an editor over ACP on stdio, starting a router in the background if none runs',
  )
  .option('--agent <name>', 'the agent')
  .action(run(async () => (await import('./commands/acp/acp.js')).acp));

program
  .command('reload')
  .description("apply the changed config and this shell's tokens; running turns finish on their old settings")
  .option('--force', 'drop an agent even if it has open tasks')
  .addOption(json('what has changed'))
  .addHelpText('after', '\nExit status: 0 applied, 2 refused, and nothing has changed.')
  .action(run(async () => (await import('./commands/reload.js')).reload));

program
  .command('stop')
  .description('stop the router; running turns are interrupted, and queued tasks are kept')
  .option('--drain', 'begin no new turn, and let the running ones end first; Ctrl-C calls it off')
  .addOption(json('what was stopped'))
  .action(run(async () => (await import('./commands/stop.js')).stop));

const service = program
  .command('service')
  .description('run the router as a systemd user service, or on macOS as a launchd agent');

for (const [name, description] of [
  [
    'install',
    "write the config's service, enable it and start it; the exit status is 1 if a step is left to you",
  ],
  ['status', 'say what the service manager and the router say; the exit status is 1 unless it runs'],
  ['uninstall', 'stop the service and remove it; running turns are interrupted, and all tasks are kept'],
] as const) {
  const command = service.command(name).description(description);
  if (name !== 'status')
    command.option('--force', 'also if you have edited or written its file, of which a copy is kept');
  command
    .addOption(json('the state'))
    .action(run(async () => (await import('./commands/service/service.js'))[name]));
}

program
  .command('send')
  .description('send a message and stream the answer')
  .argument('<to>', "an agent of the running router, or an A2A agent's URL")
  .argument('[message...]', 'the text, to which piped stdin is added; a last "-" waits for a slow pipe')
  .option('--context <id>', 'go on in this context')
  .option('--task <id>', "answer this task's question, or steer it while it works")
  .option('--message-id <id>', 'send under this id, which makes a repeat safe')
  .option('--repository <name>', "work in this one of the router's repositories")
  .option('--base <ref>', 'start from this branch, tag or commit')
  .addOption(new Option('--from <id>', 'start from the result of this task').conflicts('base'))
  .option('--file <path>', 'attach this file; repeat it for more', (path, paths: string[] | undefined) => [
    ...(paths ?? []),
    path,
  ])
  .option('--schema <file>', 'have the answer be JSON that matches this JSON Schema')
  .option('--no-wait', "print the task's id, and leave it running")
  .addOption(
    new Option('--timeout <time>', 'cancel the task after this long, such as 90s or 20m')
      .argParser(timeLimit)
      .conflicts('wait'),
  )
  .addOption(
    new Option('--reconnect <time>', 'how long to look for the task after the connection is lost')
      .argParser(duration)
      .default(60_000, '60s'),
  )
  .addOption(tokenEnv())
  .addOption(json('the task'))
  .addHelpText(
    'after',
    '\nExit status: 0 completed, 1 failed or rejected, 2 no result, 3 waits for an answer, 4 canceled,\n5 completed without input that came late on stdin.',
  )
  .action(run(async () => (await import('./commands/send/send.js')).send));

program
  .command('card')
  .description("show an A2A agent's card, skills, bindings and security, and what is wrong with it")
  .argument('<url>', "the agent's URL, or that of its card")
  .addOption(tokenEnv())
  .addOption(json('all of that, and the card itself,'))
  .addHelpText('after', '\nExit status: 0 the card can be used, 1 it cannot, 2 no card was read.')
  .action(run(async () => (await import('./commands/card.js')).card));

const tasks = program.command('tasks').description("see and steer the router's tasks");

tasks
  .command('list', { isDefault: true })
  .description('list tasks, newest first')
  .allowExcessArguments()
  .hook('preAction', ({ args: [word] }) => {
    if (word) tasks.error(`error: unknown command '${word}'. See \`a2a-router tasks --help\`.`);
  })
  .option('--agent <name>', 'only those of this agent')
  .option('--caller <name>', 'only those of this caller')
  .option('--context <id>', 'only those of this context')
  .option('--search <text>', 'only those whose prompts and answers have each of these words')
  .option('--state <state>', 'only those in this state, such as working or failed')
  .option('--limit <count>', 'at most this many', positiveInteger, 20)
  .addOption(json('the tasks'))
  .action(run(async () => (await import('./commands/tasks/list.js')).list));

for (const [name, description, printed] of [
  ['show', 'show a task with its messages and its answer', 'the task'],
  ['watch', 'stream a task until it ends; the exit status is that of `send`', 'each event'],
  ['cancel', 'cancel a task and wait until it has stopped', 'the task'],
  [
    'close',
    "close a task's context, or your own context of this id, which releases its thread and its worktree",
    'the context',
  ],
] as const) {
  const command = tasks.command(name);
  if (name === 'watch' || name === 'cancel') command.addOption(url()).addOption(tokenEnv());
  command
    .description(description)
    .argument('<id>', TASK_ID)
    .addOption(json(printed))
    .action(run(async () => (await import('./commands/tasks/tasks.js'))[name]));
}

tasks
  .command('diff')
  .description("print a task's patch; the exit status is 1 if it has none, or a partial one")
  .argument('<id>', TASK_ID)
  .option('--stat', 'only name the files, and count their lines')
  .addOption(json('those names and counts'))
  .addOption(url())
  .addOption(tokenEnv())
  .action(run(async () => (await import('./commands/tasks/diff.js')).diff));

tasks
  .command('apply')
  .description("merge a context's work, up to this task, into the checkout that you stand in, and stage it")
  .argument('<id>', TASK_ID)
  .option('--branch <name>', 'commit it to a new branch from HEAD, and leave the checkout alone')
  .addOption(url())
  .addOption(tokenEnv())
  .addOption(json('what was changed'))
  .addHelpText(
    'after',
    '\nExit status: 0 applied, now or before, 1 a conflict, uncommitted work in the way, or no changes, 2 another error.',
  )
  .action(run(async () => (await import('./commands/tasks/apply/apply.js')).apply));

tasks
  .command('prune')
  .description('remove ended tasks for good; a repeat of their messages still runs nothing')
  .requiredOption('--older-than <age>', 'those that ended this long ago, such as 30d or 12h')
  .addOption(json('how many'))
  .action(run(async () => (await import('./commands/upkeep/prune.js')).prune));

for (const name of ['approve', 'deny'] as const) {
  tasks
    .command(name)
    .description(`${name} the request that a task waits on, as the operator`)
    .argument('<id>', TASK_ID)
    .argument('[code]', "the request's code, to be sure that it is the one you have read")
    .option('--reason <text>', 'words to pass on to the agent')
    .addOption(json('the task'))
    .action(run(async () => (await import('./commands/tasks/approvals.js'))[name]));
}

program
  .command('usage')
  .description('sum up tokens, tasks and time by day, caller, agent and model')
  .option('--since <when>', 'from this day on, in UTC: an age such as 7d, or a date such as 2027-01-31')
  .addOption(
    new Option('--by <columns...>', 'sum up by these only').choices(['day', 'caller', 'agent', 'model']),
  )
  .addOption(json('the sums'))
  .action(run(async () => (await import('./commands/usage.js')).usage));

program
  .command('backup')
  .description("copy the router's tasks to a new file, also while it runs")
  .argument('<file>', 'the file to write')
  .addOption(json('what was copied'))
  .action(run(async () => (await import('./commands/upkeep/backup.js')).backup));

program
  .command('conform')
  .description('check an A2A server, or each agent of --config through a router, against the specification')
  .argument('[url]', "the server's URL, or that of its card")
  .option('--prompt <text>', 'makes a task that completes soon')
  .option('--long-prompt <text>', 'makes a task that works until it is canceled')
  .option('--ask-prompt <text>', 'makes a task that asks for input')
  .option('--answer <text>', 'answers that question (default: "no")')
  .option('--direct-prompt <text>', 'is answered with a message and no task')
  .option('--auth-prompt <text>', 'makes a task that asks for credentials')
  .option('--only <checks...>', 'only these checks, or groups of them such as push')
  .addOption(
    new Option('--binding <names...>', 'only these bindings').choices([
      'JSONRPC',
      'HTTP+JSON',
      'GRPC',
      'JSONRPC 0.3',
      'HTTP+JSON 0.3',
      'MCP',
    ]),
  )
  .option('--agent <names...>', 'only these agents of the config')
  .option('--token-env <name>', "the environment variable that holds a caller's bearer token")
  .option('--other-token-env <name>', "the one that holds a second caller's, for the scoping checks")
  .option('--card-key <file>', 'the public JSON Web Key that the card is signed with')
  .option('--webhook-url <url>', 'a URL that the server can reach, and that you forward to --webhook-port')
  .option('--webhook-port <port>', 'the loopback port on which to take webhooks', positiveInteger)
  .option('--timeout <seconds>', 'the longest wait for a reply or a task (default: 120)', positiveInteger)
  .option('--list', 'list the checks and run none')
  .option('--serve', "check nothing, and serve the scripted agent that A2A's TCK expects")
  .option('--port <port>', 'where --serve listens; gRPC takes the next port', positiveInteger, 9999)
  .option('--verbose', 'also name the checks that pass')
  .option('--junit <file>', 'also write a JUnit report')
  .addOption(json('the report'))
  .addHelpText('after', '\nExit status: 0 no MUST failed, 1 a MUST failed, 2 the suite could not run.')
  .action(run(async () => (await import('./commands/conform.js')).conform));

try {
  const { operands, unknown } = program.parseOptions(process.argv.slice(2));
  const word = operands[operands[0] === 'help' ? 1 : 0];
  const isOwn = program.commands.some((own) => [own.name(), ...own.aliases()].some((name) => name === word));
  if (!isOwn) {
    const isHelp =
      word === undefined || word !== operands[0] || unknown.some((flag) => /^(-h|--help)$/.test(flag));
    await (await import('./plugin-commands/add.js')).addPluginCommands(program, word, isHelp);
  }
  await program.parseAsync();
} catch (error) {
  const isUsage = error instanceof CommanderError;
  if (!isUsage) printError(error);
  if (!isUsage || error.exitCode !== 0) {
    const { CommandError, errorAsJson } = await import('./output/failure.js');
    // After a usage error the parser has not read every option.
    const words = process.argv.slice(2, process.argv.includes('--') ? process.argv.indexOf('--') : undefined);
    if (words.includes('--json'))
      printJson(
        errorAsJson(isUsage ? new CommandError('USAGE', error.message.replace(/^error: /, ''), {}) : error),
      );
    process.exitCode = error instanceof CommandError ? error.exitStatus : EXIT.noResult;
  }
}
