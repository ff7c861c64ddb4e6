//! Tree ensembles that correct the estimate, and their file format.

use std::collections::HashMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use vcl_generator::templates::estimate::Constants;

use super::features::is_input;
use super::tiers::Tiers;
use super::view::CandidateView;
use crate::{Error, Machine, Result};

const MAGIC: &[u8] = b"vcl model\n";

/// The version of the features that this crate defines, of the estimate and of the file's
/// layout. Raise it when any changes meaning, and train the shipped models again.
const SCHEMA: u32 = 3;

/// The version before, whose files end after the stages and so take the built-in constants.
const SCHEMA_WITHOUT_CONSTANTS: u32 = 2;

/// Every version that a model's meaning depends on.
const VERSIONS: [u32; 3] = [
    SCHEMA,
    vcl_features::COMPATIBLE_SCHEMA_VERSION,
    vcl_generator::VERSION,
];

/// A ranking model for one kind of device.
#[derive(Clone, Debug)]
pub struct Model {
    /// The machine whose timings it was fitted to.
    pub machine: Machine,
    /// An ensemble for each set of tiers, the richest first.
    pub stages: Vec<Stage>,
    /// The constants of the estimate that the stages correct.
    pub constants: Constants,
}

/// An ensemble over the features of some tiers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// The tiers that it needs.
    pub tiers: Tiers,
    /// The templates that it has seen. They are no input, and only decide between a user's own
    /// stages and the shipped ones.
    templates: Vec<String>,
    names: Vec<String>,
    pub(super) trees: Vec<Vec<Node>>,
    #[serde(skip)]
    columns: OnceLock<HashMap<String, usize>>,
}

/// A node of a tree. The root comes first, and children come after their parents.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// What the tree adds to the logarithm of the time, on average below this node.
    pub value: f32,
    /// `None` for a leaf. Otherwise a feature's position among the stage's names, a
    /// threshold, and the children for a value below it, not below it, and absent.
    pub split: Option<(u16, f32, [u16; 3])>,
}

impl Stage {
    /// An ensemble whose splits refer to the features `names`.
    pub fn new(
        tiers: Tiers,
        templates: Vec<String>,
        names: Vec<String>,
        trees: Vec<Vec<Node>>,
    ) -> Self {
        Self {
            tiers,
            templates,
            names,
            trees,
            columns: OnceLock::new(),
        }
    }

    /// The candidate's value for each name; NaN where it has none.
    pub(super) fn row(&self, view: &CandidateView<'_>) -> Vec<f32> {
        let columns = self
            .columns
            .get_or_init(|| self.names.iter().cloned().zip(0..).collect());
        let mut row = vec![f32::NAN; self.names.len()];
        let mut whole = String::new();
        view.visit(&mut |prefix, name, value| {
            whole.clear();
            whole.extend([prefix, name]);
            if let Some(&column) = columns.get(&whole).filter(|_| value.is_finite()) {
                row[column] = value as f32;
            }
        });
        row
    }

    /// The logarithm of the predicted time over [`CandidateView::baseline`].
    pub(super) fn correction(&self, view: &CandidateView<'_>) -> f64 {
        self.sum(&self.row(view))
    }

    /// The sum of a row's leaves.
    pub(super) fn sum(&self, row: &[f32]) -> f64 {
        let values = self
            .trees
            .iter()
            .map(|tree| tree[leaf(tree, |feature| row[feature], |_, _| {})].value);
        values.map(f64::from).sum()
    }

    /// What each feature adds to the correction.
    pub(super) fn contributions(&self, view: &CandidateView<'_>) -> Vec<(&str, f64)> {
        let mut sums = vec![0.0; self.names.len()];
        let row = self.row(view);
        for tree in &self.trees {
            leaf(
                tree,
                |feature| row[feature],
                |feature, added| sums[feature] += f64::from(added),
            );
        }
        self.names.iter().map(String::as_str).zip(sums).collect()
    }

