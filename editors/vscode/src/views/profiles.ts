// The view of the discovered profiles. Checked profiles are merged, and one can be the baseline.

import * as vscode from 'vscode';

import type { CommandRegistry } from '../commands';
import type { ProfileCandidate, ServerStatus, WeightedProfile } from '../protocol';
import type { ServerManager } from '../server-manager';
import { ListView } from './list-view';

interface ProfileItem extends vscode.TreeItem {
  paths: WeightedProfile[];
}

const { Checked, Unchecked } = vscode.TreeItemCheckboxState;

function createProfileItem({ name, standing: state, paths }: ProfileCandidate): ProfileItem {
  return Object.assign(new vscode.TreeItem(name), {
    description: state === 'not used' ? '' : state,
    contextValue: 'profile',
    checkboxState: state === 'active' ? Checked : Unchecked,
    paths,
  });
}

function createProfileItems({ candidates, baseline }: ServerStatus): ProfileItem[] {
  const items = candidates.filter(({ standing }) => standing !== 'baseline').map(createProfileItem);
  // A pinned baseline has no file, so it is not a candidate. A mismatched baseline is only a
  // candidate.
  const baselineName = baseline ?? candidates.find(({ standing }) => standing === 'baseline')?.name;
  if (baselineName) {
    const baselineItem = Object.assign(new vscode.TreeItem(baselineName), {
      description: 'baseline',
      contextValue: 'baseline',
      iconPath: new vscode.ThemeIcon('git-compare'),
      paths: [],
    });
    items.push(baselineItem);
  }
  return items;
}

function setContextKey(name: string, value: boolean): void {
  void vscode.commands.executeCommand('setContext', `hotlens.${name}`, value);
}

export function registerProfilesView(
  servers: ServerManager,
  commands: CommandRegistry,
): vscode.Disposable {
  const list = new ListView<ProfileItem>('hotlens.profiles');
  const updateView = (): void => {
    const server = list.view.visible ? servers.ensureCurrentServer() : servers.currentServer;
    const status = server?.status;
    setContextKey('hasProfile', Boolean(status?.profile ?? status?.time));
    setContextKey('isChosen', Boolean(status?.isChosen));
    const folderName = vscode.workspace.workspaceFile && server?.config.workspaceFolder?.name;
    const selectionMode = status?.isChosen ? 'manual selection' : 'newest matching profile';
    list.view.description = folderName ? `${folderName}, ${selectionMode}` : selectionMode;
    list.setItems(status ? createProfileItems(status) : []);
  };
  const executeServerCommand = (command: string, paths: unknown[] = []): Promise<unknown> =>
    commands.requireServer().executeCommand(`hotlens.${command}`, paths);

  commands.registerCommand('useOnly', (item: ProfileItem) =>
    executeServerCommand('useProfiles', item.paths),
  );
  commands.registerCommand('followNewest', () => executeServerCommand('useProfiles'));
  commands.registerCommand('setBaseline', (item: ProfileItem) =>
    executeServerCommand('useBaseline', item.paths),
  );
  commands.registerCommand('clearBaseline', () => executeServerCommand('useBaseline'));
  commands.registerCommand('pin', () => executeServerCommand('pinBaseline'));
  commands.registerCommand('openProfiles', async () => {
    const files = await vscode.window.showOpenDialog({
      canSelectMany: true,
      title: 'Profiles to merge',
    });
    if (!files) return;
    const paths = files.map((file) => file.fsPath);
    await executeServerCommand('useProfiles', paths);
  });
  updateView();
  return vscode.Disposable.from(
    list,
    servers.onDidChangeStatus(updateView),
    list.view.onDidChangeVisibility(updateView),
    list.view.onDidChangeCheckboxState(async ({ items }) => {
      for (const [item, state] of items) item.checkboxState = state;
      const checkedPaths = list
        .getItems()
        .filter((item) => item.checkboxState === Checked)
        .flatMap((item) => item.paths);
      await executeServerCommand('useProfiles', checkedPaths);
      updateView();
    }),
  );
}
