//! What the examples share: seeded noise, and drawing panels side by side as an SVG file.

use plotters::prelude::*;
use rand::prelude::*;

/// The result of an example.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// Standard normal numbers, the same on every run.
pub fn noise() -> impl FnMut() -> f64 {
    let mut rng = StdRng::seed_from_u64(7);
    move || rng.sample(rand_distr::StandardNormal)
}

/// One set of axes. Series are drawn in order, each in the next colour.
#[derive(Default)]
pub struct Panel {
    title: &'static str,
    axes: (&'static str, &'static str),
    logarithmic: bool,
    series: Vec<Series>,
}

struct Series {
    label: String,
    joined: bool,
    points: Vec<(f64, f64)>,
}

impl Panel {
    /// Empty axes with these titles.
    pub fn new(title: &'static str, x: &'static str, y: &'static str) -> Self {
        Self { title, axes: (x, y), ..Self::default() }
    }

    /// Makes both axes logarithmic.
    pub fn logarithmic(self) -> Self {
        Self { logarithmic: true, ..self }
    }

    /// Adds a line.
    pub fn line(self, label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(label, true, points)
    }

    /// Adds dots.
    pub fn dots(self, label: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.with(label, false, points)
    }

    fn with(
        mut self,
        label: &str,
        joined: bool,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        let scale = |value: f64| if self.logarithmic { value.log10() } else { value };
        let points = points
            .into_iter()
            .map(|(x, y)| (scale(x), scale(y)))
            .filter(|(x, y)| (x + y).is_finite())
            .collect();
        self.series.push(Series { label: label.to_owned(), joined, points });
        self
    }

    fn range(&self, coordinate: fn(&(f64, f64)) -> f64, headroom: f64) -> std::ops::Range<f64> {
        let values = || self.series.iter().flat_map(|series| &series.points).map(coordinate);
        let (low, high) = (values().fold(f64::MAX, f64::min), values().fold(f64::MIN, f64::max));
        low - 0.03 * (high - low)..high + headroom * (high - low)
    }
}

/// The panels as SVG.
pub fn draw(panels: &[Panel]) -> Outcome<String> {
    const COLOURS: [RGBColor; 4] = [
        RGBColor(150, 150, 150),
        RGBColor(0, 114, 178),
        RGBColor(213, 94, 0),
        RGBColor(0, 158, 115),
    ];
    let mut svg = String::new();
    {
        let page =
            SVGBackend::with_string(&mut svg, (440 * panels.len() as u32, 320)).into_drawing_area();
        page.fill(&WHITE)?;
        for (panel, area) in panels.iter().zip(page.split_evenly((1, panels.len()))) {
            let mut chart = ChartBuilder::on(&area)
                .caption(panel.title, ("sans-serif", 18))
                .margin(10)
                .x_label_area_size(38)
                .y_label_area_size(54)
                .build_cartesian_2d(
                    panel.range(|point| point.0, 0.03),
                    panel.range(|point| point.1, 0.35),
                )?;
            let tick = |value: &f64| {
                if panel.logarithmic {
                    10f64.powf(*value).round()
                } else {
                    (value * 1e3).round() / 1e3 + 0.0
                }
                .to_string()
            };
            let mut mesh = chart.configure_mesh();
            mesh.disable_mesh()
                .x_labels(5)
                .y_labels(5)
                .x_desc(panel.axes.0)
                .y_desc(panel.axes.1)
                .label_style(("sans-serif", 14));
            mesh.x_label_formatter(&tick).y_label_formatter(&tick).draw()?;
            for (series, colour) in panel.series.iter().zip(COLOURS) {
                let points = series.points.iter().copied();
                let drawn = if series.joined {
                    chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?
                } else {
                    chart.draw_series(points.map(|point| Circle::new(point, 2, colour.filled())))?
                };
                drawn
                    .label(&series.label)
                    .legend(move |(x, y)| Circle::new((x + 10, y), 4, colour.filled()));
            }
            chart
                .configure_series_labels()
                .position(SeriesLabelPosition::UpperRight)
                .label_font(("sans-serif", 14))
                .draw()?;
        }
        page.present()?;
    }
    Ok(svg)
}

/// Writes the picture to the path on the command line, or else to `<name>.svg`.
pub fn save(name: &str, svg: &str) -> Outcome<()> {
    let path = std::env::args().nth(1).unwrap_or(format!("{name}.svg"));
    std::fs::write(&path, svg)?;
    println!("Wrote {path}");
    Ok(())
}
