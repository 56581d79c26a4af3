//! Catching a spreadsheet's row of totals before it is learned as data.

use super::chunk::{Chunk, Origin, Values};

/// The running sums of the numeric columns, and of their absolute values.
#[derive(Default)]
pub struct TotalsCheck {
    sums: Vec<(f64, f64)>,
    rows: usize,
    file: String,
}

impl TotalsCheck {
    /// Cuts the chunk at a row that is labelled as a total, if one of its numbers is one. A group
    /// that merely has such a name passes.
    pub fn check(&mut self, chunk: &mut Chunk) {
        let Origin::Text(records) = &chunk.origin else { return };
        if self.file != chunk.heading.file {
            *self = Self { file: chunk.heading.file.clone(), ..Self::default() };
        }
        self.sums.resize(chunk.columns.len(), (0.0, 0.0));
        let (labelled, mut first) =
            (records.totals.iter().copied().filter(|&row| row < chunk.rows), 0);
        for end in labelled.chain([chunk.rows]).collect::<Vec<_>>() {
            self.rows += end - first;
            let mut total = None;
            for (index, (column, (sum, size))) in
                chunk.columns.iter().zip(&mut self.sums).enumerate()
            {
                let Values::Numbers(values) = column else { continue };
                for value in values[first..end].iter().filter(|value| !value.is_nan()) {
                    (*sum, *size) = (*sum + value, *size + value.abs());
                }
                // The values above may have been rounded after they were summed.
                let slack = 1e-3 * *size / (self.rows as f64).sqrt();
                if end < chunk.rows && self.rows > 1 && (values[end] - *sum).abs() < slack {
                    total = Some(index);
                }
            }
            if let Some(index) = total {
                let name = chunk.heading.picks[index].name.clone();
                let cause = "this is the total of the rows above it. Pass --totals skip, \
                             or --totals keep to learn it";
                return chunk.cut(end, &name, cause);
            }
            first = end;
        }
    }
}
