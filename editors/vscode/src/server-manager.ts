// Starts a server for each workspace folder that has an open source file, once the workspace is
// trusted.

import * as vscode from 'vscode';
import { State } from 'vscode-languageclient/node';

import * as protocol from './protocol';
import { LANGUAGE_IDS, Server } from './server';
import { CONFIGURATION_SECTION, getServerPath, getSettings } from './settings';

export function isSourceDocument({ uri, languageId }: vscode.TextDocument): boolean {
  return uri.scheme === 'file' && LANGUAGE_IDS.includes(languageId);
}

/** A file outside all workspace folders, such as a library header, maps to the first folder. */
function findWorkspaceFolder(uri?: vscode.Uri): vscode.WorkspaceFolder | undefined {
  return (
    (uri && vscode.workspace.getWorkspaceFolder(uri)) ?? vscode.workspace.workspaceFolders?.[0]
  );
}

function getFolderKey(folder: vscode.WorkspaceFolder | undefined): string {
  return folder?.uri.toString() ?? '';
}

export class ServerManager {
  readonly log = vscode.window.createOutputChannel('Hotlens', { log: true });
  private readonly serversByFolderKey = new Map<string, Server>();
  private readonly statusEmitter = new vscode.EventEmitter<void>();
  private readonly analysisEmitter = new vscode.EventEmitter<void>();
  /** Both events also fire when `currentServer` changes. */
  readonly onDidChangeStatus = this.statusEmitter.event;
  readonly onDidChangeAnalysis = this.analysisEmitter.event;
  private lastSourceUri: vscode.Uri | undefined;

  constructor(private readonly context: vscode.ExtensionContext) {
    context.subscriptions.push(
      this.log,
      vscode.workspace.onDidOpenTextDocument(() => {
        this.startServersForOpenDocuments();
      }),
      vscode.workspace.onDidGrantWorkspaceTrust(() => {
        this.startServersForOpenDocuments();
      }),
      vscode.workspace.onDidChangeWorkspaceFolders(() => this.restartServers()),
      vscode.window.onDidChangeActiveTextEditor(() => {
        this.trackActiveEditor();
      }),
      vscode.workspace.onDidChangeConfiguration(async (event) => {
        const requiresRestart = ['enable', 'server'].some((key) =>
          event.affectsConfiguration(`${CONFIGURATION_SECTION}.${key}`),
        );
        if (requiresRestart) {
          await this.restartServers();
        } else if (event.affectsConfiguration(CONFIGURATION_SECTION)) {
          await Promise.all(
            [...this.serversByFolderKey.values()].map((server) => server.sendSettings()),
          );
        }
      }),
    );
    this.trackActiveEditor();
    this.startServersForOpenDocuments();
  }

  getServer(uri?: vscode.Uri): Server | undefined {
    return this.serversByFolderKey.get(getFolderKey(findWorkspaceFolder(uri)));
  }

  /** The server of the most recently active source document. */
  get currentServer(): Server | undefined {
    return this.getServer(this.lastSourceUri);
  }

  /** Returns `currentServer`, and starts it first if it is not running. */
  ensureCurrentServer(): Server | undefined {
    this.startServer(findWorkspaceFolder(this.lastSourceUri));
    return this.currentServer;
  }

  async restartServers(): Promise<void> {
    const runningKeys = [...this.serversByFolderKey.keys()];
    await this.stopServers();
    for (const folder of vscode.workspace.workspaceFolders ?? []) {
      if (runningKeys.includes(getFolderKey(folder))) this.startServer(folder);
    }
    this.startServersForOpenDocuments();
  }

  async stopServers(): Promise<void> {
    const servers = [...this.serversByFolderKey.values()];
    this.serversByFolderKey.clear();
    // A client cannot be stopped while it is starting. Errors from a failed client are ignored.
    await Promise.allSettled(
      servers.map(async (server) => {
        if (server.state === State.Starting) await server.start();
        await server.dispose();
      }),
    );
    this.fireChangeEvents();
  }

  private fireChangeEvents(): void {
    this.statusEmitter.fire();
    this.analysisEmitter.fire();
  }

  private trackActiveEditor(): void {
    const document = vscode.window.activeTextEditor?.document;
    const previousServer = this.currentServer;
    if (document && isSourceDocument(document)) this.lastSourceUri = document.uri;
    if (this.currentServer !== previousServer) this.fireChangeEvents();
  }

  private startServersForOpenDocuments(): void {
    for (const document of vscode.workspace.textDocuments.filter(isSourceDocument)) {
      this.startServer(findWorkspaceFolder(document.uri));
    }
    this.statusEmitter.fire();
  }

  private startServer(folder: vscode.WorkspaceFolder | undefined): void {
    const key = getFolderKey(folder);
    const settings = getSettings(folder);
    if (!vscode.workspace.isTrusted || !settings.get('enable') || this.serversByFolderKey.has(key))
      return;
    const server = new Server({
      workspaceFolder: folder,
      executable: getServerPath(this.context),
      log: this.log,
      handlesDocument: (uri) => getFolderKey(findWorkspaceFolder(uri)) === key,
    });
    server.onNotification(protocol.statusNotification, (status) => {
      server.status = status;
      this.statusEmitter.fire();
    });
    server.onNotification(protocol.changedNotification, () => {
      this.analysisEmitter.fire();
    });
    server.onDidChangeState(({ newState }) => {
      if (newState !== State.Running) server.status = undefined;
      this.fireChangeEvents();
    });
    this.serversByFolderKey.set(key, server);
    // The language client reports a start failure itself.
    server.start().catch(() => undefined);
  }
}
