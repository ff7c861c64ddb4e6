//! Profiles that the user forces.

use std::str::FromStr;

use vcl_generator::{Elem, Family, Settings, templates};
use vcl_tuner::ForcedProfiles;

use crate::{ElementType, Error, Result};

/// A profile, or part of one, to be forced on one family of statements or on all.
///
/// It is parsed from `[FAMILY.]KEY=VALUE,...`, as the command line's `--profile` is.
#[derive(Clone, Debug)]
pub struct ForcedProfile {
    family: Option<Family>,
    elem: Option<Elem>,
    settings: Settings,
}

impl ForcedProfile {
    /// `profile` is `KEY=VALUE,...`, and `None` stands for any family or type.
    pub(crate) fn new(
        family: Option<Family>,
        element_type: Option<ElementType>,
        profile: &str,
    ) -> Result<Self> {
        let settings = profile.parse()?;
        templates::check_keys(&settings)?;
        Ok(Self {
            family,
            elem: element_type.map(ElementType::elem),
            settings,
        })
    }

    pub(crate) fn add_to(self, forced: &mut ForcedProfiles) {
        forced.insert(self.family, self.elem, self.settings);
    }
}

impl FromStr for ForcedProfile {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let first_key = text.split('=').next().unwrap_or_default();
        let Some((name, _)) = first_key.split_once('.') else {
            return Self::new(None, None, text);
        };
        let family = Family::from_name(name).ok_or_else(|| {
            let names = Vec::from_iter(Family::ALL.iter().map(|family| family.name())).join(", ");
            Error::Profile(format!("there is no family `{name}`; there are {names}"))
        })?;
        // The family may be repeated before each key.
        Self::new(Some(family), None, &text.replace(&format!("{name}."), ""))
    }
}
