// The status bar item, which shows the active profile and its match rate.

import * as vscode from 'vscode';
import { State } from 'vscode-languageclient/node';

import { escapeIcons } from './escape';
import type { Server } from './server';
import { type ServerManager, isSourceDocument } from './server-manager';

const MAX_TOOLTIP_MESSAGES = 3;

interface StatusBarContent {
  text: string;
  tooltip: string;
  command: string;
}

/** Returns `undefined` if the item should be hidden. */
function getStatusBarContent(server: Server | undefined): StatusBarContent | undefined {
  if (!vscode.workspace.isTrusted) {
    // A Makefile activates the extension in projects of any language.
    if (!vscode.workspace.textDocuments.some(isSourceDocument)) return undefined;
    const tooltip = 'Hotlens is disabled until this workspace is trusted.';
    return { text: '$(flame) Hotlens: not trusted', tooltip, command: 'workbench.trust.manage' };
  }
  if (!server) return undefined;
  if (!server.status) {
    if (server.state === State.Starting || server.state === State.Running) {
      return {
        text: '$(sync~spin) Hotlens',
        tooltip: 'Hotlens is starting.',
        command: 'hotlens.showLog',
      };
    }
    return {
      text: '$(error) Hotlens: stopped',
      tooltip: 'Restart Hotlens',
      command: 'hotlens.restart',
    };
  }
  const { label, summary, jobsLeft, problems, omissions = [] } = server.status;
  const messages = [...new Set([...problems, ...omissions])];
  const icon = jobsLeft > 0 ? '$(sync~spin)' : '$(flame)';
  const hasProblems = problems.length > 0;
  const problemSuffix = hasProblems ? ` $(warning) ${problems.length}` : '';
  return {
    text: `${icon} ${escapeIcons(label)}${problemSuffix}`,
    tooltip: [`Hotlens: ${summary}`, ...messages.slice(0, MAX_TOOLTIP_MESSAGES)].join('\n\n'),
    command: hasProblems ? 'hotlens.doctor' : 'hotlens.profiles.focus',
  };
}

export function registerStatusBarItem(servers: ServerManager): vscode.Disposable {
  const item = vscode.window.createStatusBarItem('status', vscode.StatusBarAlignment.Left);
  item.name = 'Hotlens';
  const updateItem = (): void => {
    const content = getStatusBarContent(servers.currentServer);
    if (!content) {
      item.hide();
      return;
    }
    item.text = content.text;
    item.tooltip = content.tooltip;
    item.command = content.command;
    item.show();
  };
  updateItem();
  return vscode.Disposable.from(item, servers.onDidChangeStatus(updateItem));
}
