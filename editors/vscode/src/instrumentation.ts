// Types the command for an instrumented build into a terminal. The user reviews it and runs it.

import * as vscode from 'vscode';

import type { CommandRegistry } from './commands';

export function registerInstrumentedBuildCommand(commands: CommandRegistry): void {
  commands.registerCommand('buildInstrumented', async () => {
    const { config, status } = commands.requireServer();
    if (!config.workspaceFolder) throw new Error('Open the project as a workspace folder first.');
    // `hotlens record` builds a cargo project itself.
    if (status?.isCargo) {
      await vscode.commands.executeCommand('hotlens.record');
      return;
    }
    if (!status?.instrumentedBuildCommand) {
      throw new Error(
        'No build system provides compile commands. ' +
          'Add -fprofile-generate to the compile and link flags.',
      );
    }
    const terminal = vscode.window.createTerminal({
      name: 'Hotlens build',
      cwd: config.workspaceFolder.uri,
      message: 'Press Enter to build. Then run the program, or `hotlens record PROGRAM`.',
    });
    terminal.show();
    terminal.sendText(status.instrumentedBuildCommand, false);
  });
}
