// Reads and writes VS Code's settings, and selects those that are sent to the server.

import * as vscode from 'vscode';

import manifest from '../package.json';

export const CONFIGURATION_SECTION = 'hotlens';

const CLIENT_ONLY_KEY_PATTERN = /^(enable$|heat\.|server\.)/;

const serverKeys = manifest.contributes.configuration
  .flatMap((group) => Object.keys(group.properties))
  .map((name) => name.slice(CONFIGURATION_SECTION.length + 1))
  .filter((key) => !CLIENT_ONLY_KEY_PATTERN.test(key));

export function getSettings(folder?: vscode.WorkspaceFolder): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration(CONFIGURATION_SECTION, folder);
}

/** Returns `hotlens.server.path`, or the path of the bundled executable if it is not set. */
export function getServerPath(context: vscode.ExtensionContext): string {
  const bundledPath = `dist/hotlens${process.platform === 'win32' ? '.exe' : ''}`;
  return getSettings().get<string | null>('server.path') || context.asAbsolutePath(bundledPath);
}

/** Returns the most specific scope in which `key` is set, or `undefined` if it has its default. */
function findConfigurationTarget(
  settings: vscode.WorkspaceConfiguration,
  key: string,
): vscode.ConfigurationTarget | undefined {
  const values = settings.inspect(key);
  if (values?.workspaceFolderValue !== undefined) return vscode.ConfigurationTarget.WorkspaceFolder;
  if (values?.workspaceValue !== undefined) return vscode.ConfigurationTarget.Workspace;
  return values?.globalValue === undefined ? undefined : vscode.ConfigurationTarget.Global;
}

/** Returns only explicitly set keys, because a default must not override hotlens.toml. */
export function getServerSettings(folder?: vscode.WorkspaceFolder): Record<string, unknown> {
  const settings = getSettings(folder);
  const serverSettings: Record<string, unknown> = {};
  for (const key of serverKeys) {
    if (findConfigurationTarget(settings, key) === undefined) continue;
    const [table = key, field] = key.split('.');
    const value: unknown = settings.get(key);
    serverSettings[table] = field
      ? Object.assign({}, serverSettings[table], { [field]: value })
      : value;
  }
  return serverSettings;
}

/** Writes `value` to the scope in which `key` is set, or else to the user settings. */
export async function updateSetting(
  key: string,
  value: unknown,
  folder?: vscode.WorkspaceFolder,
): Promise<void> {
  const settings = getSettings(folder);
  const target = findConfigurationTarget(settings, key) ?? vscode.ConfigurationTarget.Global;
  await settings.update(key, value, target);
}
