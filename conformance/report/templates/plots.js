// The two plots of a failure.

const PLOT_SIZE = 220;
const LARGEST_CELL = 36;
const HEAT_LEGEND = [
  ["0", "0"], ["1", "≤0.1"], ["2", "≤1"], ["3", "≤10"], ["4", "≤1000"], ["5", ">1000"], ["u", "unspecified"],
];

function svg(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function swatch(colour, label) {
  return html("span", {}, html("i", { style: `background: var(--${colour})` }), label);
}

function plotFigure(title, picture, legend) {
  picture.setAttribute("role", "img");
  picture.setAttribute("aria-label", title);
  return html("figure", {}, html("figcaption", {}, title), picture, html("div", { class: "legend" }, ...legend));
}

// `heat` is a string for each row, with a character for each cell's level.
function heatMap({ heat, shape }) {
  const [rows, columns] = [heat.length, heat[0].length];
  const cells = heat.flatMap((line, y) =>
    [...line].map((level, x) => svg("rect", { x, y, width: 1, height: 1, fill: `var(--heat-${level})` })));
  const side = Math.min(PLOT_SIZE / Math.max(rows, columns), LARGEST_CELL);
  const picture = svg("svg", {
    class: "heat",
    viewBox: `0 0 ${columns} ${rows}`,
    width: Math.max(side * columns, LARGEST_CELL),
    height: Math.max(side * rows, LARGEST_CELL),
    preserveAspectRatio: "none",
    "shape-rendering": "crispEdges",
  }, ...cells);
  const levels = heat.join("");
  const legend = HEAT_LEGEND.filter(([level]) => levels.includes(level))
    .map(([level, label]) => swatch(`heat-${level}`, label));
  return plotFigure("Error ÷ bound", picture, [...legend, html("span", {}, `shape ${shape}`)]);
}

function framePlot({ wrongPoints, rightPoints, nanPoints }) {
  const farthest = Math.max(0, ...wrongPoints.flat().map(Math.abs));
  const reach = Math.min(Math.max(farthest, 1.4), 4);
  const middle = PLOT_SIZE / 2;
  const place = (coordinate) => middle + (Math.min(Math.max(coordinate, -reach), reach) / reach) * (middle - 8);
  const isInView = (point) => point.every((coordinate) => Math.abs(coordinate) <= reach);
  const dot = ([x, y], kind, radius) => svg("circle", { class: kind, cx: place(x), cy: place(y), r: radius });
  const [start, side] = [place(-1), place(1) - place(-1)];
  const picture = svg("svg", { class: "points", viewBox: `0 0 ${PLOT_SIZE} ${PLOT_SIZE}` },
    svg("rect", { class: "frame", x: start, y: start, width: side, height: side }),
    ...rightPoints.filter(isInView).map((point) => dot(point, "right", 1.8)),
    ...wrongPoints.map((point) => dot(point, "wrong", 2.8)),
    svg("text", { x: start, y: start - 4 }, "−1, −1"),
    svg("text", { x: start + side, y: start + side + 12, "text-anchor": "end" }, "1, 1"));
  return plotFigure("Grid points around the image", picture, [
    swatch("heat-5", "wrong"),
    swatch("heat-2", "right"),
    farthest > reach && html("span", {}, `beyond ±${reach}: on the margin`),
    nanPoints > 0 && html("span", {}, `${nanPoints} at NaN, not drawn`),
  ]);
}
