import { isUtf8 } from 'node:buffer';
import { isRecord } from '../basics/records';
import { bytesOfBody } from './body';
import { ContentError } from './content-error';
import { MAX_MESSAGE_BYTES } from './limits';
import type { Body } from './message';
import {
  bufferOf,
  isUnchanged,
  jsonOf,
  namedValuesOf,
  plainOf,
  plainRecordOf,
  typedOf,
} from './plain-values';

export type PayloadForm = 'auto' | 'text' | 'buffer' | 'json';

/** A body, and how it was given to the flow. */
interface Shown {
  body: Body;
  form: PayloadForm;
  text: string | undefined;
}

/** A Buffer here is the body's own, not a copy. */
export function payloadOf(body: Body, form: PayloadForm): unknown {
  if (form === 'buffer') return bytesOfBody(body);
  if (form === 'text') return bytesOfBody(body).toString();
  if (body.type === 'map') return plainRecordOf(body.entries);
  if (body.type === 'stream') return body.values.map(plainOf);
  if (body.type === 'none') return null;
  if (form === 'auto') return body.type === 'text' ? body.data.toString() : body.data;
  try {
    if (isUtf8(body.data)) return JSON.parse(body.data.toString().replace(/^\uFEFF/, ''));
  } catch {
    // The parser's own words quote the payload, which does not belong in a log.
  }
  throw new ContentError(
    'the payload is not JSON',
    'Correct its sender, or set the in-node to give the payload as auto.',
  );
}

/** `asked` is `msg.jms.bodyType`. A payload that is as it was given gets its old body back, byte for byte. */
export function bodyOf(payload: unknown, asked: unknown, was?: Shown): Body {
  const retyped = asked !== undefined && asked !== was?.body.type;
  if (was && !retyped && isUnchanged(payload, was.text ?? payloadOf(was.body, was.form))) return was.body;

  if (asked === 'map' && isRecord(payload)) {
    const entries = was?.body.type === 'map' ? was.body.entries : [];
    return { type: 'map', entries: namedValuesOf(payload, 'msg.payload', entries, false) };
  }
  if (asked === 'stream' && Array.isArray(payload)) {
    const values = was?.body.type === 'stream' ? was.body.values : [];
    return {
      type: 'stream',
      values: payload.map((value, index) => typedOf(value, 'msg.payload', values[index])),
    };
  }
  if (payload === undefined && was) {
    throw new ContentError(
      'a node has left msg.payload undefined',
      'Correct that node. To send no body, set the payload to null.',
    );
  }
  if (payload === undefined || payload === null) return { type: 'none' };

  const isBinary = ArrayBuffer.isView(payload);
  const data = isBinary ? bufferOf(payload) : Buffer.from(textOfPayload(payload));
  if (data.length > MAX_MESSAGE_BYTES) {
    throw new ContentError(
      `the payload has ${data.length} bytes, over the limit of 100 MiB`,
      'Send it in parts.',
    );
  }
  if (!isBinary) return { type: retyped && asked === 'bytes' ? 'bytes' : 'text', data };
  if (asked === 'object') return { type: 'object', data };
  const meantAsText = asked === 'text' && (retyped || was?.form === 'buffer');
  return { type: meantAsText && isUtf8(data) ? 'text' : 'bytes', data };
}

function textOfPayload(payload: unknown): string {
  if (typeof payload === 'string') return payload;
  return typeof payload === 'number' || typeof payload === 'bigint'
    ? String(payload)
    : jsonOf(payload, 'msg.payload');
}
