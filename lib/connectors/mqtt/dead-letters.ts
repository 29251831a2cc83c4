import { isUtf8 } from 'node:buffer';
import { Fault } from '../../common/errors';
import { NoDeadLetter } from '../../engine/source';
import { ORIGINAL_TOPIC } from '../../message/message';
import { DEAD_LETTER_REASON, reasonProperty } from '../broker/dead-letters';
import { filterMatches, flawOfTopic } from '../broker/topic';
import { altered, type Publication, type UserProperty } from './packets';
import { Job } from './sink';

function deadLetterOf(original: Publication, topic: string, why: Fault): Publication {
  const { payload, responseTopic } = original;
  const added: UserProperty[] = [reasonProperty(why), [ORIGINAL_TOPIC, original.topic]];
  // An invalid response topic would make the dead letter undeliverable too.
  const badResponse = responseTopic !== undefined && flawOfTopic(responseTopic) !== undefined;
  if (badResponse) added.push(['OriginalResponseTopic', responseTopic]);
  // A dead letter that is sent back and fails again must not grow.
  const kept = original.userProperties.filter(
    ([name, value]) =>
      name !== DEAD_LETTER_REASON && !added.some((own) => own[0] === name && own[1] === value),
  );
  return altered(original, {
    topic,
    qos: 1,
    retain: false,
    expirySeconds: undefined,
    isUtf8: original.isUtf8 && isUtf8(payload),
    responseTopic: badResponse ? undefined : responseTopic,
    userProperties: [...kept, ...added],
  });
}

/** Throws a Fault if `topic` cannot take the dead letters of a source that reads `filter`. */
export function deadLetterJob(original: Publication, filter: string, topic: string, why: Fault): Job {
  if (topic === '') {
    const cure = 'Set a dead-letter topic, or mend what fails the message.';
    throw new NoDeadLetter('there is no dead-letter topic', cure);
  }
  if (filterMatches(filter, topic)) {
    const reason = `the dead-letter topic "${topic}" is within the source "${filter}"`;
    const cure = 'Choose one outside it, or dead letters would be read again.';
    throw new Fault('config', 'DEAD_LETTER_LOOP', reason, cure);
  }
  const reason = `nothing subscribes to the dead-letter topic "${topic}", so the broker would discard it`;
  const cure = 'Keep a durable subscription on that topic.';
  const ifNoSubscriber = new Fault('config', 'DEAD_LETTER_NO_SUBSCRIBER', reason, cure);
  return new Job(deadLetterOf(original, topic, why), false, ifNoSubscriber);
}
