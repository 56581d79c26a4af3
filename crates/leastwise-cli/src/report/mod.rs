//! A page of charts of a run, in constant memory and of bounded size.

mod series;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use leastwise::{Column, Cusum, Results, Spec, Stat, Summary, Table};
use serde_json::{Value, json};

use self::series::Series;
use crate::model::{self, GroupFit, OneStepErrors, TableModel, numbers, significant};

/// The terms and targets that are charted.
const MOST_TERMS: usize = 24;
const MOST_TARGETS: usize = 8;
/// The buckets of a chart, where there is room for many and where there is room for few.
const BUCKETS: (usize, usize) = (800, 64);
/// The reaches of all the charts together. Each takes at most ten bytes of the page.
const REACHES: usize = 110_000;
/// The bytes of the overview, and of the charted fits' tables.
const TABLE_BYTES: usize = 250_000;
/// The most characters of a name that are shown.
const LONGEST_NAME: usize = 80;
/// A time axis has this many stretches between its labels.
const MARKS: usize = 6;
/// A line is written as whole numbers from 0 to this.
const LEVELS: f64 = 9999.0;
/// The lines of every fit: time, actual, predicted, error, the sum of the recursive residuals and
/// their count. Each term then has its coefficient, the ends of its band, and its state.
const LINES: usize = 6;
const TERM_LINES: usize = 4;

/// What is charted of one group and target.
struct View {
    series: Series,
    /// The count, sum and sum of squares of the recursive residuals.
    residuals: [f64; 3],
    /// The count and sum of squares of the errors.
    errors: [f64; 2],
}

pub struct Report {
    terms: Vec<String>,
    targets: usize,
    has_residuals: bool,
    /// The keys of the groups to chart, if they are not simply the first.
    chosen: HashSet<String>,
    /// For each charted group, a view of each target.
    views: BTreeMap<usize, Vec<View>>,
    is_dated: bool,
}

impl Report {
    pub fn new(spec: &Spec, chosen: &[String]) -> Self {
        let mut terms = model::terms(spec);
        terms.truncate(MOST_TERMS);
        let (targets, chosen) = (spec.y.len().min(MOST_TARGETS), chosen.iter().cloned().collect());
        Self {
            terms,
            targets,
            has_residuals: spec.delay.is_none(),
            chosen,
            views: BTreeMap::new(),
            is_dated: false,
        }
    }

    pub fn stats(&self) -> Vec<Stat> {
        let residuals = self.has_residuals.then_some(Stat::RecursiveResidual);
        [Stat::Coef, Stat::Stderr, Stat::Held].into_iter().chain(residuals).collect()
    }

    fn lines(&self) -> usize {
        LINES + TERM_LINES * self.terms.len()
    }

    /// The buckets that each view may have while so many groups are charted.
    fn room(&self, groups: usize) -> usize {
        (REACHES / (groups.max(1) * self.targets * self.lines())).min(BUCKETS.0)
    }

    pub fn add(
        &mut self,
        spec: &Spec,
        table: &Table<'_>,
        groups: &[Option<usize>],
        results: &Results,
    ) {
        self.admit(spec, table, groups);
        let time = spec.time.as_ref().and_then(|name| table.get(name).ok());
        self.is_dated = matches!(time, Some(Column::Instants { .. }));
        let time = |row: usize| match time {
            Some(Column::Numbers(times)) => times[row],
            Some(Column::Integers(times)) => times[row] as f64,
            Some(Column::Instants { counts, unit, .. }) => counts[row] as f64 * (unit as f64 / 1e6),
            _ => f64::NAN,
        };
        let (room, mut values) = (self.room(self.views.len()), Vec::new());
        for (target, name) in spec.y.iter().take(self.targets).enumerate() {
            let column = |label: &str| results.get(&format!("{name}_{label}")).unwrap_or_default();
            let (actual, [predicted, errors, residuals]) =
                (numbers(table, name), ["pred", "error", "recursive_residual"].map(column));
            let terms = self.terms.iter().map(|term| {
                ["coef", "stderr", "held"].map(|stat| column(&format!("{stat}_{term}")))
            });
            let terms: Vec<_> = terms.collect();
            for (row, group) in groups.iter().enumerate() {
                let Some(views) = group.and_then(|group| self.views.get_mut(&group)) else {
                    continue;
                };
                let View {
                    series,
                    residuals: [count, sum, squares],
                    errors: [rows, error_squares],
                } = &mut views[target];
                if let Some(residual) = residuals.get(row).filter(|residual| !residual.is_nan()) {
                    (*count, *sum, *squares) =
                        (*count + 1.0, *sum + residual, *squares + residual * residual);
                }
                if !errors[row].is_nan() {
                    (*rows, *error_squares) =
                        (*rows + 1.0, *error_squares + errors[row] * errors[row]);
                }
                values.clear();
                values.extend([time(row), actual[row], predicted[row], errors[row], *sum, *count]);
                for [coef, stderr, held] in &terms {
                    let (coef, reach) = (coef[row], 2.0 * stderr[row]);
                    // A bucket's lowest state shows an undetermined row, and its highest a held
                    // one.
                    values.extend([
                        coef,
                        coef - reach,
                        coef + reach,
                        if coef.is_nan() { -1.0 } else { held[row] },
                    ]);
                }
                series.push(&values, room);
            }
        }
    }

