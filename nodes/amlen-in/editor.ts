import { inNode } from '../editor/ends';

export const amlenIn = inNode('amlen');
