import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import type { Model, ModelRequest } from "../model.ts";
import type { Interaction } from "./interaction.ts";

// biome-ignore lint/suspicious/noExplicitAny: the stand-in takes whatever a client sends, as the real service does
export type Json = Record<string, any>;

export interface Options {
  /** What `env` selects. The server plays both. */
  backend?: "api" | "agent";
  /** Characters in one interaction, and in an answer whose request names no budget. By default, 65,536 tokens' worth. */
  outputCap?: number;
  /** 4 by default. */
  charsPerToken?: number;
  /** The part of each request's input that is found in Google's cache. */
  cachedShare?: number;
  /** The status that an answer ends with, in place of `completed`. */
  finalStatus?: string;
  /** Cuts each connection to a stream after this many events. The run goes on. */
  dropStreamAfter?: number;
  /** False leaves event ids out of a background run's stream too. */
  eventIds?: boolean;
  /** How many reads of a new background run get 404. */
  notFoundReads?: number;
  /** Plays Vertex AI: its paths, a token in place of the key, and no Files API. */
  vertex?: { project: string; location: string; token: string };
  /** The origin of the upload addresses that it gives out, as behind a gateway. */
  uploadOrigin?: string;
  /** Why no uploaded file can be processed. */
  processingError?: string;
  /** The status of each URL that cannot be read. */
  pages?: Record<string, string>;
  /** The sources of an answer that holds these words. */
  citations?: { words: string; url: string; title: string }[];
  /** Sees each request first, and returns true if it has answered it. */
  intercept?(request: Received, response: ServerResponse): unknown;
}

export interface Received {
  method: string;
  path: string;
  query: Record<string, string>;
  headers: IncomingHttpHeaders;
  body: Json;
  /** A body that is not JSON, such as a piece of an upload. */
  bytes: Buffer;
}

export interface StoredFile {
  name: string;
  mimeType: string;
  size: number;
  bytes: Buffer;
  reads: number;
}

export interface Service {
  model: Model;
  options: Options;
  key: string;
  requests: ModelRequest[];
  /** Every HTTP request, in order. */
  received: Received[];
  /** The environments that exist, each with the files in its sandbox. */
  environments: Map<string, Map<string, string>>;
  /** The interactions that are stored. */
  interactions: Map<string, Interaction>;
  /** Those that were cut off, stored or not, by their continuation tokens. */
  unfinished: Map<string, Interaction>;
  /** By their ids, finished or not. */
  uploads: Map<string, StoredFile>;
  /** The files that exist, by their names. */
  files: Map<string, StoredFile>;
  serial: number;
}

export const WINDOW_TOKENS = 1_048_576;
export const HOP_TOKENS = 65_536;

export function charsPerToken(options: Options): number {
  return options.charsPerToken ?? 4;
}

export function newId(service: Service, kind: string): string {
  return `${kind}_${++service.serial}`;
}
