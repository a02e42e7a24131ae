// The list: finding, filtering, sorting and printing. Only the rows in view exist, so a long list stays quick.
const SCREENFUL = 100;
const MOST_NAMED = 100; // students in the list, for their names to stand under each skill
const MOST_PAGES = 200;
const TITLE = document.title;
const everyone = data.ids.map((_, row) => row);
const listed = columnsOf("class", "group", "skill", "growth", "writing", "copied", "number").filter((column) => !(data.isClass && column.kind === "class"));
const byName = { title: "Student" };
const filters = new Map();
let order = { column: null, sign: 1 };
let sorted = everyone;
let found = everyone;
let withSimilar = false;
let nShown = SCREENFUL;
let searchable;

const addressOf = (row) => `#student=${encodeURIComponent(data.ids[row])}`;
const linkTo = (row) => make("a", { href: addressOf(row) }, nameOf(row));

function addSelect(label, choices, onchange) {
  const select = make("select", { onchange }, choices.map(([value, text]) => make("option", { value }, text)));
  byId("filters").append(make("label", {}, make("span", {}, label), select));
  return select;
}

function addControls() {
  for (const column of [...listed.filter((column) => !["copied", "number"].includes(column.kind)), ...columnsOf("evidence", "review")]) {
    const present = new Set(column.codes);
    let choices = column.levels.map((level, at) => [`${at + 1}`, level]);
    if (column.kind === "skill") choices = [choices[0], [`${LEANS_NOT_YET} ${LEANS_MASTERED}`, "Unsure"], ...choices.slice(3)];
    choices = choices.filter(([codes]) => codes.split(" ").some((code) => present.has(+code)));
    if (choices.length > (column.kind === "review" ? 0 : 1)) filters.set(column, addSelect(column.title, [["", "All"], ...choices], update));
  }
  const sortable = [byName, ...listed];
  const choices = [["", "As in the file"], ...sortable.map((column, at) => [at, column.title])];
  addSelect("Sort by", choices, (event) => sortBy(sortable[event.target.value] ?? null, 1)).id = "sort";
  for (const [at, column] of sortable.entries()) {
    const onclick = () => {
      byId("sort").value = at;
      sortBy(column, order.column === column ? -order.sign : 1);
    };
    column.heading = make("th", { scope: "col" }, make("button", { type: "button", onclick }, column.title));
    column.heading.dataset.title = column.title; // for print, where a button would stop headings being repeated
    byId("headings").append(column.heading);
  }
}

function sortBy(column, sign) {
  order.column?.heading.removeAttribute("aria-sort");
  column?.heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  order = { column, sign };
  sorted = [...everyone];
  if (column === byName) {
    const { compare } = new Intl.Collator(undefined, { numeric: true });
    sorted.sort((a, b) => sign * compare(nameOf(a), nameOf(b)));
  } else if (column) {
    const isBlank = (row) => !column.codes[row] || (column.kind === "skill" && !isVerdict(column.codes[row]));
    const rank = (row) => 101 * column.codes[row] + (column.percents?.[row] ?? 0);
    sorted.sort((a, b) => isBlank(a) - isBlank(b) || sign * (rank(a) - rank(b)));
  }
  update();
}

// An id or name that is typed whole finds that student alone, and not everyone whose id contains it.
function searched(rows, wanted) {
  searchable ??= everyone.map((row) => [data.ids[row].toLowerCase(), data.names?.[row].toLowerCase() ?? ""]);
  const similar = rows.filter((row) => searchable[row].some((text) => text.includes(wanted.toLowerCase())));
  const asTyped = similar.filter((row) => data.ids[row] === wanted);
  const exact = asTyped.length ? asTyped : similar.filter((row) => searchable[row].includes(wanted.toLowerCase()));
  const nHidden = withSimilar || !exact.length ? 0 : similar.length - exact.length;
  byId("similar").hidden = !nHidden;
  byId("similar").textContent = `Show ${nHidden.toLocaleString("en")} more that contain “${wanted}”`;
  return nHidden ? exact : similar;
}

