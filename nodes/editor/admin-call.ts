import { BridgeError } from '../../lib/common/errors';

/** For answers that come from Node-RED or a proxy, and not from the route. */
const BY_STATUS: Record<number, [reason: string, cure: string] | undefined> = {
  0: ['Node-RED does not answer', 'Check that it is running, then try again.'],
  401: ['You do not have permission for this', 'Log in as a user with amlen-mq.read or amlen-mq.write.'],
  404: ['Node-RED does not know this request', 'Restart Node-RED and reload the page, as after an upgrade.'],
  413: ['The request is too large', 'Send less, or raise the limit of the proxy in front of Node-RED.'],
};

/** Its words may quote users and brokers: show them as text. `status` is 0 if there was no answer. */
function errorOf({ status, responseJSON }: { status: number; responseJSON?: unknown }): BridgeError {
  const { code: given, reason, cure } = (responseJSON ?? {}) as Record<string, unknown>;
  const code = typeof given === 'string' ? given : `HTTP_${status}`;
  if (typeof reason === 'string' && typeof cure === 'string') return new BridgeError(code, reason, cure);
  const words = BY_STATUS[status] ?? [`Node-RED answered with status ${status}`, "See Node-RED's log."];
  return new BridgeError(code, ...words);
}

/** False for a user who may only watch. */
export const mayAct = (): boolean => RED.user.hasPermission('amlen-mq.write');

export interface AdminCall {
  query?: Record<string, string>;
  /** Makes the call a POST. */
  body?: object;
  signal?: AbortSignal;
}

const posting = (body?: object): JQuery.AjaxSettings =>
  body ? { method: 'POST', contentType: 'application/json', data: JSON.stringify(body) } : {};

/** Calls `amlen-mq/<path>`, and rejects with a `BridgeError`. */
export function callAdmin<Result>(path: string, { query, body, signal }: AdminCall = {}): Promise<Result> {
  return new Promise((resolve, reject) => {
    // To a relative URL that goes through jQuery, the editor adds its root and the user's token.
    const call = $.ajax({
      url: `amlen-mq/${path}${query ? `?${new URLSearchParams(query).toString()}` : ''}`,
      dataType: 'json',
      ...posting(body),
      success: (result: Result) => resolve(result),
      error: (failed) => reject(errorOf(failed)),
    });
    signal?.addEventListener('abort', () => call.abort(), { once: true });
  });
}

/**
 * Gets the bytes at `amlen-mq/<path>`, and rejects with a `BridgeError`, also if only a part arrives.
 * A blob is outside the page's memory, so it can be large. A link would need the user's token in its address.
 */
export async function fetchAdminFile(
  path: string,
  query: Record<string, string>,
  { body, signal, onProgress }: Omit<AdminCall, 'query'> & { onProgress?: (bytes: number) => void } = {},
): Promise<Blob> {
  // jQuery adds the root and the token, but keeps a binary answer from its caller if that is a refusal.
  const request = new XMLHttpRequest();
  const url = `amlen-mq/${path}?${new URLSearchParams(query).toString()}`;
  request.addEventListener('progress', ({ loaded }) => onProgress?.(loaded));
  await new Promise<void>((resolve) => {
    // jQuery passes its own promise, whose rejection would become this one's.
    const complete = (): void => resolve();
    const call = $.ajax({
      url,
      ...posting(body),
      xhr: () => request,
      xhrFields: { responseType: 'blob' },
      complete,
    });
    signal?.addEventListener('abort', () => call.abort(), { once: true });
  });
  const { status } = request;
  const answer = request.response as Blob;
  if (status === 200) return answer;
  const responseJSON: unknown = await new Response(answer).json().catch(() => undefined);
  throw errorOf({ status, responseJSON });
}
