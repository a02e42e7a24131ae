"use strict";
// The page's data, as roster.py packs it, and the pieces that the list and a student's page share.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [NOT_YET, LEANS_NOT_YET, LEANS_MASTERED, MASTERED] = [1, 2, 3, 4];

function decoded(text, bytes = 1) {
  const binary = atob(text);
  const values = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) values[at] = binary.charCodeAt(at);
  return new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[bytes](values.buffer);
}

for (const column of data.columns) {
  column.codes = decoded(column.codes, column.bytes);
  column.percents &&= decoded(column.percents);
}

const columnsOf = (...kinds) => data.columns.filter((column) => kinds.includes(column.kind));
const levelOf = (column, row) => column.levels[column.codes[row] - 1] ?? "";
const nameOf = (row) => data.names?.[row] || data.ids[row];
const isVerdict = (state) => state >= NOT_YET && state <= MASTERED;
const chance = (percent) => (percent < 1 ? "<1%" : percent > 99 ? ">99%" : `${percent}%`);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const notesOf = (row) => columnsOf("note").filter((note) => note.codes[row]).map((note) => `${note.title}: ${levelOf(note, row)}.`);

// An element. Its children are elements or strings, and a string is always text.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function stateOf(column, row) {
  const state = column.codes[row];
  if (!state) return "";
  const percent = isVerdict(state) && make("small", {}, chance(column.percents[row]));
  const word = state === LEANS_NOT_YET || state === LEANS_MASTERED ? "Unsure" : levelOf(column, row); // the percentage shows its lean
  return make("span", { className: `state s${state}` }, word, percent && " ", percent);
}