function update() {
  const wanted = byId("search").value.trim();
  const chosen = [...filters].filter(([, select]) => select.value);
  found = sorted;
  for (const [column, select] of chosen) {
    const codes = select.value.split(" ").map(Number);
    found = found.filter((row) => codes.includes(column.codes[row]));
  }
  byId("similar").hidden = true;
  if (wanted) found = searched(found, wanted);

  const isAll = !wanted && !chosen.length;
  const all = counted(everyone.length, "student");
  byId("position").textContent = isAll ? all : found.length ? `${found.length.toLocaleString("en")} of ${all}` : "Nobody matches.";
  byId("selection").textContent = [data.title, counted(found.length, "student"), ...chosen.map(([column, select]) => `${column.title}: ${select.selectedOptions[0].text}`)].join(" · ");
  byId("clear").hidden = isAll;
  byId("each").disabled = !found.length || found.length > MOST_PAGES;
  byId("each").title = found.length > MOST_PAGES ? `Choose at most ${MOST_PAGES} students first.` : "";
  const file = data.files[filters.get(columnsOf("class")[0])?.value - 1];
  byId("file").hidden = !file;
  if (file) byId("file").href = file;
  byId("overview").hidden = Boolean(wanted) || !columnsOf("skill").some((column) => found.some((row) => isVerdict(column.codes[row])));
  if (!byId("overview").hidden) byId("skills").replaceChildren(...columnsOf("skill").map((column, at) => overviewOf(column, data.whole[at], isAll)));
  nShown = SCREENFUL;
  showRows(nShown);
}

// A bar of those not yet there, unsure and mastered. `counts` has one for each state that is a verdict.
function barOf(label, counts) {
  const parts = [[NOT_YET, counts[0], "not yet"], [LEANS_NOT_YET, counts[1] + counts[2], "unsure"], [MASTERED, counts[3], "mastered"]];
  const total = counts.reduce((sum, count) => sum + count);
  const share = (count) => `${Math.round((100 * count) / total)}%`;
  const pieces = parts.filter(([, count]) => count).map(([state, count]) => {
    const piece = make("span", { className: `s${state}` }, count / total >= 0.1 && share(count));
    piece.style.flexGrow = count;
    return piece;
  });
  const bar = make("span", { className: "stack" }, pieces);
  bar.setAttribute("role", "img");
  bar.setAttribute("aria-label", parts.map(([, count, name]) => `${share(count)} ${name}`).join(", "));
  return make("p", { className: "compared" }, make("span", {}, `${label} (${total.toLocaleString("en")})`), bar);
}

function overviewOf(column, whole, isAll) {
  const inState = [NOT_YET, LEANS_NOT_YET, LEANS_MASTERED, MASTERED].map((state) => found.filter((row) => column.codes[row] === state));
  const counts = inState.map((rows) => rows.length);
  const nJudged = counts.reduce((sum, count) => sum + count);
  const named = (label, rows) => {
    const choose = () => {
      const select = filters.get(column);
      select.value = [...select.options].find((option) => option.text === label).value;
      update();
      select.focus();
    };
    const canChoose = filters.has(column) && !filters.get(column).value;
    const links = found.length <= MOST_NAMED
      ? rows.flatMap((row, at) => [at ? ", " : ": ", linkTo(row)])
      : canChoose && [" ", make("button", { type: "button", onclick: choose }, "List them")];
    return rows.length > 0 && make("p", { className: "named" }, make("strong", {}, `${label} (${rows.length.toLocaleString("en")})`), links);
  };
  return make(
    "div",
    { className: "need" },
    make("h3", {}, column.title),
    nJudged > 0 && barOf(!isAll ? "These" : data.isClass ? "This class" : "Everyone", counts),
    whole?.some(Boolean) && (data.isClass || !isAll) && barOf("Everyone", whole),
    named("Not yet", inState[0]),
    named("Unsure", [...inState[1], ...inState[2]]),
    nJudged < found.length && make("p", { className: "soft" }, `No verdict for ${counted(found.length - nJudged, "student")}.`),
  );
}

