// The methods of the server's LSP extensions, as specified in protocol.md.

import { type Location, NotificationType, RequestType, RequestType0 } from 'vscode-languageclient';

import type {
  GraphParams,
  GraphResult,
  HeatParams,
  HeatRange,
  HotSpotsParams,
  HotSpotsResult,
  NextHotSpotParams,
  ServerStatus,
} from './protocol-types';

export type * from './protocol-types';

/** The keys of the `hints` settings and of `ServerStatus.hints`. */
export const hintKinds = [
  'frequencies',
  'time',
  'branches',
  'calls',
  'inlining',
  'lenses',
] as const;

export const rankingKinds = ['functions', 'lines', 'calls', 'missed'] as const;

export const statusNotification = new NotificationType<ServerStatus>('hotlens/status');
export const changedNotification = new NotificationType<object>('hotlens/changed');
export const doctorRequest = new RequestType0<string, void>('hotlens/doctor');
export const heatRequest = new RequestType<HeatParams, HeatRange[] | null, void>('hotlens/heat');
export const hotSpotsRequest = new RequestType<HotSpotsParams, HotSpotsResult, void>(
  'hotlens/hotSpots',
);
export const nextHotSpotRequest = new RequestType<NextHotSpotParams, Location | null, void>(
  'hotlens/nextHotSpot',
);
export const graphRequest = new RequestType<GraphParams, GraphResult | null, void>('hotlens/graph');
