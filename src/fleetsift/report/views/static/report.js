// The report's navigation. Its pages are <template> elements, and it has no server to sort and filter its lists.
"use strict";

const pages = new Map([...document.querySelectorAll("template[data-page]")].map((each) => [each.dataset.page, each.content]));
const everyRow = [...pages.get("/episodes").querySelector("tbody").children];
pages.get("/episodes").querySelector("tbody").replaceChildren();

function route() {
  const address = location.hash.slice(1);
  const [path, query] = address.split("?");
  showPage(document.importNode(pages.get(address) ?? pages.get(path) ?? pages.get("/"), true));
  if (main.querySelector("#list")) arrangeList(path, new URLSearchParams(query));
  restorePlace();
  charts.draw((link) => (location.hash = link));
}

/** The same filters as listing.py has. A cohort's list has its task and robot model fixed. */
function matching(query, cohort) {
  const wanted = { ...Object.fromEntries(query), ...cohort };
  const tests = Object.keys(FILTERS).filter((name) => wanted[name]?.trim());
  return everyRow.filter((row) => tests.every((name) => FILTERS[name](row, wanted[name].trim())));
}

const cell = (row, column) => row.cells[["source", "task", "operator", "robot_id", "started_at"].indexOf(column)].textContent.trim();
const asShown = (instant) => instant.replace("T", " ").slice(0, 19);
const awaitsReview = (row) => row.querySelector("em") && row.className !== "invalid" && row.dataset.reason !== "override";
const FILTERS = {
  q: isFound,
  task: (row, task) => cell(row, "task") === task,
  robot: (row, robot) => row.dataset.robot === robot,
  robot_id: (row, robot) => cell(row, "robot_id") === robot,
  operator: (row, operator) => cell(row, "operator") === operator,
  since: (row, since) => cell(row, "started_at") >= asShown(since),
  until: (row, until) => cell(row, "started_at") && cell(row, "started_at").slice(0, asShown(until).length) <= asShown(until),
  verdict: (row, verdict) => (verdict === "flagged" ? awaitsReview(row) : row.className === verdict),
  reason: (row, reason) => row.dataset.reason === reason,
  tag: hasTag,
};

function isFound(row, text) {
  const [, field, name] = text.match(/^(operator|robot|unnamed):\s*(.*)/s) ?? [];
  const [source, operator, robot] = ["source", "operator", "robot_id"].map((column) => cell(row, column));
  if (field) return name === { operator, robot, unnamed: operator ? null : robot }[field];
  return [row.dataset.also, source, operator, robot].join("\n").toLowerCase().includes(text.toLowerCase());
}

function hasTag(row, text) {
  const [, key, value] = text.match(/^([^=]*?)\s*(?:=\s*(.*))?$/s);
  return row.dataset.tags.split("\t").some((tag) => (value ? tag === `${key}=${value}` : tag.startsWith(`${key}=`)));
}

/** The rows come in natural order, which breaks ties. Those without a value come last. */
function sorted(rows, heading, descending) {
  const isNumber = ["standing", "duration_s"].includes(heading.dataset.sort);
  const keyed = rows.map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    return { row, empty: !text, key: isNumber ? parseFloat(text) : text.replace(/\d+/g, (digits) => digits.padStart(40, "0")) };
  });
  keyed.sort((a, b) => a.empty - b.empty || ((a.key > b.key) - (a.key < b.key)) * (descending ? -1 : 1));
  return keyed.map(({ row }) => row);
}

/** An address may hold a name that its menu does not offer, or an instant where the field takes a date. */
function setField(field, value) {
  if (!field || field.value === value) return;
  if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option(value));
  if (field.type === "date" && value.length > 10) field.type = "text";
  Object.assign(field, { value, hidden: false });
}

function arrangeList(path, query) {
  const part = (selector) => main.querySelector(`#list ${selector}`);
  const changed = (changes) => `#${path}?${new URLSearchParams({ ...Object.fromEntries(query), page: 1, ...changes })}`;
  for (const [name, value] of query) setField(part("form").elements.namedItem(name), value);

  const sort = part("form").elements.sort.value;
  let rows = matching(query, main.querySelector("#list").dataset);
  for (const heading of main.querySelectorAll("[data-sort]")) {
    const column = heading.dataset.sort;
    heading.ariaSort = { [column]: "ascending", [`-${column}`]: "descending" }[sort] ?? null;
    heading.firstChild.href = changed({ sort: sort === column ? `-${column}` : column });
    if (heading.ariaSort) rows = sorted(rows, heading, sort !== column);
  }

  const size = Number(main.querySelector("#list").dataset.pageRows);
  const last = Math.ceil(rows.length / size);
  const page = Math.max(1, Math.min(parseInt(query.get("page")) || 1, last));
  const [from, to, of] = [(page - 1) * size + 1, Math.min(page * size, rows.length), rows.length];
  part("tbody").replaceChildren(...rows.slice(from - 1, to));
  part("#count").textContent = `${from.toLocaleString("en")} to ${to.toLocaleString("en")} of ${of.toLocaleString("en")}`;
  part("table").hidden = part(".foot").hidden = !rows.length;
  part("#none").hidden = rows.length > 0;
  for (const [link, target] of [[part("#previous"), page - 1], [part("#next"), page + 1]]) {
    if (target >= 1 && target <= last) link.href = changed({ page: target });
    else link.removeAttribute("href");
  }
}

main.addEventListener("input", ({ target }) => {
  if (!target.matches(".filters *")) return;
  const [path, query] = [target.form.getAttribute("action").slice(1), filterQuery(target.form)];
  history.replaceState(null, "", `#${path}?${query}`);
  arrangeList(path, query);
});
main.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", route);
route();
