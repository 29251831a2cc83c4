import { Scanner } from '../../text/scanner';
import { BadSetting } from '../faults';

export class PatternScanner extends Scanner {
  fault(what: string, cure: string, at: number): BadSetting {
    return new BadSetting(`The pattern has ${what} at character ${at + 1}. ${cure}`);
  }
}
