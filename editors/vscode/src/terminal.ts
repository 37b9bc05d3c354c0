// Adds the server's directory to the PATH of VS Code's terminals, because messages suggest
// `hotlens` commands.

import path from 'node:path';

import * as vscode from 'vscode';

import { CONFIGURATION_SECTION, getServerPath } from './settings';

export function addServerToPath(context: vscode.ExtensionContext): vscode.Disposable {
  const variables = context.environmentVariableCollection;
  variables.description = 'Adds the `hotlens` command to the PATH';
  const updatePath = (): void => {
    const executable = getServerPath(context);
    if (path.isAbsolute(executable)) {
      // Appended, so that the directory shadows no program. A login shell may reset the PATH before
      // the shell integration runs.
      variables.append('PATH', path.delimiter + path.dirname(executable), {
        applyAtProcessCreation: true,
        applyAtShellIntegration: true,
      });
    } else {
      variables.delete('PATH');
    }
  };
  updatePath();
  return vscode.workspace.onDidChangeConfiguration((event) => {
    if (event.affectsConfiguration(`${CONFIGURATION_SECTION}.server`)) updatePath();
  });
}
