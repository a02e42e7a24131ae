// One student's page. It is built from that student's row alone.
const PAGE_HEIGHT = (243 * 96) / 25.4; // pixels between the margins of a Letter page, which is shorter than A4
const WAYS = { c: ["copied", "copied without quotation marks"], q: ["quoted", "quoted"], r: ["restated", "repeats the question"] };
const VERY_SURE = 95;
let answers, texts; // decoded when first needed

function certainty(column, row) {
  const state = column.codes[row];
  const percent = column.percents[row];
  if (!isVerdict(state)) return levelOf(column, row) === "Not tested" ? "No item of this skill was answered." : "The answers cannot tell.";
  const degree = Math.max(percent, 100 - percent) >= VERY_SURE ? "Very sure" : "Fairly sure";
  const isUnsure = state === LEANS_NOT_YET || state === LEANS_MASTERED;
  return `${isUnsure ? "The test has not settled it" : degree}: the chance that it is mastered is ${chance(percent)}.`;
}

function itemsOf(skill, row) {
  answers ??= decoded(data.answers);
  const given = data.items
    .map(([name, best, skills, hasPoints], at) => ({ name, best, skills, isGraded: hasPoints && best > 1, score: answers[row * data.items.length + at] - 1 }))
    .filter((item) => item.skills.includes(skill) && item.score >= 0);
  if (!given.length) return "";
  const missed = given.filter((item) => item.score < item.best);
  const named = missed.map((item) => (item.isGraded ? `${item.name} (${item.score} of ${item.best})` : item.name));
  const right = `${given.length - missed.length} of ${counted(given.length, "item")} ${given.some((item) => item.isGraded) ? "fully " : ""}right.`;
  return make("p", {}, right, named.length > 0 && make("span", { className: "missed" }, ` Missed: ${named.join(", ")}.`));
}

function pathOf(skill, row) {
  const occasions = columnsOf("occasion").filter((column) => column.title === skill && isVerdict(column.codes[row]));
  const steps = occasions.map((column) => make("li", {}, make("span", { className: "time" }, column.about), stateOf(column, row)));
  return steps.length > 0 && make("ol", { className: "path" }, steps);
}

function skillOf(column, row) {
  const verdict = make("span", { className: `state s${column.codes[row]}` }, levelOf(column, row));
  return make(
    "div",
    { className: "skill" },
    make("div", {}, make("h4", {}, column.title), verdict),
    make("div", {}, make("p", {}, certainty(column, row)), itemsOf(column.title, row), pathOf(column.title, row)),
  );
}

// The first `most` characters, with the pattern's words in bold and the borrowed runs underlined.
function markedUp(text, wordSpans, borrowedSpans, most, used) {
  const letters = Array.from(text); // the spans count characters, not UTF-16 units
  const classes = letters.map(() => "");
  const mark = (span, name) => {
    const [start, end, way] = span.split(":");
    for (let at = +start; at < Math.min(+end, letters.length); at++) classes[at] += ` ${name ?? WAYS[way][0]}`;
    used.add(way ?? "word");
  };
  for (const span of borrowedSpans.split(" ").filter(Boolean)) mark(span);
  for (const span of wordSpans.split(" ").filter(Boolean)) mark(span, "word");
  const quote = make("blockquote", { dir: "auto" });
  const end = Math.min(most, letters.length);
  for (let start = 0, at = 1; at <= end; at++) {
    if (at < end && classes[at] === classes[start]) continue;
    const piece = letters.slice(start, at).join("");
    quote.append(classes[start] ? make("span", { className: classes[start].trim() }, piece) : piece);
    start = at;
  }
  if (end < letters.length) quote.append(make("span", { className: "soft" }, " … (continues on screen)"));
  return quote;
}

function writingOf(row, most) {
  texts ??= JSON.parse(byId("texts").textContent);
  const [pattern] = columnsOf("writing").filter((column) => column.codes[row]);
  const own = texts[row] ?? [];
  const used = new Set();
  const shown = [];
  for (const [heading, label, text, wordSpans, borrowedSpans] of own) {
    if (most <= 0) break;
    if (heading || own.length > 1) shown.push(make("h4", {}, heading || "Text", label && make("small", {}, ` pattern: ${label}`)));
    shown.push(markedUp(text, wordSpans, borrowedSpans, most, used));
    most -= text.length + 200; // a further text also takes room for its heading
  }
  const left = own.length - shown.filter((part) => part.tagName === "BLOCKQUOTE").length;
  const key = [used.has("word") && ["word", "words of the pattern"], ...Object.keys(WAYS).map((way) => used.has(way) && WAYS[way])];
  if (!pattern && !own.length) return [];
  return [
    make("h3", {}, "Writing"),
    pattern && make("p", {}, `The pattern used most is “${levelOf(pattern, row).replace(/^\d+\. /, "")}”, in ${chance(pattern.percents[row])} of the text.`),
    used.size > 0 && make("p", { className: "key" }, key.filter(Boolean).map(([name, text]) => make("span", { className: name }, text))),
    ...shown,
    left > 0 && make("p", { className: "soft" }, `${counted(left, "more text")} on screen.`),
  ];
}

function sheetOf(row, most = Infinity) {
  const known = [data.names?.[row] && data.ids[row], ...columnsOf("class").map((column) => column.codes[row] && `${column.title}: ${levelOf(column, row)}`)];
  const skills = columnsOf("skill").filter((column) => column.codes[row]);
  const [ability] = columnsOf("number").filter((column) => column.codes[row]);
  return make(
    "article",
    { className: "sheet" },
    make("h2", { tabIndex: -1 }, nameOf(row)),
    make("p", { className: "soft" }, [...known, data.title].filter(Boolean).join(" · ")),
    notesOf(row).map((note) => make("p", {}, note)),
    skills.length > 0 && make("h3", {}, "Skills"),
    skills.map((column) => skillOf(column, row)),
    columnsOf("evidence").map((column) => column.codes[row] > 0 && make("p", { className: "soft" }, `These verdicts rest on this student’s ${levelOf(column, row)}.`)),
    ability && make("p", {}, `Ability: ${levelOf(ability, row)}, on a scale where 0 is about average.`),
    writingOf(row, most),
    make("p", { className: "soft foot" }, `Confidential. ${byId("source").textContent}`),
  );
}

// The same for paper: in smaller type, then with less of the writing, until it fits one page.
function addFitted(row) {
  const tries = [[10.5, Infinity], [9.5, Infinity], [8.5, Infinity]];
  for (let most = 8000; most > 200; most *= 0.8) tries.push([8.5, Math.round(most)]);
  for (let points = 8; points >= 4; points -= 0.5) tries.push([points, 200]);
  for (const [attempt, [points, most]] of tries.entries()) {
    const sheet = byId("paper").appendChild(sheetOf(row, most));
    sheet.style.fontSize = `${points}pt`;
    if (sheet.offsetHeight <= PAGE_HEIGHT || attempt === tries.length - 1) return;
    sheet.remove();
  }
}

function showStudents(rows) {
  byId("screen").replaceChildren(...rows.map((row) => sheetOf(row)));
  byId("paper").replaceChildren();
  rows.forEach(addFitted);
  byId("screen").querySelector("h2")?.focus({ preventScroll: true });
}
