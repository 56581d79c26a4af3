// Shows one group's fit of one target: which charts it has, and its final table.

const mapLine = ({ low, high }, change) => ({ low: low.map(change), high: high.map(change) });
const inView = (values, view) => values.slice(view.first, view.last + 1);

function predictionChart(title, points) {
  const { actual, predicted, low, high } = points.lines;
  const interval = low && { low: low.low, high: high.high };
  const layers = (view) => {
    // A wild prediction is marked as off the scale, so that it does not flatten the targets.
    const [bottom, top] = valueRange([{ line: actual }], view);
    const isNear = (point) =>
      predicted.low[point] > 2 * bottom - top && predicted.high[point] < 2 * top - bottom;
    const name = `${percent(RUN.coverage)} interval`;
    return [
      interval && { line: interval, style: "line band", name, scales: () => false },
      { line: actual, style: "actual", name: "actual" },
      // Filled, the predictions of a long run would hide the targets.
      {
        line: predicted,
        style: "line outline",
        name: "predicted from earlier rows",
        scales: isNear,
      },
    ].filter(Boolean);
  };
  const read = (point) =>
    `actual ${reading(actual, point)}, predicted ${reading(predicted, point)}` +
    (interval ? `, interval ${reading(interval, point)}` : "");
  return new Chart({ title, layers, read, isWide: true });
}

function lineChart(title, line) {
  const layers = () => [{ line, style: "line" }];
  return new Chart({ title, layers, read: (point) => reading(line, point) });
}

function cusumChart({ sd, count, bounds: [first, last] }, points) {
  const line = mapLine(points.lines.sum, (sum) => sum / sd);
  const upper = mapLine(points.lines.count, (done) => first + ((last - first) * done) / count);
  const lower = { low: upper.high.map((bound) => -bound), high: upper.low.map((bound) => -bound) };
  const layers = () => [
    { line: upper, style: "bound", name: `${percent(RUN.level)} bounds` },
    { line: lower, style: "bound" },
    { line, style: "line" },
  ];
  const read = (point) => `${reading(line, point, 4)}, bounds ± ${reading(upper, point, 4)}`;
  return new Chart({ title: "CUSUM", layers, read });
}

function coverageChart(line) {
  const aim = mapLine(line, () => 100 * RUN.coverage);
  // The share of the first few rows can be anything.
  const layers = ({ points }) => [
    { line: aim, style: "bound", name: "aim" },
    { line, style: "line", scales: (point) => points.starts[point] >= 50 },
  ];
  return new Chart({ title: "Coverage so far, %", layers, read: (point) => reading(line, point) });
}

function coefficientChart(title, [line, stderr, state]) {
  const band = {
    low: line.low.map((coef, point) => coef - 2 * stderr.high[point]),
    high: line.high.map((coef, point) => coef + 2 * stderr.high[point]),
  };
  const layers = (view) => {
    // A fit of very few rows is wild, and says so by its standard error. It does not set the scale.
    const usual = quantile(inView(stderr.high, view), 0.5);
    const isSure = (point) => stderr.high[point] <= 4 * usual;
    const isSet = (point) =>
      isSure(point) || 10 * stderr.high[point] < Math.abs(line.low[point] - line.low[view.last]);
    // Without standard errors, such a fit is known only by coming early.
    const isLate = (point) => view.points.starts[point] >= 5 * RUN.terms.length;
    return [
      { line: band, style: "line band", name: "± 2 standard errors", scales: isSure },
      { line, style: "line", scales: usual > 0 ? isSet : isLate },
    ];
  };
  const shades = [
    { style: "undetermined", name: "no estimate", covers: (point) => state.low[point] < 0 },
    { style: "held", name: "held by the guard", covers: (point) => state.high[point] > 0 },
  ];
  const read = (point) => {
    const most = stderr.low[point] < stderr.high[point] ? "up to " : "";
    const spread = stderr.high[point] >= 0 ? ` ± ${most}${figure(2 * stderr.high[point])}` : "";
    const states = shades.filter((shade) => shade.covers(point)).map((shade) => `, ${shade.name}`);
    return reading(line, point) + spread + states.join("");
  };
  return new Chart({ title, layers, read, shades });
}

function finalFit(fit) {
  const rows = fit.terms.map(({ coef, stderr, t, p, held }, term) => [
    [userText(RUN.terms[term]), held === 1 && " (held)"],
    Number.isNaN(coef) ? "undetermined" : figure(coef),
    ...[stderr, t, p].map((value) => figure(value)),
  ]);
  const summary = make(
    "p",
    { id: "summary" },
    `${counted(fit.rows, "row")} in the fit, sigma ${figure(fit.sigma)}, R² ${figure(fit.r2)}.`,
    fit.guard > 0 && ` The guard has acted ${counted(fit.guard, "time")}.`,
    fit.withheld > 0 && ` It has withheld ${counted(fit.withheld, "prediction")}.`,
  );
  const header = ["term", "coef", "stderr", "t", "p"];
  return [make("h2", {}, "Final fit"), summary, table("final", header, rows)];
}

function scores({ rmse, baseline }) {
  const mean = ` against ${figure(baseline, 4)} for the running mean.`;
  return Number.isFinite(rmse) && [" One-step RMSE ", bold(figure(rmse, 4)), ",", mean];
}

function detailNote({ width }, points) {
  const rows = points.starts.at(-1);
  const zone = RUN.clock?.kind === "zoned" ? zoneNote(points) : "";
  if (rows === points.length) return `Every row is drawn, ${whole(rows)} in all.${zone}`;
  return (
    `${whole(rows)} rows. A point is the lowest and highest of up to ${whole(width)}, ` +
    `but the rows around the largest errors are whole.${zone}`
  );
}

function zoneNote(points) {
  const offsets = [...new Set(points.lines.offset.low)].map(offsetText);
  return ` Times are in ${RUN.clock.zone ?? offsets.join(" or ")}.`;
}

function showFit(fit, place) {
  const score = RUN.by !== null && scores(fit);
  const { charts } = fit;
  if (!charts) {
    const advice = "To chart it, name it in --report-group, or from Python in groups=.";
    const note = paragraph(`This page has no charts of this fit. ${advice}`, score);
    return place.replaceChildren(make("div", {}, note, finalFit(fit)));
  }
  const points = new Points(charts);
  const { error, memory, weight, coverage } = points.lines;
  const forecasts = [
    predictionChart(RUN.targets[fit.target].name, points),
    lineChart("One-step errors", error),
    charts.cusum && cusumChart(charts.cusum, points),
    memory && lineChart("Memory, as a half-life", memory),
    weight && lineChart("Weight of each row", weight),
    coverage && coverageChart(coverage),
  ].filter(Boolean);
  forecasts[1].element.classList.toggle("wide", forecasts.length % 2 === 0);
  const terms = points.terms.map((lines, term) => coefficientChart(RUN.terms[term], lines));
  const view = new View(points, [...forecasts, ...terms]);
  const grid = (list) => make("div", { class: "charts" }, list.map((chart) => chart.element));
  const parts = [
    make("p", { id: "detail" }, detailNote(charts, points), score),
    cusumVerdict(charts.cusum, view),
    make("div", {}, view.toolbar, grid(forecasts), make("h2", {}, "Coefficients"), grid(terms)),
    paragraph(
      "On a chart, ← and → move by a point, or further with Shift. + and − zoom, Backspace goes " +
        "back and Escape shows all.",
    ),
    largestErrors(charts.errors, view),
    holds(charts.holds, view),
    finalFit(fit),
  ];
  place.replaceChildren(make("div", {}, parts));
}
