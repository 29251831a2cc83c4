import { outNode } from '../editor/ends';

export const mqOut = outNode('mq');
