//! A nest as the store knows it.

use serde::{Deserialize, Serialize};
use vcl_generator::templates::estimate::Demand;
use vcl_generator::{Nest, Target};

use super::digest::digest;

/// A nest's identity and its demand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// The statements that it serves, as first met.
    pub statements: String,
    /// The family's name.
    pub family: String,
    /// The element type's name.
    pub elem: String,
    /// A digest of what it computes, the device's capabilities and the generator's version.
    pub body: String,
    /// The class of sizes and alignment over which a choice is reused.
    pub class: String,
    /// The generic profile; empty if none fits.
    pub generic: String,
    /// Its sizes and its work.
    #[serde(flatten)]
    pub demand: Demand,
}

impl Problem {
    /// Describes a nest.
    pub fn of(nest: &Nest, target: &Target) -> Self {
        let body = &*nest.body;
        let generic = vcl_generator::templates::generic(nest, target);
        Self {
            statements: nest.statements.join("; "),
            family: body.family().name().to_owned(),
            elem: body.elem().name().to_owned(),
            body: digest(&body.key(target)),
            class: nest.class().to_string(),
            generic: generic
                .map(|profile| profile.to_string())
                .unwrap_or_default(),
            demand: Demand::of(nest),
        }
    }

    /// Names every problem that shares this one's choice.
    pub fn class_key(&self) -> String {
        format!("{} {}", self.body, self.class)
    }

    /// Names this problem alone.
    pub fn key(&self) -> String {
        format!("{} {} {}", self.body, self.shape(), self.demand.alignment)
    }

    /// Its statements, type and sizes in one line.
    pub fn title(&self) -> String {
        format!("{} ({} {})", self.statements, self.elem, self.shape())
    }

    /// Whether it is a matrix product.
    pub fn is_product(&self) -> bool {
        self.family == vcl_generator::Family::Product.name()
    }

    /// Whether it is a product or a formula over pairs, whose kernels are large.
    pub(crate) fn is_tiled(&self) -> bool {
        self.is_product() || self.demand.line_terms.is_some()
    }

    /// The extents, as `ROWSxCOLS` or a product's `ROWSxCOLSxDEPTH`.
    pub fn shape(&self) -> String {
        let [rows, cols, depth] = self.demand.extents;
        if self.is_product() {
            format!("{rows}x{cols}x{depth}")
        } else {
            format!("{rows}x{cols}")
        }
    }
}
