// What every page's tables do. One of the class "long", inside a ".scroll", sorts, filters and keeps its header.
// A cell sorts by its `data-value`, or else its text; under a heading of the class "number", as a number.
// `data-first` on the table shows only so many rows at first. A link with `data-filter` fills its target's filter.

const ROWS_WORTH_A_FILTER = 10;

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

// Text only ever enters the page as text nodes, never as markup.
function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function thousands(count) {
  return count.toLocaleString("en");
}

// The texts that hold the query as a phrase; if none does, those that hold each of its words.
function search(query, values, textOf) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (!words.length) return values;
  const texts = values.map((value) => textOf(value).toLowerCase().replace(/\s+/g, " "));
  const holding = (parts) => values.filter((_, index) => parts.every((part) => texts[index].includes(part)));
  const found = holding([words.join(" ")]);
  return found.length ? found : holding(words);
}

function hintAtHiddenColumns(box) {
  const hint = html("p", { class: "hint", hidden: "" }, "Scroll sideways for more columns →");
  box.before(hint);
  const observer = new ResizeObserver(() => (hint.hidden = box.scrollWidth <= box.clientWidth + 1));
  [box, ...box.children].forEach((node) => observer.observe(node));
}

function sortedRows(rows, heading, sign) {
  const textOf = ({ cells }) => cells[heading.cellIndex].dataset.value ?? cells[heading.cellIndex].textContent.trim();
  const isNumber = heading.classList.contains("number");
  const { compare } = new Intl.Collator("en", { numeric: true });
  const keyed = rows.map((row) =>
    [row, isNumber ? parseFloat(textOf(row).replaceAll(",", "").replace("inf", "Infinity")) : textOf(row)]);
  // What was not measured comes last either way.
  keyed.sort(([, a], [, b]) => (isNumber ? isNaN(a) - isNaN(b) || sign * ((a > b) - (a < b)) : sign * compare(a, b)));
  return keyed.map(([row]) => row);
}

function makeLong(table) {
  const box = table.closest(".scroll");
  const body = table.tBodies[0];
  const written = [...body.rows];
  const input = html("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows" });
  const tally = html("span", { class: "muted", role: "status" });
  const tools = html("div", { class: "tools" }, input, tally);
  const more = html("button", { class: "more" });
  let rows = written;
  let limit = Number(table.dataset.first ?? Infinity);

  function draw() {
    const found = search(input.value, rows, (row) => [...row.cells].map((cell) => cell.textContent).join(" "));
    body.replaceChildren();
    found.slice(0, limit).forEach((row) => body.append(row));
    tally.textContent = `${found.length < rows.length ? `${thousands(found.length)} of ` : ""}${thousands(rows.length)} rows`;
    more.textContent = `Show all ${thousands(found.length)}`;
    more.hidden = found.length <= limit;
    tools.hidden = !input.value && Math.min(rows.length, limit) <= ROWS_WORTH_A_FILTER;
  }

  for (const heading of table.querySelectorAll("thead th:not(.unsorted)")) {
    heading.append(html("button", {}, ...heading.childNodes));
    heading.onclick = () => {
      const first = heading.classList.contains("number") ? "descending" : "ascending";
      const now = heading.ariaSort;
      const order = !now ? first : now !== first ? null : first === "ascending" ? "descending" : "ascending";
      for (const other of heading.parentNode.cells) other.ariaSort = other === heading ? order : null;
      rows = order ? sortedRows(written, heading, order === "ascending" ? 1 : -1) : written;
      draw();
      box.scrollTop = 0;
    };
  }
  more.onclick = () => {
    const next = body.rows.length;
    limit = Infinity;
    draw();
    const target = body.rows[next].querySelector("a") ?? Object.assign(body.rows[next], { tabIndex: -1 });
    target.focus();
  };
  for (const link of document.querySelectorAll(`a[data-filter][href="#${table.id}"]`)) {
    link.onclick = (event) => {
      event.preventDefault();
      input.value = link.dataset.filter;
      draw();
      (tools.hidden ? box : tools).scrollIntoView();
      input.focus();
    };
  }
  input.oninput = draw;
  box.before(tools);
  box.after(more);
  draw();
}

document.querySelectorAll("table.long").forEach(makeLong);
document.querySelectorAll(".scroll").forEach(hintAtHiddenColumns);
