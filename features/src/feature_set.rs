//! Named numbers that describe a kernel.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The version of the features' definitions, which rises when features are added or change their
/// meaning. Store it beside any features that you keep.
pub const SCHEMA_VERSION: u32 = 2;

/// The oldest [`SCHEMA_VERSION`] whose features all mean today what they meant then. Features that
/// were stored under it or a later one can be compared with today's.
pub const COMPATIBLE_SCHEMA_VERSION: u32 = 1;

/// Features by name, in alphabetical order. A feature that could not be found out is absent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FeatureSet(BTreeMap<String, f64>);

impl FeatureSet {
    /// The value of the feature `name`.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    /// Every name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }
}

impl<N: Into<String>> Extend<(N, f64)> for FeatureSet {
    fn extend<I: IntoIterator<Item = (N, f64)>>(&mut self, features: I) {
        let named = features.into_iter();
        self.0
            .extend(named.map(|(name, value)| (name.into(), value)));
    }
}

impl<N: Into<String>> FromIterator<(N, f64)> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = (N, f64)>>(features: I) -> Self {
        let mut set = Self::default();
        set.extend(features);
        set
    }
}