    /// Whether every walk stays inside its tree and ends.
    pub(super) fn is_sound(&self) -> bool {
        self.trees.iter().all(|tree| {
            let sound = |(index, node): (usize, &Node)| {
                let follows = |&child: &u16| (index + 1..tree.len()).contains(&usize::from(child));
                node.value.is_finite()
                    && node.split.is_none_or(|(feature, _, children)| {
                        usize::from(feature) < self.names.len() && children.iter().all(follows)
                    })
            };
            !tree.is_empty() && tree.iter().enumerate().all(sound)
        })
    }
}

/// Walks down to a row's leaf, showing `step` each feature that is asked about and what its answer adds.
pub(super) fn leaf(
    tree: &[Node],
    row: impl Fn(usize) -> f32,
    mut step: impl FnMut(usize, f32),
) -> usize {
    let mut at = 0;
    while let Some((feature, threshold, [below, rest, absent])) = tree[at].split {
        let next = usize::from(match row(usize::from(feature)) {
            value if value.is_nan() => absent,
            value if value < threshold => below,
            _ => rest,
        });
        step(usize::from(feature), tree[next].value - tree[at].value);
        at = next;
    }
    at
}

impl Model {
    /// The position of the richest stage that needs no more than `tiers`, and has seen the
    /// template. If none has, any will do that reads no template's name or parameters.
    pub(super) fn stage(&self, template: &str, tiers: Tiers) -> Option<usize> {
        let first = |serves: &dyn Fn(&Stage) -> bool| {
            let mut stages = self.stages.iter();
            stages.position(|stage| tiers.covers(stage.tiers) && serves(stage))
        };
        first(&|stage| stage.templates.iter().any(|name| name == template))
            .or_else(|| first(&|stage| stage.names.iter().all(|name| is_input(name))))
    }

    /// The contents of its file: the versions, the machine, the stages, and the constants by name.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut constants = self.constants.clone();
        let named = constants.list().into_iter();
        let named = Vec::from_iter(named.map(|constant| (constant.path(), *constant.value)));
        let contents = (VERSIONS, &self.machine, &self.stages, named);
        postcard::to_extend(&contents, MAGIC.to_vec()).expect("a vector takes any model")
    }

    /// Reads a model's file, refusing one of an unknown schema.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let (schema, rest) = after_versions(bytes)?;
        let ((machine, stages), rest) = take::<(Machine, Vec<Stage>)>(rest)?;
        let named = match schema {
            SCHEMA_WITHOUT_CONSTANTS => Vec::new(),
            _ => take::<Vec<(String, f64)>>(rest)?.0,
        };
        let is_sound = |(_, value): &(String, f64)| value.is_finite() && *value >= 0.0;
        if !stages.iter().all(Stage::is_sound) || !named.iter().all(is_sound) {
            return Err(damaged());
        }
        let (named, mut constants) = (HashMap::<_, _>::from_iter(named), Constants::BUILT_IN);
        for constant in constants.list() {
            *constant.value = *named.get(&constant.path()).unwrap_or(constant.value);
        }
        Ok(Self {
            machine,
            stages,
            constants,
        })
    }

    /// Reads the machine alone from a model's file.
    pub(super) fn machine_of(bytes: &[u8]) -> Result<Machine> {
        let (_, rest) = after_versions(bytes)?;
        Ok(take(rest)?.0)
    }
}

/// Checks the start of a model's file. Returns its schema and the bytes that follow.
fn after_versions(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let rest = bytes
        .strip_prefix(MAGIC)
        .ok_or_else(|| Error::Failed("this is not a vcl model".to_owned()))?;
    let (versions, rest) = take::<[u32; 3]>(rest)?;
    if !matches!(versions[0], SCHEMA | SCHEMA_WITHOUT_CONSTANTS) || versions[1..] != VERSIONS[1..] {
        return Err(Error::Failed(format!(
            "the model has feature schema {versions:?}, and this version of vcl has \
             {VERSIONS:?}: run `vcl train` again"
        )));
    }
    Ok((versions[0], rest))
}

/// Reads one value, and returns it with the bytes that follow.
fn take<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8])> {
    postcard::take_from_bytes(bytes).map_err(|_| damaged())
}

fn damaged() -> Error {
    Error::Failed("the model is damaged".to_owned())
}
