import { readDlh, type Dlh } from './dlh';
import { damaged } from './faults';
import { MAX_HEADER_BYTES, readRfh2 } from './rfh2';
import { FORMAT, type Content } from './structure';

const MAX_HEADERS = 16;

export interface HeaderChain {
  /** The XML of every RFH2 folder, outermost first. */
  folders: string[];
  /** The outermost DLH, which is the latest. */
  dlh?: Dlh;
  /** A view of the message's data, not a copy. A header of any other kind is part of it. */
  body: Content;
}

/** Reads past the RFH2 and DLH headers at the front of a message. */
export function readHeaderChain(message: Content): HeaderChain {
  const chain: HeaderChain = { folders: [], body: message };
  for (let count = 0; ; count++) {
    const { labels, data } = chain.body;
    if (labels.format !== FORMAT.rfh2 && labels.format !== FORMAT.dlh) return chain;
    if (count === MAX_HEADERS) throw damaged(`the message has more than ${MAX_HEADERS} headers`);
    if (labels.format === FORMAT.dlh) {
      const { dlh, rest } = readDlh(chain.body);
      chain.dlh ??= dlh;
      chain.body = rest;
    } else {
      const { folders, rest } = readRfh2(chain.body, MAX_HEADER_BYTES - (message.data.length - data.length));
      chain.folders = chain.folders.concat(folders);
      chain.body = rest;
    }
  }
}
