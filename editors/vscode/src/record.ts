// Runs `hotlens record` as a task. The server discovers the new profile.

import { split } from 'shlex';
import * as vscode from 'vscode';

import type { CommandRegistry } from './commands';

export function registerRecordCommands(
  commands: CommandRegistry,
  workspaceState: vscode.Memento,
): void {
  const recordProfile = async (recordFlags: string[]): Promise<void> => {
    const { config, status } = commands.requireServer();
    const { workspaceFolder, executable } = config;
    if (!workspaceFolder) throw new Error('Open the project as a workspace folder first.');
    const stateKey = `workload of ${workspaceFolder.uri.toString()}`;
    const requiredFlag = recordFlags.length > 0 ? '-g' : '-fprofile-generate';
    const workload = await vscode.window.showInputBox({
      title: 'Record a profile',
      value: workspaceState.get(stateKey, status?.isCargo ? 'run' : ''),
      placeHolder: './build/app input.txt',
      prompt: status?.isCargo
        ? "run, test or bench, with any of cargo's arguments."
        : `A command that runs a program built with ${requiredFlag}.`,
    });
    if (workload === undefined) return;
    const workloadArguments = split(workload);
    await workspaceState.update(stateKey, workload);
    // The process starts in the workspace folder, without a shell.
    const execution = new vscode.ProcessExecution(executable, [
      'record',
      '--root',
      '.',
      ...recordFlags,
      ...workloadArguments,
    ]);
    const task = new vscode.Task(
      { type: 'process' },
      workspaceFolder,
      'record',
      'hotlens',
      execution,
      [],
    );
    task.presentationOptions = { clear: true };
    await vscode.tasks.executeTask(task);
  };
  commands.registerCommand('record', () => recordProfile([]));
  commands.registerCommand('recordTime', () => recordProfile(['--perf']));
}
