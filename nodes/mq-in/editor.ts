import { inNode } from '../editor/ends';

export const mqIn = inNode('mq');
