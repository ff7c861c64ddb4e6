//! Profiles: the settings that turn a template into one variant.

use std::fmt;
use std::str::FromStr;

/// A template and a value for each of its parameters.
///
/// It prints as `template=NAME,KEY=VALUE,...`, which [`Settings`] reads back.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Profile {
    /// The template's name.
    pub template: &'static str,
    /// Its parameters, in the template's order.
    pub keys: &'static [&'static str],
    /// One for each key.
    pub values: Vec<usize>,
}

impl Profile {
    /// The keys with their values.
    pub fn params(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.keys.iter().copied().zip(self.values.iter().copied())
    }

    /// The value of one parameter.
    pub fn get(&self, key: &str) -> Option<usize> {
        self.params()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| value)
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "template={}", self.template)?;
        self.params()
            .try_for_each(|(key, value)| write!(f, ",{key}={value}"))
    }
}

/// Some or all of a profile, as a user or the store gives it. [`crate::templates::resolve`]
/// completes it for a nest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Settings {
    /// The template, if one is named.
    pub template: Option<String>,
    /// Parameters, each named once.
    pub params: Vec<(String, usize)>,
}

/// The greatest value of any parameter, which keeps templates' arithmetic from overflowing.
const MAX_VALUE: usize = 4096;

impl FromStr for Settings {
    type Err = Unfit;

    fn from_str(text: &str) -> Result<Self, Unfit> {
        let mut settings = Self::default();
        for pair in text.split(',') {
            let Some((key, value)) = pair.split_once('=') else {
                return Err(Unfit::new(format!("expected KEY=VALUE, found `{pair}`")));
            };
            let (key, value) = (key.trim(), value.trim());
            let repeated = if key == "template" {
                settings.template.replace(value.to_owned()).is_some()
            } else {
                let number = value
                    .parse()
                    .ok()
                    .filter(|&number| number <= MAX_VALUE)
                    .ok_or_else(|| {
                        Unfit::new(format!(
                            "`{key}` takes a whole number up to {MAX_VALUE}, not `{value}`"
                        ))
                    })?;
                let repeated = settings.params.iter().any(|(name, _)| name == key);
                settings.params.push((key.to_owned(), number));
                repeated
            };
            if repeated {
                return Err(Unfit::new(format!("`{key}` is given twice")));
            }
        }
        Ok(settings)
    }
}

impl fmt::Display for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let template = self.template.iter().map(|name| format!("template={name}"));
        let params = self
            .params
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        f.write_str(&template.chain(params).collect::<Vec<_>>().join(","))
    }
}

/// Why a profile is malformed, or cannot serve a nest on a device.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(std::borrow::Cow<'static, str>);

impl Unfit {
    /// A refusal for this reason.
    pub fn new(reason: impl Into<std::borrow::Cow<'static, str>>) -> Self {
        Self(reason.into())
    }

    /// Refuses, for this reason, unless a rule holds.
    pub fn unless(holds: bool, reason: &'static str) -> Result<(), Self> {
        if holds {
            Ok(())
        } else {
            Err(Self::new(reason))
        }
    }
}

/// A template's typed view of a [`Profile`]. Declare one with [`parameters!`].
pub(crate) trait Parameters: Sized {
    const KEYS: &'static [&'static str];

    fn from_values(values: &[usize]) -> Self;

    fn values(&self) -> Vec<usize>;

    /// Every combination of the given choices, which are in the order of the keys.
    fn grid(choices: &[&[usize]]) -> Vec<Self> {
        assert_eq!(choices.len(), Self::KEYS.len());
        let mut values = vec![0; choices.len()];
        let count = choices.iter().map(|choice| choice.len()).product();
        let combination = |mut index: usize| {
            for (value, choice) in values.iter_mut().zip(choices).rev() {
                *value = choice[index % choice.len()];
                index /= choice.len();
            }
            Self::from_values(&values)
        };
        (0..count).map(combination).collect()
    }
}

/// Declares a struct of `usize` parameters, whose field names are the profile's keys.
macro_rules! parameters {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: usize,)*
        }

        impl $crate::templates::profile::Parameters for $name {
            const KEYS: &'static [&'static str] = &[$(stringify!($field),)*];

            fn from_values(values: &[usize]) -> Self {
                let &[$($field,)*] = values else {
                    panic!("a profile has one value for each key");
                };
                Self { $($field,)* }
            }

            fn values(&self) -> Vec<usize> {
                vec![$(self.$field,)*]
            }
        }
    };
}
pub(crate) use parameters;
