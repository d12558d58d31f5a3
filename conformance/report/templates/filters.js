// The address holds the filters, or the id of one case. The list and its controls are drawn from it, so Back works.

const filters = document.getElementById("filters");
const showing = document.getElementById("showing");
const STATUSES = {
  wrong: "wrong", known: "known wrong", undecided: "undecided", skipped: "skipped", right: "right",
  precision: "precision warning", partial: "partly judged",
};
const TESTS = {
  status: (item, status) => item.entry.status === status && !item.outranked,
  op: (item, op) => item.op === op,
  backend: (item, backend) => item.entry.backend === backend,
  cause: (item, id) => item.entry.id === id,
};

function searchedText({ entry, ...item }) {
  const parts = [SECTIONS[entry.section][0], item.op, entry.backend, entry.reason];
  return [...parts, item.case, item.output, item.measure, item.excused].join(" ");
}

function say(text, isWarning = false) {
  showing.textContent = text;
  showing.classList.toggle("warn", isWarning);
}

function showFiltered(wanted) {
  const given = Object.entries(TESTS).filter(([name]) => wanted.get(name));
  const kept = items.filter((item) => given.every(([name, test]) => test(item, wanted.get(name))));
  const chosen = search(wanted.get("text") ?? "", kept, searchedText);
  draw(chosen);
  if (!chosen.length) say("Nothing matches these filters.");
  else say(`Showing ${chosen.length === items.length ? "all: " : ""}${extent(chosen)}${wanted.get("cause") ? " with this cause" : ""}.`);
}

function showLinked(id) {
  const linked = items.filter((item) => item.id === id);
  const item = linked.find(({ entry }) => !["precision", "partial"].includes(entry.section)) ?? linked[0];
  if (!item) {
    draw(items);
    say(`The ${unit} that this link names is not in this report. It may be from a run of other ${unit}s or backends.`, true);
    return;
  }
  // Moving it to the front saves drawing the thousands that may come before it.
  draw([item, ...items.filter((other) => other !== item && other.entry === item.entry)]);
  say(`The linked ${unit} is ${STATUSES[item.entry.status]} in this run. Clear shows every ${unit}.`);
  const node = document.querySelector(".occurrence");
  node.classList.add("linked");
  return node.firstChild;
}

// Returns the element that should have the keyboard, if the address asks for anything.
function followAddress() {
  const address = location.hash.slice(1);
  const isLink = /^[0-9a-f]{12}$/.test(address);
  const wanted = new URLSearchParams(isLink ? "" : address);
  for (const control of filters.querySelectorAll("[name]")) {
    const value = wanted.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
  }
  const linked = isLink ? showLinked(address) : showFiltered(wanted);
  return address && (linked ?? showing);
}

function reveal(target) {
  if (!target) return;
  target.focus({ preventScroll: true });
  document.getElementById("list").scrollIntoView();
}

function go(address, { replaces = false, state = {} } = {}) {
  const url = new URL(address || "#", location.href).href;
  history[replaces || url === location.href ? "replaceState" : "pushState"](state, "", url);
  return followAddress();
}

const namesOf = (values) => [...new Set(values)].sort();
const statuses = Object.keys(STATUSES).filter((status) => entries.some((entry) => entry.status === status));
filters.elements.status.append(...statuses.map((status) => new Option(STATUSES[status], status)));
filters.elements.op.append(...namesOf(entries.flatMap((entry) => entry.ops)).map((op) => new Option(op, op)));
filters.elements.backend.append(...namesOf(entries.map((entry) => entry.backend)).map((name) => new Option(name, name)));

filters.oninput = ({ target }) => {
  const typing = target.name === "text";
  if (target.name === "status") filters.elements.cause.value = ""; // a cause has only one status
  const wanted = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
  // A search is one step for Back, not one for each letter.
  go(`#${wanted}`, { replaces: typing && history.state?.typing, state: { typing } });
  const list = document.getElementById("list");
  if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
};
filters.onsubmit = (event) => event.preventDefault();
document.getElementById("clear").onclick = () => go("");

addEventListener("click", (event) => {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState({ left: link.hash }, "");
  reveal(go(link.hash));
});
addEventListener("popstate", ({ state }) => {
  const target = followAddress();
  if (!state) return reveal(target); // the address was typed, or came from another page
  [...document.links].find((link) => link.hash === state.left)?.focus({ preventScroll: true });
});
// A browser may put old values back into the controls after this script has run.
addEventListener("pageshow", ({ persisted }) => persisted && followAddress());
reveal(followAddress());
