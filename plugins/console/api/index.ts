/** What the page and the router say to each other. This folder imports nothing, since both are compiled with it. */
export * from './blocks.js';
export * from './conversation.js';
export * from './lists.js';
export * from './messages.js';
export * from './requests.js';
export * from './session.js';
export * from './states.js';
export * from './steps.js';
export * from './task.js';
