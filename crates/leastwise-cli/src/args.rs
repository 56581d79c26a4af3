//! The commands and their flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use leastwise::Stat;

/// Recursive least squares: the exact weighted fit after every row, with forgetting.
#[derive(Parser)]
#[command(
    name = "leastwise",
    version,
    after_help = "\
Examples:
  leastwise filter prices.csv -y ret -x mkt,size --half-life 60 --stats coef
  leastwise fit prices.csv -y ret -x mkt,size --save model.lw
  leastwise predict model.lw today.csv

Results go to standard output, and everything else to standard error. Null is an empty cell.
The exit status is 0, 1 for bad data, or 2 for bad usage."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Predict each row from the rows before it, then learn it
    Filter {
        #[command(flatten)]
        learning: Learning,
        #[command(flatten)]
        results: Results,
    },
    /// Learn the rows, and print the final coefficients
    Fit {
        #[command(flatten)]
        learning: Learning,
        /// Print a JSON list, with an entry for each target and term
        #[arg(long)]
        json: bool,
    },
    /// Test whether the coefficients stayed the same, by CUSUM and CUSUM of squares
    ///
    /// The tests are scaled by the whole sample, so this keeps a few numbers a row in memory.
    Cusum {
        #[command(flatten)]
        learning: Learning,
        /// The bounds' level: 0.9, 0.95 or 0.99
        #[arg(long, default_value_t = 0.95)]
        level: f64,
        /// Write to this file, not to standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Predict rows from a saved model, and learn nothing
    Predict {
        model: PathBuf,
        #[command(flatten)]
        table: Table,
        #[command(flatten)]
        results: Results,
    },
    /// Print a saved model's coefficients
    Show {
        model: PathBuf,
        /// Print a JSON list, with an entry for each target and term
        #[arg(long)]
        json: bool,
    },
    /// Join saved models, earliest first, as if one had learned all their rows
    Merge {
        #[arg(num_args = 2.., required = true)]
        models: Vec<PathBuf>,
        /// Where to save the result
        #[arg(short, long, value_name = "MODEL")]
        output: PathBuf,
    },
    /// Take rows that a saved model has learned out of it
    Remove {
        model: PathBuf,
        #[command(flatten)]
        table: Table,
        /// Where to save the result
        #[arg(short, long, value_name = "MODEL")]
        output: PathBuf,
    },
}

/// A CSV file and the parts that its columns play.
#[derive(Args)]
pub struct Table {
    /// A CSV file with a header, or - for standard input
    pub file: PathBuf,
    /// The columns to predict [default: a saved model's]
    #[arg(short, value_delimiter = ',', value_name = "COLUMNS")]
    pub y: Vec<String>,
    /// The columns to predict from [default: a saved model's, or every other numeric column]
    #[arg(short, value_delimiter = ',', value_name = "COLUMNS")]
    pub x: Vec<String>,
    /// The column of row weights
    #[arg(long, value_name = "COLUMN")]
    pub weight: Option<String>,
    /// A further marker of a missing value, beside an empty cell, NA, N/A, #N/A, NaN and null
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub missing: Vec<String>,
}

#[derive(Args)]
pub struct Learning {
    #[command(flatten)]
    pub table: Table,
    /// Save the model here at the end
    #[arg(long, value_name = "MODEL")]
    pub save: Option<PathBuf>,
    /// Carry on from this saved model, with its columns and settings
    #[arg(long, value_name = "MODEL")]
    pub resume: Option<PathBuf>,
    #[command(flatten)]
    pub settings: SettingFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Model")]
pub struct SettingFlags {
    /// The weight that old rows keep over one step, above 0 and at most 1 [default: 1]
    #[arg(long, conflicts_with = "half_life", allow_negative_numbers = true)]
    pub forgetting: Option<f64>,
    /// The steps over which a row's weight halves
    #[arg(long, value_name = "STEPS", allow_negative_numbers = true)]
    pub half_life: Option<f64>,
    /// Count only the last so many steps
    #[arg(long, value_name = "STEPS")]
    pub window: Option<u64>,
    /// The ridge penalty: one value, or one for each of -x. It fades like a row [default: 0]
    #[arg(long, value_delimiter = ',', allow_negative_numbers = true)]
    pub ridge: Vec<f64>,
    /// The coefficients that the ridge pulls towards: one value, or for each of -x one for each of
    /// -y
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub prior: Vec<f64>,
    /// Never fade the ridge
    #[arg(long)]
    pub lasting_ridge: bool,
    /// Fit no constant term
    #[arg(long)]
    pub no_intercept: bool,
    /// Go on forgetting what is known about an input while it lies idle
    #[arg(long)]
    pub no_guard: bool,
    /// The rows in a step. No row of a step sees another [default: 1]
    #[arg(long, value_name = "ROWS", value_parser = clap::value_parser!(u32).range(1..))]
    pub batch_size: Option<u32>,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct Results {
    /// Further columns for each row
    ///
    /// Most include the row's own target. coef_before, pred_std and interval come from the fit that
    /// made the prediction, and are the ones to trade on.
    #[arg(long, value_delimiter = ',', value_parser = Stat::NAMES)]
    pub stats: Vec<String>,
    /// The level of --stats interval
    #[arg(long, default_value_t = 0.95)]
    pub level: f64,
    /// Leave the input's columns out
    #[arg(long)]
    pub drop_input: bool,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Results {
    pub fn stats(&self) -> Vec<Stat> {
        self.stats.iter().filter_map(|name| Stat::named(name, self.level)).collect()
    }
}
