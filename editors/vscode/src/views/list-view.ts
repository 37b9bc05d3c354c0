import * as vscode from 'vscode';

/** A tree view that shows a flat list of items. */
export class ListView<Item extends vscode.TreeItem> implements vscode.Disposable {
  readonly view: vscode.TreeView<Item>;
  private items: Item[] = [];
  private readonly changeEmitter = new vscode.EventEmitter<void>();

  constructor(id: string) {
    this.view = vscode.window.createTreeView<Item>(id, {
      treeDataProvider: {
        onDidChangeTreeData: this.changeEmitter.event,
        getChildren: (parent) => (parent ? [] : this.items),
        getTreeItem: (item) => item,
      },
    });
  }

  getItems(): readonly Item[] {
    return this.items;
  }

  setItems(items: Item[]): void {
    // A refresh discards the selection and any click in progress, so unchanged items are skipped.
    if (JSON.stringify(items) === JSON.stringify(this.items)) return;
    this.items = items;
    this.changeEmitter.fire();
  }

  dispose(): void {
    this.view.dispose();
  }
}
