/**
 * The bundle with which other commands fit their output to a terminal.
 *
 * @module
 */

export { fittedTable, foldPage } from "../../lib/screen.ts";
