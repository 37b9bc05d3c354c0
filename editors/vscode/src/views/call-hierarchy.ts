// The tree view of a function's callers or callees, in descending order of call count.

import * as vscode from 'vscode';
import {
  CallHierarchyIncomingCallsRequest,
  type CallHierarchyItem,
  CallHierarchyOutgoingCallsRequest,
  CallHierarchyPrepareRequest,
  type Location,
} from 'vscode-languageclient';

import type { CommandRegistry } from '../commands';
import { createOpenCommand, getCursorPosition } from '../navigation';
import type { Server } from '../server';
import type { ServerManager } from '../server-manager';

type CallDirection = 'Callers' | 'Callees';

interface HierarchyNode {
  server: Server;
  direction: CallDirection;
  item: CallHierarchyItem;
  /** The hottest call site between this node and its parent. Undefined for the root. */
  callSite?: Location;
}

async function fetchChildren({ server, direction, item }: HierarchyNode): Promise<HierarchyNode[]> {
  if (direction === 'Callers') {
    const calls = await server.trySendRequest(CallHierarchyIncomingCallsRequest.type, { item });
    return (calls ?? []).map(({ from: caller, fromRanges }) => {
      const callSite = { uri: caller.uri, range: fromRanges[0] ?? caller.range };
      return { server, direction, item: caller, callSite };
    });
  }
  const calls = await server.trySendRequest(CallHierarchyOutgoingCallsRequest.type, { item });
  return (calls ?? []).map(({ to: callee, fromRanges }) => {
    const range = fromRanges[0];
    const callSite = range ? { uri: item.uri, range } : callee;
    return { server, direction, item: callee, callSite };
  });
}

function createTreeItem({ item, callSite }: HierarchyNode): vscode.TreeItem {
  const { Expanded, Collapsed, None } = vscode.TreeItemCollapsibleState;
  const treeItem = new vscode.TreeItem(item.name, None);
  if (item.data) treeItem.collapsibleState = callSite ? Collapsed : Expanded;
  // The root is not requested again when the profile changes, so its count would become stale.
  if (callSite) treeItem.description = item.detail;
  treeItem.command = createOpenCommand(callSite ?? item, { preserveFocus: true });
  return treeItem;
}

export function registerCallHierarchyView(
  servers: ServerManager,
  commands: CommandRegistry,
): vscode.Disposable {
  let roots: HierarchyNode[] = [];
  const changeEmitter = new vscode.EventEmitter<void>();
  const view = vscode.window.createTreeView<HierarchyNode>('hotlens.hierarchy', {
    treeDataProvider: {
      onDidChangeTreeData: changeEmitter.event,
      getChildren: (parent) => (parent ? fetchChildren(parent) : roots),
      getTreeItem: createTreeItem,
    },
  });
  for (const direction of ['Callers', 'Callees'] as const) {
    commands.registerEditorCommand(`show${direction}`, async (editor, server) => {
      const items = await server.trySendRequest(
        CallHierarchyPrepareRequest.type,
        getCursorPosition(editor),
      );
      const item = items?.[0];
      if (!item) throw new Error('The cursor is not in a function that the build compiles.');
      roots = [{ server, direction, item }];
      view.message = server.status?.omissions?.join(' ');
      view.title = `${direction} by Count`;
      changeEmitter.fire();
      await vscode.commands.executeCommand('setContext', 'hotlens.hasHierarchy', true);
      await vscode.commands.executeCommand('hotlens.hierarchy.focus');
    });
  }
  return vscode.Disposable.from(
    view,
    servers.onDidChangeStatus(() => {
      view.message = roots[0]?.server.status?.omissions?.join(' ');
    }),
    servers.onDidChangeAnalysis(() => {
      changeEmitter.fire();
    }),
  );
}
