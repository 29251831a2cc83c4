import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Fault, textOf } from '../../../lib/common/errors';
import { parseRecord } from '../../../lib/common/records';
import { oneLine } from '../../../lib/common/words';
import { keepBodiesRaw, sentType } from '../node-red-internals';
import type { AdminHandler, AdminMessage, Red } from '../red';

/** A fault of the request itself, with the HTTP status that says so. */
export class HttpError extends Fault {
  constructor(
    readonly status: number,
    code: string,
    reason: string,
    cure: string,
  ) {
    super('config', code, reason, cure);
  }
}

/** Kept on Node-RED's own objects, so that a second load of the package finds it. */
const HANDLERS = Symbol.for('amlen-mq.handlers');

/** Hands `handler` the requests at and below `path` of the admin root. A later one of the same `key` replaces it. */
export function serve(red: Red, key: string, path: string, handler: AdminHandler): void {
  if (!red.httpAdmin || red.settings.httpAdminRoot === false) return;
  const app: Red['httpAdmin'] & { [HANDLERS]?: Map<string, AdminHandler> } = red.httpAdmin;
  const handlers = (app[HANDLERS] ??= new Map<string, AdminHandler>());
  const isNew = !handlers.has(key);
  handlers.set(key, handler);
  if (!isNew) return;
  app.use(`/${path}`, (request, response, next) => handlers.get(key)?.(request, response, next));
  keepBodiesRaw(red, path);
}

/** Who is calling, once the permission check has passed. Undefined where Node-RED has no login. */
export function userOf({ user }: AdminMessage): string | undefined {
  return user?.username ?? (user && 'anonymous');
}

const WRITE_SCOPES = ['*', 'write', '*.write', 'amlen-mq.write'];

/** The same test as Node-RED's own, which refuses a request and returns no result. Without a login, everyone may. */
function mayWrite({ user, authInfo }: AdminMessage): boolean {
  return !user || [authInfo?.scope].flat().some((scope) => WRITE_SCOPES.includes(scope ?? ''));
}

export function queryOf({ url = '' }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
}

/** Aborts if the caller goes away before the answer. */
export function signalOnClose(response: ServerResponse): AbortSignal {
  const abandoned = new AbortController();
  response.on('close', () => response.writableEnded || abandoned.abort());
  return abandoned.signal;
}

function tooLarge(limit: number): HttpError {
  const size = limit % 2 ** 20 === 0 ? `${limit / 2 ** 20} MiB` : `${Math.floor(limit / 1024)} KiB`;
  return new HttpError(
    413,
    'BODY_TOO_LARGE',
    `The request's body is larger than ${size}`,
    'Send less at a time.',
  );
}

function collect(request: IncomingMessage, limit: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size > limit) reject(tooLarge(limit));
      else chunks.push(chunk);
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString()));
    request.on('error', reject);
  });
}

/** The body as text, of at most `limit` bytes. */
export async function readBody(request: AdminMessage, limit: number): Promise<string> {
  if (Number(request.headers['content-length']) > limit) throw tooLarge(limit);
  const isJson = sentType(request) === 'application/json';
  // A browser lets any page post other types to any address, without asking that address first.
  const isFromPage = request.headers.origin !== undefined;
  // An application that embeds Node-RED may have a parser of its own in front.
  const wasParsed = request.readableEnded;
  if (!isJson && (isFromPage || wasParsed)) {
    throw new HttpError(
      415,
      'BODY_NOT_JSON',
      'The body is not marked as JSON',
      'Add the header "Content-Type: application/json".',
    );
  }
  if (!wasParsed) return collect(request, limit);
  const text = JSON.stringify(request.body ?? {});
  if (Buffer.byteLength(text) > limit) throw tooLarge(limit);
  return text;
}

const UNCACHED = { 'Cache-Control': 'no-store', 'X-Content-Type-Options': 'nosniff' };

export function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, {
    'Content-Type': type,
    'Content-Length': Buffer.byteLength(body),
    ...UNCACHED,
  });
  response.end(body);
}

const CHUNK_LENGTH = 64 * 1024;

/** Yields to the event loop between chunks. A fast reader never makes a write wait, so nothing else would run. */
async function* inChunks(lines: Iterable<string>): AsyncGenerator<string> {
  let chunk = '';
  for (const line of lines) {
    chunk += line;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
    await nextTurn();
  }
  if (chunk) yield chunk;
}

/**
 * For an answer that may be too large for memory. A failure cuts the connection, so that the caller knows
 * that it is incomplete.
 */
export async function sendLines(
  response: ServerResponse,
  type: string,
  lines: Iterable<string> | AsyncIterable<string>,
): Promise<void> {
  response.writeHead(200, { 'Content-Type': type, ...UNCACHED });
  const chunks = Symbol.asyncIterator in lines ? lines : inChunks(lines);
  await pipeline(Readable.from(chunks, { objectMode: false }), response);
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  send(response, status, 'application/json; charset=utf-8', JSON.stringify(value ?? null));
}

