// The list of findings. It draws a few at a time, and a failure's detail when that is opened.

// By section: its badge, title and explanation.
const SECTIONS = {
  fail: ["wrong", "Wrong", ""],
  error: ["error", "Errors", "These gave nothing that could be compared. They count as wrong."],
  disputed: ["disputed", "Wrong only at disputed points",
    "Upstream defines these points, but other runtimes treat them otherwise. They count as wrong."],
  known: ["known wrong", "Known to be wrong", "Each has a recorded reason, and does not fail the run."],
  undecided: ["undecided", "Undecided", "A wrong answer could have passed these too, so they are no evidence."],
  skip: ["skipped", "Skipped", "These were not compared. They fail the run only under --no-skips."],
  precision: ["precision", "Precision warnings", "Those within their bound fail the run only under --strict."],
  partial: ["partly judged", "Partly judged", "Some of their elements show nothing. They are judged on the others."],
  pass: ["right", "Right", ""],
};
const FIRST_FINDINGS = 10;
const FIRST_OCCURRENCES = 3;
const FIRST_OF_ONE_CAUSE = 20;
const MOST_OPS_NAMED = 6;
const MORE_AT_A_TIME = 100;

const { unit, cases, entries } = JSON.parse(document.getElementById("data").textContent);
const items = entries.flatMap((entry) => entry.items.map((item) =>
  Object.assign(item, { entry, op: entry.ops[item.op], case: cases[item.case] })));

function groupedBy(values, keyOf) {
  const groups = new Map();
  for (const value of values) (groups.get(keyOf(value)) ?? groups.set(keyOf(value), []).get(keyOf(value))).push(value);
  return groups;
}

// Counts each case or layer once, however many outputs it has, and each backend's apart.
function extent(some) {
  const counted = (own, key, noun) => {
    const count = new Set(own.filter((item) => key in item).map((item) => item[key])).size;
    return count && `${thousands(count)} ${noun}${count === 1 ? "" : "s"}`;
  };
  const groups = [...groupedBy(some, (item) => item.entry.backend)];
  return groups.map(([backend, own]) => {
    const parts = unit === "case" ? [counted(own, "case", unit)] : [counted(own, "node", unit), counted(own, "check", "other check")];
    return parts.filter(Boolean).join(" and ") + (groups[1] ? ` on ${backend}` : "");
  }).join(", ");
}

function worstTable(worst) {
  const hasLocations = worst.some((element) => element[4]);
  const titles = ["Worst at", "Got", "Expected", "Bound", ...(hasLocations ? ["Grid (x, y)"] : [])];
  const tableRow = (tag, cells) => html("tr", {}, ...cells.map((text) => html(tag, {}, text)));
  const box = html("div", { class: "scroll" }, html("table", {},
    html("thead", {}, tableRow("th", titles)),
    html("tbody", {}, ...worst.map((element) => tableRow("td", element.slice(0, titles.length))))));
  const node = html("div", {}, box);
  hintAtHiddenColumns(box);
  return node;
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
    item.excused && html("p", {}, item.excused),
    item.worst && html("div", { class: "evidence" },
      item.worst.length > 0 && worstTable(item.worst),
      item.heat?.[0] && heatMap(item),
      item.wrongPoints && framePlot(item)),
    item.worst && !item.heat && remark("The plots were left out to keep this page small. Rerun the case for them."),
    item.also && remark(`It also shows against ${item.also}.`),
    item.rerun && command(item.rerun));
}

function occurrence(item, startsOpen) {
  // A model's name says nothing new, unless it tells one input from another.
  const [name, rest] = unit === "case" || !item.output ? [item.case, item.output] : [item.output, cases[1] && item.case];
  const parts = [
    html("code", {}, name),
    html("span", { class: "muted" }, rest),
    html("span", { class: "measure" }, item.measure),
    html("a", { href: `#${item.id}`, title: "Link to this", "aria-label": "Link to this" }, "#"),
  ];
  const attributes = { class: "occurrence", "data-id": item.id };
  if (!item.worst && !item.rerun) return html("div", attributes, html("div", { class: "line", tabindex: -1 }, ...parts));
  const node = html("details", attributes, html("summary", { class: "line" }, ...parts));
  node.addEventListener("toggle", () => node.append(detail(item)), { once: true });
  node.open = startsOpen;
  return node;
}

// Appends the first few of `values`, and a button that brings more and hands them the keyboard.
function appendPaged(parent, values, first, draw) {
  const button = html("button", { class: "more" });
  parent.append(button);
  let shown = 0;
  const show = (count) => {
    const nodes = values.slice(shown, shown + count).map((value, offset) => draw(value, shown + offset));
    button.before(...nodes);
    shown += count;
    button.hidden = shown >= values.length;
    button.textContent = `Show more (${thousands(values.length - shown)} left)`;
    return nodes;
  };
  button.onclick = () => show(MORE_AT_A_TIME)[0].querySelector(".line").focus();
  show(first);
  return parent;
}

function card([entry, members], showsExample, first) {
  const ops = [...new Set(members.map((item) => item.op))];
  const node = html("article", { class: `card finding ${entry.section}` }, html("header", {},
    html("span", { class: "badge" }, SECTIONS[entry.section][0]),
    html("b", {}, ops.length > MOST_OPS_NAMED ? `${ops.length} ops` : ops.join(", ")), " on ", html("b", {}, entry.backend),
    html("span", { class: "muted extent" }, ` · ${extent(members)}`),
    entry.reason && html("h3", {}, entry.reason)));
  return appendPaged(node, members, first, (item, index) => occurrence(item, showsExample && index === 0));
}

function draw(chosen) {
  const isOneCause = chosen.every((item) => item.entry === chosen[0].entry);
  const first = isOneCause ? FIRST_OF_ONE_CAUSE : FIRST_OCCURRENCES;
  const bySection = groupedBy(chosen, (item) => item.entry.section);
  const sections = Object.entries(SECTIONS).filter(([name]) => bySection.has(name)).map(([name, [, title, explanation]]) => {
    const node = html("section", { id: name },
      html("h2", {}, title, html("small", {}, extent(bySection.get(name)))),
      explanation && html("p", { class: "muted" }, explanation));
    return appendPaged(node, [...groupedBy(bySection.get(name), (item) => item.entry)], FIRST_FINDINGS,
      (group, position) => card(group, isOneCause || (name !== "known" && position < FIRST_FINDINGS), first));
  });
  document.getElementById("findings").replaceChildren(...sections);
}
