// The webview of the graph panel: renders the server's DOT with Graphviz, and reports user input.

import { instance } from '@viz-js/viz';

import type { GraphKind, GraphLink, RenderMessage, WebviewMessage } from '../messages';
import { Viewport } from './viewport';

const ZOOM_STEP = 1.25;

const vscodeApi = acquireVsCodeApi();
const graphvizPromise = instance();
const main = document.querySelector('main') as HTMLElement;
const footer = document.querySelector('footer') as HTMLElement;
const tabs = document.querySelectorAll<HTMLElement>('[data-kind]');
const viewport = new Viewport(main);
let currentGraph: RenderMessage | undefined;

function sendMessage(message: WebviewMessage): void {
  vscodeApi.postMessage(message);
}

function addLinkListeners(svg: SVGSVGElement, { id, isFunction }: GraphLink): void {
  const element = svg.getElementById(id) as SVGElement;
  element.setAttribute('role', 'link');
  element.tabIndex = 0;
  element.addEventListener('click', () => {
    sendMessage({ type: 'openSource', id });
  });
  element.addEventListener('dblclick', () => {
    sendMessage({ type: 'selectFunction', id });
  });
  element.addEventListener('keydown', ({ key, shiftKey }) => {
    if (key !== 'Enter') return;
    sendMessage({ type: shiftKey && isFunction ? 'selectFunction' : 'openSource', id });
  });
}

function getHelpText(graph: RenderMessage): string {
  if (!graph.dot) return '';
  const functionCount = graph.links.filter(({ isFunction }) => isFunction).length;
  return functionCount > 1
    ? 'Click to open the source. Double-click a function to show its graph.'
    : 'Click to open the source.';
}

async function renderGraph(graph: RenderMessage): Promise<void> {
  const graphviz = await graphvizPromise;
  const previousGraph = currentGraph;
  currentGraph = graph;
  for (const tab of tabs) tab.ariaSelected = String(tab.dataset.kind === graph.kind);
  footer.textContent = [...graph.notes, getHelpText(graph)].join(' ');
  if (graph.dot === previousGraph?.dot) return;

  const svg = graph.dot === undefined ? undefined : graphviz.renderSVGElement(graph.dot);
  if (svg) {
    // <title> elements would show Graphviz's node ids as tooltips.
    for (const title of svg.querySelectorAll('title')) title.remove();
    for (const link of graph.links) addLinkListeners(svg, link);
  }
  viewport.setContent(svg, graph.title === previousGraph?.title);
}

for (const tab of tabs) {
  tab.addEventListener('click', () => {
    sendMessage({ type: 'selectKind', kind: tab.dataset.kind as GraphKind });
  });
}
for (const button of document.querySelectorAll<HTMLElement>('[data-zoom]')) {
  button.addEventListener('click', () => {
    if (button.dataset.zoom === 'fit') viewport.zoomToFit();
    else viewport.zoomBy(button.dataset.zoom === 'in' ? ZOOM_STEP : 1 / ZOOM_STEP);
  });
}
window.addEventListener(
  'message',
  ({ data }: MessageEvent<RenderMessage>) => void renderGraph(data),
);
sendMessage({ type: 'ready' });
