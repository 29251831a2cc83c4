import type { Saved } from '../../../lib/settings/fields';
import { ALIAS_NODE, TOPIC_NODE } from '../../../lib/settings/node-types';
import { clusterTopic } from '../../cluster-topic/editor';
import { addDefinition } from '../../editor/definition/adding';
import { flows } from '../../editor/flows';
import type { Form } from '../../editor/form';
import type { NodeSpec } from '../../editor/node-spec';
import { mqAlias } from '../../mq-alias/editor';

const describe = <S>(spec: NodeSpec<S>, saved: Saved): string =>
  spec.describe(spec.read(saved).settings, saved);

/** No node needs to refer to a topic or an alias, so they are listed and added here. Call the result after each edit. */
export function offerDefinitions(form: Form, connection: string): () => void {
  for (const type of [TOPIC_NODE, ALIAS_NODE])
    form.part(`add-${type}`).on('click', () => addDefinition(type, connection));
  let listed: RED.Flow | undefined;
  return () => {
    if (listed === flows.current) return;
    listed = flows.current;
    const isKnown = listed.some(({ id }) => id === connection);
    form.part('add-definition').toggle(isKnown);
    form.part('add-later').toggle(!isKnown);
    const items = listed
      .filter((saved) => saved.connection === connection && [TOPIC_NODE, ALIAS_NODE].includes(saved.type))
      .map((saved) => {
        const words =
          saved.type === TOPIC_NODE
            ? `Topic ${describe(clusterTopic, saved)}`
            : `Alias ${describe(mqAlias, saved)}`;
        const edit = $('<button type="button" class="red-ui-button red-ui-button-small">')
          .text('Edit…')
          .on('click', () => RED.editor.editConfig('', saved.type, saved.id));
        return $('<li>').append($('<span>').text(words), edit);
      });
    form.part('definitions').empty().append(items);
  };
}
