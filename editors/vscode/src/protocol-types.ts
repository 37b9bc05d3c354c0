// Generated from crates/lsp/src/ext.rs by `UPDATE_EXPECT=1 cargo test -p hotlens-lsp`. Do not edit.

import type { Location, Position, Range, TextDocumentIdentifier } from 'vscode-languageclient';

import type { GraphKind } from './graph/messages';

export type ServerStatus = {
  label: string,
  summary: string,
  needsTrust: boolean,
  units: number,
  jobsLeft: number,
  instrumentedBuildCommand: string | null,
  isCargo: boolean,
  profile: object | null,
  time: object | null,
  isChosen: boolean,
  baseline: string | null,
  candidates: Array<ProfileCandidate>,
  hints: { [key in string]: boolean },
  omissions?: Array<string>,
  problems: Array<string>,
};

export type ProfileCandidate = {
  name: string,
  standing: ProfileStanding,
  paths: Array<WeightedProfile>,
};

export type ProfileStanding = "active" | "baseline" | "of another build" | "not used";

export type WeightedProfile = {
  path: string,
  weight: number,
};

export type FunctionKey = {
  uri: string,
  symbol: string,
};

export type Tone = "estimated" | "cold" | "warm" | "hot" | "hottest" | "inlined" | "missed";

export type HeatParams = {
  textDocument: TextDocumentIdentifier,
  range?: Range,
};

export type HeatRange = {
  line: number,
  lines: number,
  tone: Tone,
};

export type HotSpotsParams = {
  limit: number,
};

export type HotSpotsResult = {
  functions: Array<RankingRow>,
  lines: Array<RankingRow>,
  calls: Array<RankingRow>,
  missed: Array<RankingRow>,
  omissions?: Array<string>,
};

export type RankingRow = {
  figure: string,
  label: string,
  detail: string,
  tone: Tone,
  location: Location,
};

export type CursorPosition = {
  textDocument: TextDocumentIdentifier,
  position: Position,
};

export type NextHotSpotParams = {
  backwards: boolean,
  textDocument: TextDocumentIdentifier,
  position: Position,
};

export type GraphParams = {
  kind: GraphKind,
} & ({ function: FunctionKey,
} | CursorPosition);

export type GraphTarget = {
  function: FunctionKey,
} | CursorPosition;

export type GraphResult = {
  function: FunctionKey,
  title: string,
  notes: Array<string>,
  dot: string,
  links: Array<GraphLink>,
};

export type GraphLink = {
  id: string,
  location: Location,
  function: FunctionKey | null,
};

export type WhatIfParams = {
  kind: WhatIfKind,
  path: string | null,
  line: number | null,
  column: number | null,
  quiet: boolean,
};

export type WhatIfKind = "inline" | "profile";

export type WhatIfResponse = {
  markdown: string,
};
