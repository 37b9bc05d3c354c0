// The language client for the server of one workspace folder.

import * as vscode from 'vscode';
import {
  CallHierarchyPrepareRequest,
  DidChangeConfigurationNotification,
  type DynamicFeature,
  ExecuteCommandRequest,
  type InitializeParams,
  LanguageClient,
  type Middleware,
  type RequestParam,
  type RequestType,
  type StaticFeature,
} from 'vscode-languageclient/node';

import { escapeIcons } from './escape';
import { createOpenCommand } from './navigation';
import * as protocol from './protocol';
import { CONFIGURATION_SECTION, getServerSettings } from './settings';

export const LANGUAGE_IDS = ['c', 'cpp', 'rust'];

/**
 * The client features that are not registered. VS Code queries only one call hierarchy provider,
 * which must remain clangd or rust-analyzer. A command id can be registered only once, but each
 * workspace folder has a server.
 */
const EXCLUDED_METHODS: string[] = [
  CallHierarchyPrepareRequest.method,
  ExecuteCommandRequest.method,
];

export interface ServerConfig {
  /** Undefined in a window without workspace folders. */
  workspaceFolder: vscode.WorkspaceFolder | undefined;
  executable: string;
  log: vscode.LogOutputChannel;
  /** Workspace folders can be nested, and exactly one server handles each document. */
  handlesDocument: (uri: vscode.Uri) => boolean;
}

export class Server extends LanguageClient {
  status: protocol.ServerStatus | undefined;

  constructor(readonly config: ServerConfig) {
    const { workspaceFolder, executable, log } = config;
    super(
      CONFIGURATION_SECTION,
      'Hotlens',
      { command: executable, args: ['lsp'] },
      {
        documentSelector: LANGUAGE_IDS.map((language) => ({ scheme: 'file', language })),
        workspaceFolder,
        // A window without workspace folders is always trusted, but the project of an open file is
        // not.
        initializationOptions: () => ({
          trusted: workspaceFolder !== undefined,
          settings: getServerSettings(workspaceFolder),
        }),
        outputChannel: log,
        stdioOptions: {
          stdout: () => undefined,
          stderr: (stream) =>
            stream.on('data', (text) => {
              log.info(String(text).trimEnd());
            }),
        },
        middleware: createMiddleware(config),
      },
    );
  }

  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    const isExcluded =
      'registrationType' in feature && EXCLUDED_METHODS.includes(feature.registrationType.method);
    if (!isExcluded) super.registerFeature(feature);
  }

  protected override fillInitializeParams(params: InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { hotlensStatus: true, hotlensViews: true };
  }

  /** Returns `undefined` if an edit invalidated the request or the server is not running. */
  async trySendRequest<P, R>(
    type: RequestType<P, R, void>,
    params: RequestParam<P>,
  ): Promise<R | undefined> {
    if (!this.isRunning()) return undefined;
    try {
      return await this.sendRequest(type, params);
    } catch (error) {
      this.handleFailedRequest(type, undefined, error, null, false);
      return undefined;
    }
  }

  async executeCommand(
    command: string,
    commandArguments: unknown[],
    token?: vscode.CancellationToken,
  ): Promise<unknown> {
    return this.sendRequest(
      ExecuteCommandRequest.type,
      { command, arguments: commandArguments },
      token,
    );
  }

  async sendSettings(): Promise<void> {
    const settings = { [CONFIGURATION_SECTION]: getServerSettings(this.config.workspaceFolder) };
    if (this.isRunning())
      await this.sendNotification(DidChangeConfigurationNotification.type, { settings });
  }
}

function createMiddleware({ workspaceFolder, handlesDocument }: ServerConfig): Middleware {
  return {
    workspace: { configuration: () => [getServerSettings(workspaceFolder)] },
    didOpen: async (document, next) => {
      if (handlesDocument(document.uri)) await next(document);
    },
    handleDiagnostics: (uri, diagnostics, next) => {
      next(uri, handlesDocument(uri) ? diagnostics : []);
    },
    provideInlayHints: async (document, range, token, next) => {
      const hints = await next(document, range, token);
      for (const { label } of hints ?? []) {
        if (typeof label !== 'string') label.forEach(replaceLocationWithCommand);
      }
      return hints;
    },
    resolveCodeLens: async (lens, token, next) => {
      const resolvedLens = await next(lens, token);
      if (resolvedLens?.command)
        resolvedLens.command.title = escapeIcons(resolvedLens.command.title);
      return resolvedLens;
    },
  };
}

/**
 * VS Code resolves `part.location` through the definition providers, and clangd then returns the
 * declaration. A command opens the location directly.
 */
function replaceLocationWithCommand(part: vscode.InlayHintLabelPart): void {
  if (part.location) {
    const { uri, range } = part.location;
    part.command = {
      ...createOpenCommand({ uri: uri.toString(), range }),
      title: 'Go to the callee',
    };
    part.location = undefined;
  }
}
