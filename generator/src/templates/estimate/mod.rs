//! The analytic estimate of a variant's time.
//!
//! It reads a nest's [`Demand`], a [`Workload`](crate::Workload), a compiler's [`Report`] and the
//! [`Hardware`], and knows no template. Templates call it to pick generic profiles, with nominal
//! hardware and no report. The tuner calls it with the real ones, and corrects it with a model.

mod constants;
mod cpu;
mod demand;
mod gpu;
mod hardware;
mod terms;
mod variant;

pub use self::constants::{Constant, Constants};
pub use self::demand::{Demand, Sparsity};
pub use self::hardware::Hardware;
pub use self::terms::Estimate;
pub use self::variant::{Instructions, Report, Variant};

impl Variant<'_> {
    /// Its time, term by term.
    pub fn estimate(self) -> Estimate {
        match self.hardware.is_cpu {
            true => cpu::estimate(self),
            false => gpu::estimate(self),
        }
    }

    /// Its whole time.
    pub fn microseconds(self) -> f64 {
        self.estimate().total(self.constants)
    }

    /// How many of its groups a unit holds at once. A guess may be a fraction.
    pub fn resident_groups(self) -> f64 {
        match self.hardware.is_cpu {
            true => 1.0,
            false => gpu::resident_groups(self),
        }
    }

    /// Shows `visit` the estimate's intermediate figures, each with a prefix and a name. Models
    /// take them as features.
    pub fn visit_figures(self, visit: &mut dyn FnMut(&str, &str, f64)) {
        match self.hardware.is_cpu {
            true => cpu::visit_figures(self, visit),
            false => gpu::visit_figures(self, visit),
        }
    }
}
