// The commands that jump to hot spots, toggle settings, show the log and restart the servers.

import * as vscode from 'vscode';

import type { CommandRegistry } from './commands';
import { escapeLinks } from './escape';
import { getCursorPosition, openLocation } from './navigation';
import { describeEmptyResult } from './omissions';
import * as protocol from './protocol';
import type { ServerManager } from './server-manager';
import { getSettings, updateSetting } from './settings';

export function registerActionCommands(servers: ServerManager, commands: CommandRegistry): void {
  for (const [name, backwards] of [
    ['next', false],
    ['previous', true],
  ] as const) {
    commands.registerEditorCommand(`${name}HotSpot`, async (editor, server) => {
      const params = { ...getCursorPosition(editor), backwards };
      const location = await server.trySendRequest(protocol.nextHotSpotRequest, params);
      if (location) {
        await openLocation(location);
        return;
      }
      const message = describeEmptyResult('No hot spot was found in any profile.', server.status);
      void vscode.window.showInformationMessage(escapeLinks(`Hotlens: ${message}`));
    });
  }
  for (const kind of protocol.hintKinds) {
    commands.registerCommand(`toggle.${kind}`, () => {
      // The effective value depends on hotlens.toml, which only the server reads.
      const { status, config } = commands.requireServer();
      return updateSetting(`hints.${kind}`, status?.hints[kind] === false, config.workspaceFolder);
    });
  }
  commands.registerCommand('toggleHeat', () =>
    updateSetting('heat.enabled', !getSettings().get('heat.enabled')),
  );
  commands.registerCommand('showLog', () => {
    servers.log.show();
  });
  commands.registerCommand('restart', () => servers.restartServers());
}
