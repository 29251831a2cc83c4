import http from 'node:http';
import { createSecureContext, type ConnectionOptions } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { Fault } from '../../../common/errors';
import { parseRecord } from '../../../common/records';
import { MIB } from '../../../common/sizes';
import type { ProxyServer } from '../../broker/proxy';
import { openSocket } from '../../broker/transport';
import {
  aborted,
  notAmlen,
  ResponseFault,
  timedOut,
  transportFailed,
  unusableTls,
  unusableUrl,
  type ErrorResponse,
} from './faults';

/** For a whole request, from connecting to the last byte. */
const DEADLINE_MS = 10_000;
/** Ample, since no call asks for more than one object or 100 rows. */
export const MAX_RESPONSE_BYTES = MIB;
const MAX_EXPLANATION_LENGTH = 300;

/** What is needed to call a server's admin API. */
export interface AdminTarget {
  /** Such as `https://amlen:9089`. A path, as behind a proxy, is kept. */
  url: string;
  /** The name of the messaging endpoint that the rules connect to. */
  endpoint: string;
  user?: string;
  password?: string;
  /** Applies to an `https` URL. */
  tls?: ConnectionOptions;
  proxy?: ProxyServer;
}

/** The root of the REST API, ending in a slash. Throws a Fault. */
function apiRootOf({ url }: AdminTarget): URL {
  const root = URL.canParse(url) ? new URL(url) : undefined;
  if (root?.protocol !== 'http:' && root?.protocol !== 'https:')
    throw unusableUrl('is not an HTTP or HTTPS URL');
  if (root.username || root.password) throw unusableUrl('holds a login');
  if (root.search || root.hash) throw unusableUrl('holds a query or fragment');
  root.pathname = root.pathname.replace(/(\/ima\/v1)?\/*$/, '/ima/v1/');
  return root;
}

export interface Call {
  method: 'GET' | 'POST' | 'DELETE';
  /** Below `/ima/v1/`, and already escaped. */
  path: string;
  json?: string;
  /** Completes "refused to …". */
  purpose: string;
}

interface Response {
  status: number;
  text: string;
}

/** Calls Amlen's REST API until `signal` aborts. It follows no redirect, retries nothing and keeps nothing open. */
export class RestClient {
  readonly root: URL;
  readonly #target: AdminTarget;
  readonly #signal: AbortSignal;
  readonly #deadlineMs: number;

  /** Throws a Fault if the URL cannot be used. */
  constructor(target: AdminTarget, signal: AbortSignal, deadlineMs = DEADLINE_MS) {
    this.root = apiRootOf(target);
    this.#target = target;
    this.#signal = signal;
    this.#deadlineMs = deadlineMs;
  }

  /** The body of a successful answer. Rejects with a Fault. */
  async call(call: Call): Promise<Record<string, unknown>> {
    const { status, text } = await this.#exchange(call);
    const body = parseRecord(text);
    if (status !== 200) throw new ResponseFault(this.root, call.purpose, this.#errorOf(status, body));
    if (body?.Version !== 'v1') throw notAmlen(this.root, 'it sent something other than the JSON of its API');
    return body;
  }

  async #exchange(call: Call): Promise<Response> {
    if (this.#signal.aborted) throw aborted();
    const ending = new AbortController();
    let interrupt: (why: Fault) => void;
    const interrupted = new Promise<never>((_, reject) => (interrupt = reject));
    const onAbort = (): void => interrupt(aborted());
    const deadline = setTimeout(() => interrupt(timedOut(this.root, this.#deadlineMs)), this.#deadlineMs);
    this.#signal.addEventListener('abort', onAbort);
    try {
      return await Promise.race([this.#send(call, ending.signal), interrupted]);
    } catch (error) {
      throw error instanceof Fault ? error : transportFailed(this.root, error);
    } finally {
      clearTimeout(deadline);
      this.#signal.removeEventListener('abort', onAbort);
      ending.abort();
    }
  }

  /** Each call has its own connection. A reused one could be stale, and a write that failed on it cannot be repeated. */
  async #send({ method, path, json }: Call, signal: AbortSignal): Promise<Response> {
    const url = new URL(path, this.root);
    const headers: http.OutgoingHttpHeaders = { Host: url.host, Accept: 'application/json' };
    if (json !== undefined) headers['Content-Type'] = 'application/json';
    if (this.#target.user) headers.Authorization = `Basic ${this.#login}`;
    const tls = url.protocol === 'https:' ? this.#tlsOptions() : undefined;
    const port = Number(url.port) || (tls ? 443 : 80);
    const endpoint = { scheme: '', host: urlToHttpOptions(url).hostname ?? '', port, path: '' };
    const socket = await openSocket(endpoint, { proxy: this.#target.proxy, tls }, signal);
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      http
        .request({ method, path: url.pathname + url.search, headers, createConnection: () => socket })
        .on('response', resolve)
        .on('error', reject)
        .end(json);
    });
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > MAX_RESPONSE_BYTES) throw notAmlen(this.root, `it sent over ${MAX_RESPONSE_BYTES} bytes`);
      chunks.push(chunk);
    }
    return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() };
  }

  #tlsOptions(): ConnectionOptions {
    const { tls } = this.#target;
    try {
      return { ...tls, secureContext: createSecureContext(tls) };
    } catch (error) {
      throw unusableTls(error);
    }
  }

  get #login(): string {
    const { user = '', password = '' } = this.#target;
    return Buffer.from(`${user}:${password}`).toString('base64');
  }

  /** Only Amlen's own message is passed on, and not if it contains the login, which a proxy might echo. */
  #errorOf(status: number, body: Record<string, unknown> | undefined): ErrorResponse {
    const { Code: messageId, Message: message } = body ?? {};
    if (typeof messageId !== 'string' || !/^CWLNA\d{4}$/.test(messageId)) return { status };
    const secrets = [this.#target.password, this.#login];
    if (typeof message !== 'string' || secrets.some((secret) => secret && message.includes(secret))) {
      return { status, messageId };
    }
    const line = message.slice(0, MAX_EXPLANATION_LENGTH).replace(/[\s\p{Cc}]+/gu, ' ');
    return { status, messageId, explanation: line.trim().replace(/\.$/, '') };
  }
}
