// Draws DATA. Every name goes into the page as a text node, never as markup.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const MARGIN = { left: 62, right: 14, top: 8, bottom: 22 };

function make(tag, attributes = {}, ...children) {
  const isDrawn = ["svg", "path", "line", "rect", "text", "circle", "title"].includes(tag);
  const element = isDrawn ? document.createElementNS(SVG, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter((child) => child !== null));
  return element;
}

function number(value, digits = 4) {
  if (value === null || value === undefined || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size >= 1e7 || size < 1e-4)) return value.toExponential(digits - 2);
  return String(Number(value.toPrecision(digits)));
}

const whole = (count) => count.toLocaleString("en");

function table(header, rows) {
  const row = (tag, cells) => make("tr", {}, ...cells.map((cell) => make(tag, {}, cell)));
  const body = make("tbody", {}, ...rows.map((cells) => row("td", cells)));
  return make("table", {}, make("thead", {}, row("th", header)), body);
}

// Each bucket's lowest and highest value, or null if it has none.
function decode({ scale: [centre, unit, low, high], levels }) {
  const value = (level) => centre + unit * Math.sinh(low + ((high - low) * level) / DATA.levels);
  return Array.from({ length: levels.length / 2 }, (_, bucket) =>
    levels[2 * bucket] === null ? null : [value(levels[2 * bucket]), value(levels[2 * bucket + 1])],
  );
}

function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((multiple) => multiple * power >= rough) * power;
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * count) || 0;
  return Array.from({ length }, (_, index) => (first + index) * step);
}

// The range of the layers, leaving out the first `skip` buckets.
function range(layers, skip) {
  const values = layers
    .flatMap((layer) => layer.reaches.slice(skip).flat())
    .filter(Number.isFinite);
  if (values.length === 0) return skip > 0 ? range(layers, 0) : [-1, 1];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const room = 0.05 * (high - low) + 1e-9 * Math.abs(high) || 1;
  return [low - room, high + room];
}

// One closed outline for each stretch of buckets without a gap.
function outline(reaches, x, y) {
  const stretches = [[]];
  reaches.forEach((reach, bucket) => (reach ? stretches.at(-1).push(bucket) : stretches.push([])));
  const point = (end) => (bucket) =>
    `${x(bucket).toFixed(1)},${y(reaches[bucket][end]).toFixed(1)}`;
  const points = (buckets) => [...buckets.map(point(1)), ...buckets.map(point(0)).reverse()];
  const drawn = stretches.filter((buckets) => buckets.length > 0);
  return drawn.map((buckets) => `M${points(buckets).join("L")}Z`).join("");
}

