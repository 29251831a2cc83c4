import { outNode } from '../editor/ends';

export const amlenOut = outNode('amlen');
