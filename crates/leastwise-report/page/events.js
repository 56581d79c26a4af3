// Lists what happened to a fit, with links that zoom there.

function largestErrors([moments, ...lists], view) {
  if (moments.length === 0) return null;
  const figures = lists.map(unpack);
  const rows = moments.map((moment, index) => [
    link(momentText(moment), () => view.visit(view.points.at(moment[0]))),
    ...figures.map((values) => figure(values[index])),
  ]);
  const header = ["at", "actual", "predicted", "error"];
  return [make("h2", {}, "Largest errors"), table("errors", header, rows)];
}

function holds([count, longest], view) {
  if (count === 0) return null;
  const rows = longest.map(([term, first, last]) => [
    link(momentText(first), () => view.visit(view.points.at(first[0]), view.points.at(last[0]))),
    momentText(last),
    whole(last[0] - first[0] + 1),
    userText(RUN.terms[term]),
  ]);
  return [
    make("h2", {}, "Held by the guard"),
    paragraph(
      "While an input lies idle, the guard keeps what is known about it from fading.",
      count > rows.length && ` These are the longest ${rows.length} of ${whole(count)} stretches.`,
    ),
    table("holds", ["from", "to", "rows", "term"], rows),
  ];
}

function cusumVerdict(cusum, view) {
  const say = (...words) => make("p", { id: "cusum" }, ...words);
  if (RUN.whyNoCusum) return say(`CUSUM's bounds do not hold for a model that ${RUN.whyNoCusum}.`);
  if (!cusum) return say("There is no CUSUM, as it needs residuals that vary.");
  const { perhaps, surely } = cusum;
  const bounds = `its ${percent(RUN.level)} bounds`;
  if (perhaps === null) return say(`CUSUM finds no break: it stays within ${bounds}.`);
  const last = surely ?? perhaps;
  const place = link(view.points.describe(perhaps, last), () => view.visit(perhaps, last));
  if (surely === null) return say(`CUSUM touches ${bounds} and may leave them in `, place, ".");
  const where = view.points.starts[last + 1] - view.points.starts[perhaps] > 1 ? "within" : "at";
  return say(bold("CUSUM finds a break"), `: it first leaves ${bounds} ${where} `, place, ".");
}