function chart(title, axis, layers, { wide = false, skip = 0, shades = [] } = {}) {
  const [width, height] = wide ? [1120, 210] : [548, 170];
  const [inner, floor] = [width - MARGIN.left - MARGIN.right, height - MARGIN.bottom];
  const [low, high] = range(layers, skip);
  const x = (bucket) => MARGIN.left + (inner * (bucket + 0.5)) / axis.buckets;
  const share = (value) => Math.min(1, Math.max(0, (value - low) / (high - low)));
  const y = (value) => floor - (floor - MARGIN.top) * share(value);
  const svg = make("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title });

  for (const { colour, flags, name } of shades) {
    flags.forEach((flag, bucket) => {
      if (!flag || flags[bucket - 1]) return;
      const end = [...flags, false].indexOf(false, bucket);
      const box = { x: x(bucket - 0.5), y: MARGIN.top, height: floor - MARGIN.top };
      const paint = {
        width: Math.max(2, x(end) - x(bucket)),
        fill: `var(--${colour})`,
        opacity: 0.3,
      };
      svg.append(make("rect", { ...box, ...paint, class: colour }, make("title", {}, name)));
    });
  }
  for (const value of ticks(low, high, 4)) {
    const level = { x1: MARGIN.left, x2: width - MARGIN.right, y1: y(value), y2: y(value) };
    const place = { x: MARGIN.left - 6, y: y(value) + 4, "text-anchor": "end" };
    svg.append(
      make("line", { ...level, stroke: "var(--rule)" }),
      make("text", place, number(value, 6)),
    );
  }
  const marks = wide ? 6 : 3;
  for (let mark = 0; mark <= marks; mark++) {
    const anchor = mark === 0 ? "start" : mark === marks ? "end" : "middle";
    const place = { x: MARGIN.left + (inner * mark) / marks, y: height - 6, "text-anchor": anchor };
    svg.append(make("text", place, axis.label(mark / marks)));
  }
  for (const { reaches, colour, isBand } of layers) {
    const paint = { fill: `var(--${colour})`, stroke: isBand ? "none" : `var(--${colour})` };
    const shape = {
      d: outline(reaches, x, y),
      "stroke-linejoin": "round",
      "stroke-linecap": "round",
    };
    svg.append(make("path", { ...paint, ...shape, opacity: isBand ? 0.2 : 0.85 }));
  }
  const shown = [...layers, ...shades.filter((shade) => shade.flags.includes(true))];
  const key = shown
    .filter((layer) => layer.name)
    .map(({ colour, name, isBand }) => {
      const style = `background: var(--${colour}); opacity: ${isBand ? 0.3 : 1}`;
      return make("span", {}, make("i", { style }), name);
    });
  return make("figure", { class: wide ? "wide" : "" }, make("figcaption", {}, title, ...key), svg);
}

// Rows are evenly spaced, and labelled with their times if they have any.
function axisOf({ rows, times }, buckets) {
  const label = (share) => {
    if (DATA.time === null) return `row ${whole(Math.max(1, Math.round(share * rows)))}`;
    const time = times[Math.round(share * (times.length - 1))];
    const date = new Date(time);
    if (!DATA.dated || Number.isNaN(date.getTime())) return String(Number(time.toPrecision(12)));
    const days = (times.at(-1) - times[0]) / 864e5;
    return date
      .toISOString()
      .slice(0, days > 10 ? 10 : days > 0.1 ? 16 : 19)
      .replace("T", " ");
  };
  return { buckets, label };
}

function cusum({ residuals, sd, bound: [first, last] }, axis, sums, counts) {
  if (!sd) return make("p", {}, "No CUSUM: it needs recursive residuals that vary, and no delay.");
  const bound = (sign) =>
    counts.map((reach) =>
      reach.map(() => sign * (first + ((last - first) * reach[1]) / residuals)),
    );
  return chart("CUSUM", axis, [
    { reaches: sums.map((reach) => reach.map((sum) => sum / sd)), colour: "line" },
    { reaches: bound(1), colour: "bound", name: "95% bounds, if nothing is forgotten" },
    { reaches: bound(-1), colour: "bound" },
  ]);
}

function coefficient(name, axis, [path, lows, highs, states]) {
  const band = lows.map((low, bucket) => low && highs[bucket] && [low[0], highs[bucket][1]]);
  const layers = [
    { reaches: band, colour: "line", isBand: true, name: "± 2 standard errors" },
    { reaches: path, colour: "line" },
  ];
  const shades = [
    { colour: "undetermined", name: "undetermined", flags: states.map((state) => state[0] < -0.5) },
    { colour: "held", name: "held by the guard", flags: states.map((state) => state[1] > 0.5) },
  ];
  // A fit's first few rows are wild, and would flatten the rest.
  const start = Math.max(0, band.findIndex(Boolean));
  return chart(name, axis, layers, { shades, skip: start + Math.ceil(0.03 * axis.buckets) });
}

function details(fit) {
  const [actual, predicted, errors, sums, counts, ...terms] = fit.charts.lines.map(decode);
  const axis = axisOf(fit.charts, actual.length);
  const thinned =
    fit.charts.width > 1
      ? `, drawn as the lowest and highest of each ${whole(fit.charts.width)}`
      : "";
  const guard = fit.guard > 0 ? ` The guard acted ${whole(fit.guard)} times.` : "";
  const rows = fit.terms.map(([coef, stderr, t, p, held], term) => [
    DATA.terms[term],
    number(coef, 6),
    number(stderr),
    number(t),
    number(p, 3),
    coef === null ? "undetermined" : held ? "held" : "",
  ]);
  const error = DATA.by ? ` One-step RMSE ${number(fit.rmse)}.` : "";
  const both = [
    { reaches: actual, colour: "actual", name: "actual" },
    { reaches: predicted, colour: "line", name: "predicted from earlier rows" },
  ];
  return [
    make("p", {}, `${whole(fit.charts.rows)} rows${thinned}.${error}${guard}`),
    make(
      "div",
      { class: "charts" },
      chart(fit.target, axis, both, { wide: true }),
      chart("One-step errors", axis, [{ reaches: errors, colour: "line" }]),
      cusum(fit.charts, axis, sums, counts),
    ),
    make("h2", {}, "Coefficients"),
    make(
      "div",
      { class: "charts" },
      ...DATA.terms.map((name, term) =>
        coefficient(name, axis, terms.slice(4 * term, 4 * term + 4)),
      ),
    ),
    make("h2", {}, "Final fit"),
    make("p", {}, `${whole(fit.rows)} rows, sigma ${number(fit.sigma)}, R² ${number(fit.r2)}.`),
    table(["term", "coef", "stderr", "t", "p", ""], rows),
  ];
}

function overview(nameOf) {
  const values = DATA.fits.map((fit) => [
    nameOf(fit),
    fit.rows,
    fit.rmse,
    fit.sigma,
    fit.r2,
    ...fit.terms.map((term) => term[0]),
  ]);
  const shown = values.map(([name, rows, ...rest]) => [
    name,
    whole(rows),
    ...rest.map((value) => number(value)),
  ]);
  const element = table([DATA.by || "target", "rows", "RMSE", "sigma", "R²", ...DATA.terms], shown);
  const rows = [...element.tBodies[0].rows];
  rows.forEach((row, index) => {
    if (!DATA.fits[index].charts) return;
    row.className = "charted";
    row.onclick = () => (location.hash = index);
  });
  [...element.tHead.rows[0].cells].forEach((cell, column) => {
    let sign = -1;
    cell.onclick = () => {
      sign = -sign;
      const order = (a, b) =>
        sign * ((values[a][column] > values[b][column]) - (values[a][column] < values[b][column]));
      element.tBodies[0].append(...[...rows.keys()].sort(order).map((index) => rows[index]));
    };
  });
  return [make("div", { class: "scroll", id: "overview" }, element), rows];
}

function main() {
  const { counts, fits, targets, terms } = DATA;
  const nameOf = (fit) =>
    [DATA.by ? fit.key : null, targets.length > 1 ? fit.target : null]
      .filter((part) => part !== null)
      .join(" · ");
  const charted = [...fits.keys()].filter((index) => fits[index].charts);
  const notes = targets.map((name, index) => {
    const [model, mean] = DATA.rmse[index].map((value) => number(value));
    return `${name}: one-step RMSE ${model}, against ${mean} for the running mean.`;
  });
  if (counts.targets > targets.length)
    notes.push(`The first ${targets.length} of ${whole(counts.targets)} targets are shown.`);
  if (counts.terms > terms.length)
    notes.push(`The first ${terms.length} of ${whole(counts.terms)} terms are shown.`);
  if (fits.length === 0) notes.push("There were no rows.");
  const title = `${targets.join(", ")} in ${DATA.files.map((file) => (file === "-" ? "standard input" : file)).join(", ")}`;
  document.title = `${title} · Leastwise`;
  document.body.append(make("h1", {}, title), ...notes.map((note) => make("p", {}, note)));

  let rows = [];
  const picker = make(
    "select",
    { id: "picker" },
    ...charted.map((index) => make("option", { value: index }, nameOf(fits[index]))),
  );
  if (fits.length > 1 || DATA.by) {
    const [listed, drawn] = [fits.length, charted.length].map((count) =>
      Math.ceil(count / targets.length),
    );
    const rest = `Of ${whole(counts.groups)} groups, ${whole(listed)} are listed and ${whole(drawn)} charted; --report-group charts others. `;
    let list;
    [list, rows] = overview(nameOf);
    document.body.append(
      make("h2", {}, "Overview"),
      make(
        "p",
        {},
        `${drawn < counts.groups ? rest : ""}Click a row to chart it, or a heading to sort.`,
      ),
      list,
      make("h2", {}, make("label", {}, `${DATA.by || "Target"} `, picker)),
    );
  }
  const shown = document.body.appendChild(make("div", { id: "details" }));
  const show = () => {
    const asked = Number(location.hash.slice(1));
    const index = charted.includes(asked) ? asked : charted[0];
    if (index === undefined) return;
    picker.value = index;
    rows.forEach((row, other) => row.classList.toggle("picked", other === index));
    shown.replaceChildren(...details(fits[index]));
  };
  picker.onchange = () => (location.hash = picker.value);
  addEventListener("hashchange", show);
  show();
}

main();
