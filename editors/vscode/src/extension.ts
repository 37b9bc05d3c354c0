// The entry point. The server computes and formats all values, and the extension only renders them.

import type * as vscode from 'vscode';

import { registerActionCommands } from './actions';
import { CommandRegistry } from './commands';
import { registerGraphCommands } from './graph/panel';
import { registerHeatDecorations } from './heat';
import { registerInstrumentedBuildCommand } from './instrumentation';
import { registerRecordCommands } from './record';
import { registerReportCommands } from './reports';
import { ServerManager } from './server-manager';
import { registerStatusBarItem } from './status-bar';
import { addServerToPath } from './terminal';
import { registerCallHierarchyView } from './views/call-hierarchy';
import { registerProfilesView } from './views/profiles';
import { registerRankingViews } from './views/rankings';

let servers: ServerManager | undefined;

export function activate(context: vscode.ExtensionContext): void {
  servers = new ServerManager(context);
  const commands = new CommandRegistry(context, servers);
  registerActionCommands(servers, commands);
  registerRecordCommands(commands, context.workspaceState);
  registerInstrumentedBuildCommand(commands);
  registerGraphCommands(context.extensionUri, servers, commands);
  context.subscriptions.push(
    addServerToPath(context),
    registerReportCommands(commands),
    registerHeatDecorations(servers),
    registerStatusBarItem(servers),
    registerProfilesView(servers, commands),
    registerRankingViews(servers),
    registerCallHierarchyView(servers, commands),
  );
}

export async function deactivate(): Promise<void> {
  await servers?.stopServers();
}
