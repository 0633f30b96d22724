/** What starting and ending a program takes on Windows. It follows libuv's source, and has not been run there. */
import { type ChildProcess, execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, extname, isAbsolute, join } from 'node:path';

const EXTENSIONS = ['.com', '.exe', '.bat', '.cmd'];

/**
 * What to start for a command. Windows looks for a name in the working directory first, where an agent can have written
 * a program that would then run outside its sandbox. So there it is a path from PATH, which may not exist.
 */
export function programFor(command: string, { PATH = '' }: NodeJS.ProcessEnv): string {
  if (process.platform !== 'win32' || /[/\\]/.test(command)) return command;
  const names = EXTENSIONS.includes(extname(command).toLowerCase())
    ? [command]
    : EXTENSIONS.map((extension) => command + extension);
  const folders = PATH.replaceAll('"', '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder));
  const found = folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
  return found ?? inSystemFolder(command);
}

const inSystemFolder = (name: string): string =>
  join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);

/** Ends a process with its descendants. `child.kill()` would end only the `cmd.exe` that runs a `.cmd` shim of npm's. */
export function killTree(child: ChildProcess): void {
  // Once it has exited, its id may be another program's.
  if (child.exitCode !== null || child.signalCode !== null) return;
  const args = ['/pid', String(child.pid), '/t', '/f'];
  execFile(inSystemFolder('taskkill.exe'), args, { windowsHide: true }, (error) => {
    if (error) child.kill();
  });
}
