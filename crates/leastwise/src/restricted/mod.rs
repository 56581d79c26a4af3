//! Least squares under bounds and the lasso, solved from a factor that knows nothing of them.
//!
//! The factor gives the objective at any θ as its least value plus ‖√D·(z − Rθ)‖², where z is the
//! target's column of R. So the restricted fit is the θ that minimises
//!
//! ```text
//! ½‖√D·(z − Rθ)‖² + λ·Σ|θⱼ|        with lowⱼ ≤ θⱼ ≤ highⱼ and Eθ = c
//! ```
//!
//! where λ is the lasso times the sum of the rows' weights.
//!
//! | Module | Its job |
//! |---|---|
//! | `restrictions` | The bounds, the lasso and the equations |
//! | `problem` | The rows R, their weights D and the targets z, in double precision |
//! | `free_fit` | The fit of the terms that are free, while the others are pinned |
//! | `active_set` | Finding which terms are pinned |
//! | `eight_optima` | The same for eight consecutive fits at once, where nothing is in doubt |
//! | `alarm` | Noticing when the ridges of a tuner can no longer share a fit |
//! | `feasible` | Finding where to start, when a model is made |

mod active_set;
mod alarm;
mod eight_optima;
mod feasible;
mod free_fit;
mod problem;
mod restrictions;

pub(crate) use self::active_set::ActiveSet;
pub(crate) use self::eight_optima::EightOptima;
pub use self::feasible::MAX_RESTRICTED_TERMS;
pub(crate) use self::free_fit::FreeFit;
pub(crate) use self::problem::Problem;
pub(crate) use self::restrictions::{Restrictions, Tried};