const DEFAULT_BODY_LIMIT = 64 * 1024;

interface AdminRequest {
  /** The JSON object of a POST, unchecked. Empty for a GET. */
  body: Record<string, unknown>;
  query: URLSearchParams;
  /** Undefined where Node-RED has no login. */
  user: string | undefined;
  /** True for a caller with `amlen-mq.write`, who may also read messages. */
  mayWrite: boolean;
  /** Aborts if the caller goes away before the answer. */
  signal: AbortSignal;
}

/** An answer that is not JSON. */
export class Content {
  constructor(
    readonly type: string,
    readonly body: string | Buffer | Iterable<string> | AsyncIterable<string>,
  ) {}
}

export interface AdminRoute {
  method: 'GET' | 'POST';
  /** Below `amlen-mq/`, and matched whole. Arguments go in the query or the body. */
  path: string;
  /** Needs Node-RED's permission `amlen-mq.read` or `amlen-mq.write`. */
  access: 'read' | 'write';
  /** One of Node-RED's own permissions that it needs as well. */
  alsoNeeds?: 'flows.write';
  /** In bytes; 64 KiB unless given. */
  bodyLimit?: number;
  /** Gives a value for JSON, or `Content`. A `Fault` that it throws is answered as `{ code, reason, cure }`. */
  answer(request: AdminRequest): unknown;
}

function objectIn(text: string): Record<string, unknown> {
  const body = parseRecord(text || '{}');
  if (body) return body;
  throw new HttpError(
    400,
    'BODY_NOT_JSON',
    "The request's body is not a JSON object",
    'Send one, such as {}.',
  );
}

async function answer(route: AdminRoute, request: AdminMessage, response: ServerResponse): Promise<void> {
  const signal = signalOnClose(response);
  const limit = route.bodyLimit ?? DEFAULT_BODY_LIMIT;
  const result: unknown = await route.answer({
    body: route.method === 'POST' ? objectIn(await readBody(request, limit)) : {},
    query: queryOf(request),
    user: userOf(request),
    mayWrite: mayWrite(request),
    signal,
  });
  if (!(result instanceof Content)) {
    sendJson(response, 200, result);
    return;
  }
  const { type, body } = result;
  if (typeof body === 'string' || Buffer.isBuffer(body)) send(response, 200, type, body);
  else await sendLines(response, type, body);
}

/** Serves `amlen-mq/<path>` under Node-RED's admin root, behind its permissions. */
export function addAdminRoute(red: Red, route: AdminRoute): void {
  const path = `amlen-mq/${route.path}`;
  const fail = (response: ServerResponse, error: unknown): void => {
    if (response.destroyed) return;
    if (error instanceof Fault) {
      const { code, reason, cure } = error;
      return sendJson(response, error instanceof HttpError ? error.status : 400, { code, reason, cure });
    }
    red.log.error(oneLine(`[amlen-mq] ${route.method} ${path} failed: ${textOf(error)}`));
    sendJson(response, 500, {
      code: 'UNEXPECTED',
      reason: textOf(error),
      cure: 'Try again, and report this if it recurs.',
    });
  };

  serve(red, `${route.method} ${path}`, path, (request, response, next) => {
    if (request.method !== route.method || request.path !== '/') return next();
    const run = (): void =>
      void answer(route, request, response).catch((error: unknown) => fail(response, error));
    red.auth.needsPermission(`amlen-mq.${route.access}`)(request, response, () =>
      route.alsoNeeds ? red.auth.needsPermission(route.alsoNeeds)(request, response, run) : run(),
    );
  });
}

export type Answers = Record<string, AdminRoute['answer']>;

/** Routes by path. Those that show messages, and those that change anything, need the write permission. */
export function addAdminRoutes(
  red: Red,
  { watching, inspecting, acting }: Record<'watching' | 'inspecting' | 'acting', Answers>,
  bodyLimit?: number,
): void {
  const groups = [
    ['GET', 'read', watching],
    ['GET', 'write', inspecting],
    ['POST', 'write', acting],
  ] as const;
  for (const [method, access, answers] of groups)
    for (const [path, answer] of Object.entries(answers))
      addAdminRoute(red, { method, path, access, answer, bodyLimit });
}

/** Makes a reader of text arguments. `meanings` completes "Give …" for each. */
export function argumentsOf<Name extends string>(
  meanings: Record<Name, string>,
): (name: Name, value: unknown) => string {
  return (name, value) => {
    if (typeof value === 'string' && value !== '') return value;
    const cure = `Give ${meanings[name]}, as a string.`;
    throw new HttpError(400, 'MISSING_ARGUMENT', `The request has no "${name}"`, cure);
  };
}
