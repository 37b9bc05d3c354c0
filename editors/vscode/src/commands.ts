// Registers commands, and reports their errors as notifications.

import * as vscode from 'vscode';

import { escapeLinks } from './escape';
import type { Server } from './server';
import { type ServerManager, isSourceDocument } from './server-manager';

export class CommandRegistry {
  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly servers: ServerManager,
  ) {}

  registerCommand(name: string, handler: (argument: never) => unknown): void {
    const runAndReportErrors = async (argument: never): Promise<void> => {
      try {
        await handler(argument);
      } catch (error) {
        const message = error instanceof Error ? error.message : String(error);
        void vscode.window.showErrorMessage(escapeLinks(`Hotlens: ${message}`));
      }
    };
    this.context.subscriptions.push(
      vscode.commands.registerCommand(`hotlens.${name}`, runAndReportErrors),
    );
  }

  registerEditorCommand(
    name: string,
    handler: (editor: vscode.TextEditor, server: Server) => Promise<void>,
  ): void {
    this.registerCommand(name, () => {
      const editor = vscode.window.activeTextEditor;
      if (!editor || !isSourceDocument(editor.document))
        throw new Error('Open a C, C++ or Rust file first.');
      return handler(editor, this.requireServer(editor.document.uri));
    });
  }

  /** Returns the server for `uri`, or the current server without `uri`. Throws if there is none. */
  requireServer(uri?: vscode.Uri): Server {
    const server = uri ? this.servers.getServer(uri) : this.servers.ensureCurrentServer();
    if (server) return server;
    throw new Error(
      vscode.workspace.isTrusted
        ? 'The server is disabled in this workspace folder: hotlens.enable is false.'
        : 'The server is disabled until this workspace is trusted.',
    );
  }
}