    /// Starts to chart new groups, while there is room.
    fn admit(&mut self, spec: &Spec, table: &Table<'_>, groups: &[Option<usize>]) {
        let (keys, known): (Vec<_>, _) =
            (spec.by.iter().flat_map(|name| table.get(name)).collect(), self.views.len());
        for (row, group) in
            groups.iter().enumerate().filter_map(|(row, group)| Some((row, (*group)?)))
        {
            let is_full = self.room(self.views.len() + 1) < BUCKETS.1
                || self.views.len() == self.chosen.len();
            if is_full && !self.views.is_empty() {
                break;
            }
            let key = || label(keys.iter().map(|column| column.key_text(row)));
            if !self.views.contains_key(&group)
                && (self.chosen.is_empty() || self.chosen.contains(&key()))
            {
                let view = |_| View {
                    series: Series::new(self.lines()),
                    residuals: [0.0; 3],
                    errors: [0.0; 2],
                };
                self.views.insert(group, (0..self.targets).map(view).collect());
            }
        }
        if self.views.len() > known {
            let room = self.room(self.views.len());
            self.views.values_mut().flatten().for_each(|view| view.series.thin(room));
        }
    }

    pub fn page(
        &self,
        model: &dyn TableModel,
        files: &[PathBuf],
        errors: &OneStepErrors,
    ) -> String {
        let spec = model.spec();
        let (mut fits, mut bytes, mut count) = (Vec::new(), [0, 0], 0);
        for (index, GroupFit { key, targets: summaries }) in model.groups().enumerate() {
            count += 1;
            for (target, summary) in summaries.iter().take(self.targets).enumerate() {
                let view = self.views.get(&index).map(|views| &views[target]);
                let spent = &mut bytes[usize::from(view.is_some())];
                if *spent < TABLE_BYTES {
                    let mut fit = table(&label(key.iter().cloned()), summary, view);
                    *spent += escaped(&fit).len();
                    fit["charts"] = view.map(charts).into();
                    fits.push(fit);
                }
            }
        }
        let files = files.iter().take(5).filter_map(|file| file.file_name());
        let terms = model::terms(spec).len();
        let data = json!({
            "files": files.map(|name| short(&name.to_string_lossy())).collect::<Vec<_>>(),
            "by": short(&spec.by.join(", ")),
            "time": spec.time.as_deref().map(short),
            "dated": self.is_dated,
            "targets": spec.y.iter().take(self.targets).map(|name| short(name)).collect::<Vec<_>>(),
            "rmse": errors.errors().take(self.targets).collect::<Vec<_>>(),
            "terms": self.terms.iter().map(|name| short(name)).collect::<Vec<_>>(),
            "counts": {"groups": count, "terms": terms, "targets": spec.y.len()},
            "levels": LEVELS,
            "fits": fits,
        });
        let (start, end) = include_str!("page.html").split_once("/*SCRIPT*/").unwrap_or_default();
        format!("{start}const DATA = {};\n{}{end}", escaped(&data), include_str!("page.js"))
    }
}

/// JSON that is safe inside a script element.
fn escaped(value: &Value) -> String {
    value.to_string().replace('<', "\\u003c")
}

fn label(parts: impl Iterator<Item = Option<String>>) -> String {
    parts.map(|part| part.unwrap_or_else(|| "(null)".to_owned())).collect::<Vec<_>>().join(", ")
}

fn short(name: &str) -> String {
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    }
}

fn table(key: &str, summary: &Summary<f64>, view: Option<&View>) -> Value {
    let (target, round) = (&summary.targets[0], |value| significant(value, 6));
    let terms = target.terms.iter().take(MOST_TERMS).map(|term| match view {
        Some(_) => json!([
            term.coef.map(round),
            round(term.stderr),
            round(term.t),
            round(term.p),
            term.held
        ]),
        None => json!([term.coef.map(round)]),
    });
    json!({
        "key": short(key),
        "target": short(&target.name),
        "rows": summary.rows,
        "sigma": round(target.sigma),
        "r2": round(target.r2),
        "guard": summary.guard_actions,
        "rmse": view.map(|view| round((view.errors[1] / view.errors[0]).sqrt())),
        "terms": terms.collect::<Vec<_>>(),
    })
}

fn charts(View { series, residuals: [count, sum, squares], .. }: &View) -> Value {
    // A spike must not flatten the rest of its line, so levels are spread on an asinh scale about
    // the median, as wide as the typical distance from it.
    let line = |line: usize| {
        let ends = || series.line(line).flat_map(|reach| [reach.low, reach.high]);
        let median = |mut values: Vec<f64>| {
            values.sort_by(f64::total_cmp);
            values.get(values.len() / 2).copied()
        };
        let finite = || ends().filter(|value| value.is_finite());
        let centre = median(finite().collect()).unwrap_or(0.0);
        let unit =
            median(finite().map(|value| (value - centre).abs()).filter(|&gap| gap > 0.0).collect())
                .unwrap_or(1.0);
        let bend = |value: f64| ((value - centre) / unit).asinh();
        let (low, high) = finite()
            .map(bend)
            .fold((0.0, 1e-9), |(low, high), bent| (bent.min(low), bent.max(high)));
        let level = |value: f64| {
            value.is_finite().then(|| ((bend(value) - low) / (high - low) * LEVELS).round() as u16)
        };
        let scale = [centre, unit, low, high].map(|value| significant(value, 14));
        json!({"scale": scale, "levels": ends().map(level).collect::<Vec<_>>()})
    };
    let ends: Vec<_> = series.line(0).collect();
    let time = |mark: usize| {
        ends.get(mark * ends.len() / MARKS)
            .map(|reach| reach.low)
            .or(ends.last().map(|reach| reach.high))
    };
    let times: Vec<_> = (0..=MARKS).map(time).collect();
    json!({
        "width": series.width,
        "rows": series.rows,
        "times": times,
        "lines": (1..series.lines()).map(line).collect::<Vec<_>>(),
        "residuals": count,
        "sd": ((squares - sum * sum / count) / (count - 1.0)).sqrt(),
        "bound": Cusum::bound_ends(*count as u64),
    })
}
