/** TypeBox is hundreds of small files, which take a third of a router's start to load. The build joins them into this one. */
export { default as Type } from 'typebox';
export { Compile, Errors, Pointer } from 'typebox/schema';
