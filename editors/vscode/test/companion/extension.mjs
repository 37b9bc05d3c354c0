// Starts a second language server, such as clangd, in place of that server's extension.

import { workspace } from 'vscode';
import { LanguageClient } from 'vscode-languageclient/node';

export async function activate() {
  const command = workspace.getConfiguration('companion').get('command');
  const documentSelector = ['c', 'cpp', 'rust'].map((language) => ({ scheme: 'file', language }));
  await new LanguageClient('companion', { command }, { documentSelector }).start();
}