function lineOf(row) {
  const line = make("tr", {}, make("th", { scope: "row" }, linkTo(row), data.names?.[row] && make("small", {}, ` ${data.ids[row]}`)));
  for (const review of columnsOf("review").filter((column) => column.codes[row])) {
    line.firstChild.append(make("small", { className: "review" }, `Read the writing: ${levelOf(review, row)}`));
  }
  const isExplained = new Set();
  for (const column of listed) {
    const cell = line.appendChild(make("td", { className: column.kind }));
    cell.dataset.label = column.title;
    if (column.codes[row]) {
      cell.append(column.kind === "skill" ? stateOf(column, row) : levelOf(column, row));
      if (column.kind === "writing") cell.append(" ", make("small", {}, chance(column.percents[row])));
    } else if (!isExplained.has(column.kind)) {
      const note = columnsOf("note").find((note) => note.about === column.kind && note.codes[row]);
      if (note || column.kind === "skill") cell.append(make("small", {}, note ? `left out: ${levelOf(note, row)}` : "no answers"));
      isExplained.add(column.kind);
    }
  }
  return line;
}

function showRows(count) {
  const lines = document.createDocumentFragment();
  for (const row of found.slice(0, count)) lines.append(lineOf(row));
  byId("rows").replaceChildren(lines);
  byId("more").hidden = count >= found.length;
  byId("more").textContent = `Show more (${count.toLocaleString("en")} of ${found.length.toLocaleString("en")} are in view)`;
}

// The address says what is in view: the list, one student, or a page for each student of the list.
function route() {
  const row = data.ids.indexOf(new URLSearchParams(location.hash.slice(1)).get("student"));
  const rows = row >= 0 ? [row] : location.hash === "#each" ? found.slice(0, MOST_PAGES) : null;
  if (location.hash === "#main") return;
  const wasAway = byId("list").hidden;
  byId("list").hidden = Boolean(rows);
  byId("pupil").hidden = !rows;
  document.body.classList.toggle("one", Boolean(rows));
  document.title = row >= 0 ? `Confidential: ${nameOf(row)}` : TITLE;
  showStudents(rows ?? []);
  if (rows) scrollTo(0, 0);
  else if (wasAway) byId("search").focus({ preventScroll: true });
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const neighbour = found.includes(row) ? found[found.indexOf(row) + step] : undefined;
    byId(name).hidden = row < 0;
    byId(name).disabled = neighbour === undefined;
    byId(name).onclick = () => location.replace(addressOf(neighbour));
  }
}

addControls();
byId("search").oninput = () => { withSimilar = false; update(); };
byId("similar").onclick = () => { withSimilar = true; update(); };
byId("clear").onclick = () => {
  for (const control of [byId("search"), ...filters.values()]) control.value = "";
  update();
  byId("search").focus();
};
byId("filters").onsubmit = (event) => {
  event.preventDefault();
  if (found.length === 1) location.hash = addressOf(found[0]);
};
byId("more").onclick = () => {
  showRows((nShown += SCREENFUL));
  byId("rows").rows[nShown - SCREENFUL].querySelector("a").focus();
};
byId("each").onclick = () => { location.hash = "#each"; };
for (const button of document.querySelectorAll("button.print")) button.onclick = () => print();
addEventListener("beforeprint", () => byId("list").hidden || showRows(found.length));
addEventListener("afterprint", () => showRows(nShown));
addEventListener("hashchange", route);
byId("search").value = new URLSearchParams(location.search).get("id") ?? "";
update();
route();
