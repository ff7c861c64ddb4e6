//! What the user can set: how hard to choose, and which profiles to force.

use vcl_generator::{Elem, Family, Nest, Settings};

use crate::Effort;

/// What to do on first meeting a statement and a class of shapes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// The generic profile. Stored results are ignored, so bits never depend on history.
    Off,
    /// A stored result, else the variant that its features favour. Times nothing.
    #[default]
    Predict,
    /// A stored result, else a search of [`Effort::Quick`], whose winner is stored.
    Quick,
    /// A stored result, else a search of [`Effort::Full`], whose winner is stored.
    Full,
    /// As `Predict`, until a statement has run for long and short of its roofline. One call then makes a
    /// search of [`Effort::Quick`], so later calls may round differently.
    Adapt,
}

impl Mode {
    /// The search that it asks for.
    pub(crate) fn effort(self) -> Option<Effort> {
        match self {
            Self::Off | Self::Predict | Self::Adapt => None,
            Self::Quick => Some(Effort::Quick),
            Self::Full => Some(Effort::Full),
        }
    }
}

/// The profiles that the user has forced, each for a family and an element type.
#[derive(Clone, Debug, Default)]
pub struct ForcedProfiles(Vec<Rule>);

/// `None` stands for any family, or any type.
#[derive(Clone, Debug)]
struct Rule {
    family: Option<Family>,
    elem: Option<Elem>,
    settings: Settings,
}

impl ForcedProfiles {
    /// Forces settings on a family and a type, where `None` stands for any. They replace those
    /// that were forced on the same pair.
    pub fn insert(&mut self, family: Option<Family>, elem: Option<Elem>, settings: Settings) {
        self.0
            .retain(|rule| (rule.family, rule.elem) != (family, elem));
        self.0.push(Rule {
            family,
            elem,
            settings,
        });
    }

    /// The settings for a nest. Those that name its family come first, then those that name
    /// its type.
    pub(super) fn of(&self, nest: &Nest) -> Option<&Settings> {
        let applies = |rule: &&Rule| {
            rule.family
                .is_none_or(|family| family == nest.body.family())
                && rule.elem.is_none_or(|elem| elem == nest.body.elem())
        };
        let rules = self.0.iter().filter(applies);
        let best = rules.max_by_key(|rule| (rule.family.is_some(), rule.elem.is_some()));
        best.map(|rule| &rule.settings)
    }
}
