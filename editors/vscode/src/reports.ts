// The commands that show their result as a read-only document: `doctor` and what-if builds.

import * as vscode from 'vscode';
import { CodeActionRequest, Command } from 'vscode-languageclient';

import type { CommandRegistry } from './commands';
import { escapeIcons } from './escape';
import { getCursorPosition } from './navigation';
import * as protocol from './protocol';

const URI_SCHEME = 'hotlens';
const WHAT_IF_COMMAND = 'hotlens.whatIf';

export function registerReportCommands(commands: CommandRegistry): vscode.Disposable {
  const contentByPath = new Map<string, string>();
  const changeEmitter = new vscode.EventEmitter<vscode.Uri>();
  const publishDocument = (name: string, content: string): vscode.Uri => {
    const uri = vscode.Uri.from({ scheme: URI_SCHEME, path: `/${name}` });
    contentByPath.set(uri.path, content);
    changeEmitter.fire(uri);
    return uri;
  };

  commands.registerCommand('doctor', async () => {
    const report = await commands.requireServer().sendRequest(protocol.doctorRequest);
    await vscode.window.showTextDocument(publishDocument('Hotlens doctor', report));
  });

  // The command of the server's code actions.
  commands.registerCommand('whatIf', async (request: protocol.WhatIfParams) => {
    const server = commands.requireServer(vscode.window.activeTextEditor?.document.uri);
    const progressOptions = {
      location: vscode.ProgressLocation.Notification,
      title: 'Hotlens: running the what-if build',
      cancellable: true,
    };
    const result = await vscode.window.withProgress(progressOptions, (_, token) =>
      server
        .executeCommand(WHAT_IF_COMMAND, [{ ...request, quiet: true }], token)
        .catch((error: unknown) => {
          if (!token.isCancellationRequested) throw error;
        }),
    );
    if (!result) return;
    const { markdown } = result as protocol.WhatIfResponse;
    const documentUri = publishDocument('What if.md', markdown);
    await vscode.commands.executeCommand('markdown.showPreviewToSide', documentUri);
  });

  commands.registerEditorCommand('askWhatIf', async (editor, server) => {
    const { textDocument, position } = getCursorPosition(editor);
    const range = { start: position, end: position };
    const actions = await server.trySendRequest(CodeActionRequest.type, {
      textDocument,
      range,
      context: { diagnostics: [] },
    });
    const whatIfItems: { label: string; request: unknown }[] = [];
    for (const action of actions ?? []) {
      if (Command.is(action) || action.command?.command !== WHAT_IF_COMMAND) continue;
      whatIfItems.push({
        label: escapeIcons(action.title),
        request: action.command.arguments?.[0],
      });
    }
    if (whatIfItems.length === 0)
      throw new Error("Put the cursor on a call, or on a function's first line.");
    const selectedItem = await vscode.window.showQuickPick(whatIfItems, {
      title: 'Select a what-if build',
    });
    if (selectedItem) await vscode.commands.executeCommand(WHAT_IF_COMMAND, selectedItem.request);
  });

  return vscode.workspace.registerTextDocumentContentProvider(URI_SCHEME, {
    onDidChange: changeEmitter.event,
    provideTextDocumentContent: (uri) => contentByPath.get(uri.path) ?? '',
  });
}
