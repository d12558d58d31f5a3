// The list of findings. It draws a few at a time, and a failure's detail when that is opened.

const SECTIONS = {
  fail: ["Failures", ""],
  error: ["Errors", "These could not be compared. They fail the run."],
  disputed: ["Failures only at disputed points",
    "Upstream defines these points, but other runtimes treat them otherwise. They count as failures."],
  known: ["Known discrepancies", "Each has a recorded reason, and does not fail the run."],
  precision: ["Precision warnings", "Those within their bound fail the run only under --strict."],
  vacuous: ["Vacuous bounds",
    "Zero would pass for most of these elements. Where it would for all, the result counts as unspecified."],
  unspecified: ["Unspecified elements", "No value is defined for these elements, so they neither pass nor fail."],
  skip: ["Skipped", "These were not compared. They fail the run only under --no-skips."],
};
const FIRST_FINDINGS = 10;
const FIRST_OCCURRENCES = 3;
const MORE_AT_A_TIME = 100;

const { findings } = JSON.parse(document.getElementById("data").textContent);
const filters = document.getElementById("filters");

function worstTable(worst) {
  const hasLocations = worst.some((element) => element[4]);
  const titles = ["Worst at", "Got", "Expected", "Bound", ...(hasLocations ? ["Grid (x, y)"] : [])];
  const tableRow = (tag, cells) => html("tr", {}, ...cells.map((text) => html(tag, {}, text)));
  return html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, tableRow("th", titles)),
    html("tbody", {}, ...worst.map((element) => tableRow("td", element.slice(0, titles.length))))));
}

function command(text) {
  const code = html("code", {}, text);
  const button = html("button", {}, "Copy");
  button.onclick = async () => {
    getSelection().selectAllChildren(code); // for pages that are not allowed the clipboard
    await navigator.clipboard?.writeText(text).then(() => (button.textContent = "Copied"), () => {});
  };
  return html("div", { class: "command" }, code, button);
}

function detail(item) {
  const remark = (text) => html("p", { class: "muted" }, text);
  return html("div", { class: "detail" },
    item.worst && html("div", { class: "evidence" },
      item.worst.length > 0 && worstTable(item.worst),
      item.heat?.[0] && heatMap(item),
      item.wrongPoints && framePlot(item)),
    item.worst && !item.heat && remark("The plots were left out to keep this page small. Rerun the case for them."),
    item.also && remark(`It also shows against ${item.also}.`),
    item.rerun && command(item.rerun));
}

function occurrence(item, startsOpen) {
  const parts = [
    html("code", {}, item.case),
    html("span", { class: "muted" }, item.output),
    html("span", { class: "measure" }, item.measure),
    html("a", { href: `#${item.id}`, title: "Link to this", "aria-label": "Link to this" }, "#"),
  ];
  const attributes = { class: "occurrence", id: item.id };
  if (!item.worst && !item.rerun) return html("div", attributes, html("div", { class: "line" }, ...parts));
  const node = html("details", attributes, html("summary", { class: "line" }, ...parts));
  node.addEventListener("toggle", () => node.append(detail(item)), { once: true });
  node.open = startsOpen;
  return node;
}

// Appends the first few of `values`, and a button that brings more.
function appendPaged(parent, values, first, draw) {
  const button = html("button", { class: "more" });
  parent.append(button);
  let shown = 0;
  const show = (count) => {
    button.before(...values.slice(shown, shown + count).map((value, offset) => draw(value, shown + offset)));
    shown += count;
    button.hidden = shown >= values.length;
    button.textContent = `Show more (${(values.length - shown).toLocaleString("en")} left)`;
  };
  button.onclick = () => show(MORE_AT_A_TIME);
  show(first);
  return parent;
}

function entry(finding, position) {
  const node = html("article", { class: `card finding ${finding.kind}` }, html("header", {},
    html("span", { class: "badge" }, finding.kind),
    html("b", {}, finding.op.join(", ")), " on ", html("b", {}, finding.backend),
    html("span", { class: "muted" }, ` · ${finding.extent}`),
    finding.reason && html("h3", {}, finding.reason)));
  const showsExample = finding.kind !== "known" && position < FIRST_FINDINGS;
  return appendPaged(node, finding.items, FIRST_OCCURRENCES,
    (item, index) => occurrence(item, showsExample && index === 0));
}

function section(kind, members) {
  const [title, explanation] = SECTIONS[kind];
  const entries = `${members.length.toLocaleString("en")} ${members.length === 1 ? "entry" : "entries"}`;
  const node = html("section", { id: kind },
    html("h2", {}, title, html("small", {}, entries)),
    explanation && html("p", { class: "muted" }, explanation));
  return appendPaged(node, members, FIRST_FINDINGS, entry);
}

function draw(chosen) {
  const sections = Object.keys(SECTIONS).flatMap((kind) => {
    const members = chosen.filter((finding) => finding.kind === kind);
    return members.length ? [section(kind, members)] : [];
  });
  const nothing = html("p", { class: "muted" }, "Nothing matches these filters.");
  document.getElementById("findings").replaceChildren(...(sections.length ? sections : [nothing]));
}

function applyFilters() {
  const { text, ...wanted } = Object.fromEntries(new FormData(filters));
  const mentions = (value) => value.toLowerCase().includes(text.trim().toLowerCase());
  draw(findings
    .filter((finding) => Object.entries(wanted).every(([name, value]) => !value || [finding[name]].flat().includes(value)))
    .map((finding) => mentions(finding.reason)
      ? finding
      : { ...finding, items: finding.items.filter((item) => mentions(item.case)) })
    .filter((finding) => finding.items.length));
}

function followLink() {
  const id = location.hash.slice(1);
  const isLinked = (item) => item.id === id;
  const finding = findings.find(({ items }) => items.some(isLinked));
  if (!finding) return;
  if (!document.getElementById(id)) {
    // Moving it to the front saves drawing the thousands that may come before it.
    const items = [finding.items.find(isLinked), ...finding.items.filter((item) => !isLinked(item))];
    filters.reset();
    draw([{ ...finding, items }, ...findings.filter((other) => other !== finding)]);
  }
  document.querySelector(".linked")?.classList.remove("linked");
  const node = document.getElementById(id);
  node.classList.add("linked");
  node.open = true;
  // Open details are filled in just after this, and would push the link out of view.
  setTimeout(() => node.scrollIntoView());
}

for (const select of filters.querySelectorAll("select")) {
  const values = [...new Set(findings.map((finding) => finding[select.name]))];
  select.append(...(select.name === "kind" ? values : values.sort()).map((value) => new Option(value, value)));
}
for (const button of document.querySelectorAll("#matrix button")) {
  button.onclick = () => {
    filters.reset();
    for (const [name, value] of Object.entries(button.dataset)) filters.elements[name].value = value;
    applyFilters();
    document.getElementById("findings").scrollIntoView();
  };
}
filters.oninput = applyFilters;
filters.onsubmit = (event) => event.preventDefault();
addEventListener("hashchange", followLink);
applyFilters();
followLink();
