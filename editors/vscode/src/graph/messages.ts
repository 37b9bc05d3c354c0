// The messages between the graph panel and its webview. The webview receives element ids, never
// paths.

export const graphTitles = { flow: 'Control flow', inlining: 'Inline tree', calls: 'Call graph' };
export type GraphKind = keyof typeof graphTitles;

export interface GraphLink {
  id: string;
  isFunction: boolean;
}

/** Sent from the panel to the webview. */
export interface RenderMessage {
  kind: GraphKind;
  /** Depends on the function, but not on its execution counts. */
  title: string;
  notes: string[];
  dot?: string;
  links: GraphLink[];
}

/** Sent from the webview to the panel. */
export type WebviewMessage =
  | { type: 'ready' }
  | { type: 'selectKind'; kind: GraphKind }
  | { type: 'openSource' | 'selectFunction'; id: string };
