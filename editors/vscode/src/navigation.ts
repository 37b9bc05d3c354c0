// Converts between editor positions and LSP locations.

import * as vscode from 'vscode';
import type { Location } from 'vscode-languageclient';

import type { CursorPosition } from './protocol';

export function getCursorPosition(editor: vscode.TextEditor): CursorPosition {
  const { line, character } = editor.selection.active;
  return { textDocument: { uri: editor.document.uri.toString() }, position: { line, character } };
}

export function createOpenCommand(
  { uri, range }: Location,
  options: vscode.TextDocumentShowOptions = {},
): vscode.Command {
  // An unfocused editor shows no cursor, so the whole range is selected instead.
  const start = range.start;
  const end = options.preserveFocus ? range.end : start;
  const selection = new vscode.Range(start.line, start.character, end.line, end.character);
  return {
    title: 'Go to location',
    command: 'vscode.open',
    arguments: [vscode.Uri.parse(uri), { ...options, selection }],
  };
}

export async function openLocation(
  location: Location,
  options?: vscode.TextDocumentShowOptions,
): Promise<void> {
  const { command, arguments: commandArguments = [] } = createOpenCommand(location, options);
  await vscode.commands.executeCommand(command, ...(commandArguments as unknown[]));
}
