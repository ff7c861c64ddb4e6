//! `vcl train`: fits a ranking model to stored timings, or judges how well one would do.

#[cfg(feature = "llvm")]
mod dynamic;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_tuner::rank::{Model, install};
use vcl_tuner::train::{self, Change, ConstantsFit, Judge, LeftOut};
use vcl_tuner::{Archive, Database, Space};

use crate::db::StoreArgs;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    store: StoreArgs,

    /// Use only the timings of devices whose names hold this text, such as `H100`
    #[arg(
        long,
        value_name = "TEXT",
        default_value = "",
        hide_default_value = true
    )]
    only: String,

    /// Write the model here, in place of putting it to use
    #[arg(long, value_name = "FILE", conflicts_with = "evaluate")]
    out: Option<PathBuf>,

    /// Fit one model to all the devices' timings, and name it after the device that has most
    #[arg(long, conflicts_with = "evaluate")]
    together: bool,

    /// Fit the analytic estimate's constants too, and list those that change
    #[arg(long)]
    refit: bool,

    /// Keep no model: replay the searches on programs and shapes that are held out in turn
    #[arg(long)]
    evaluate: bool,

    /// Judge on the spaces of this store or export, in place of the training data's own
    #[arg(long, value_name = "FILE", requires = "evaluate")]
    test: Option<PathBuf>,

    /// What the judged models see nothing of
    #[arg(long, value_enum, value_name = "PART", default_value_t = Part::Programs, requires = "evaluate")]
    leave_out: Part,

    /// Judge this model as it is, and fit none
    #[arg(long, value_name = "FILE", requires = "test")]
    model: Option<PathBuf>,

    /// How many parts the judged programs are held out in
    #[arg(long, value_name = "N", default_value_t = 4, requires = "evaluate", value_parser = clap::value_parser!(u8).range(1..))]
    folds: u8,

    /// Judge only spaces with at least this many timings, since smaller ones are too easy
    #[arg(long, value_name = "N", default_value_t = 64, requires = "evaluate")]
    least: usize,

    #[cfg(feature = "llvm")]
    #[command(flatten)]
    dynamic: dynamic::DynamicArgs,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    /// The judged programs and shapes
    Programs,
    /// Also the judged family, each in turn
    Family,
    /// Also the judged device and back end, whose timings in the store only calibrate the model
    Device,
}

#[derive(serde::Serialize)]
struct Trained {
    device: String,
    spaces: usize,
    timings: usize,
    path: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    constants: Vec<Change>,
}

impl Trained {
    fn text(&self) -> String {
        let mut text = format!(
            "{}: fitted to {} timings in {} spaces, and wrote {}\n",
            self.device, self.timings, self.spaces, self.path
        );
        if !self.constants.is_empty() {
            text += "\n| Constant | Unit | Built in | Fitted |\n|---|---|--:|--:|\n";
        }
        for change in &self.constants {
            text += &format!(
                "| {} | {} | {:.3e} | {:.3e} |\n",
                change.name, change.unit, change.built_in, change.fitted
            );
        }
        text
    }
}

type ByDevice<'a> = BTreeMap<String, Vec<&'a Space>>;

pub fn run(args: Args) -> Result<ExitCode> {
    let spaces = args.store.open_existing()?.spaces()?;
    #[cfg(feature = "llvm")]
    let spaces = args.dynamic.enrich(spaces, &args.only)?;
    let devices = args.by_device(&spaces);
    ensure!(
        !devices.is_empty() || args.test.is_some(),
        "there are no such timings: run `vcl collect`"
    );
    if args.evaluate {
        args.evaluate(&spaces)?;
    } else {
        args.train(&devices)?;
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn constants(&self) -> ConstantsFit {
        match self.refit {
            true => ConstantsFit::Refit,
            false => ConstantsFit::Keep,
        }
    }

    /// One model serves a device under both back ends, whose timings have much in common.
    fn by_device<'a>(&self, spaces: &'a [Space]) -> ByDevice<'a> {
        let mut devices = ByDevice::new();
        for space in spaces {
            devices
                .entry(space.machine.name.clone())
                .or_default()
                .push(space);
        }
        devices.retain(|name, _| name.contains(&self.only));
        if self.together {
            let mut all = Vec::from_iter(std::mem::take(&mut devices));
            all.sort_by_key(|(_, spaces)| Reverse(spaces.len()));
            let name = all.first().map(|(name, _)| name.clone());
            devices.extend(name.map(|name| {
                (
                    name,
                    all.into_iter().flat_map(|(_, spaces)| spaces).collect(),
                )
            }));
        }
        devices
    }

    fn train(&self, devices: &ByDevice<'_>) -> Result<()> {
        let names = Vec::from_iter(devices.keys().map(String::as_str)).join("; ");
        ensure!(
            self.out.is_none() || devices.len() == 1,
            "--out takes one model: give --together, or use --only to pick from {names}"
        );
        let fit = |(device, spaces): (&String, &Vec<&Space>)| {
            train::fit(spaces, self.constants()).context(device.clone())
        };
        let models = devices.iter().map(fit).collect::<Result<Vec<_>>>()?;
        let mut trained = Vec::new();
        for (model, spaces) in models.iter().zip(devices.values()) {
            let path = match &self.out {
                Some(path) => vcl_files::replace(path, model.to_bytes())
                    .map(|()| path.clone())
                    .with_context(|| format!("cannot write {}", path.display()))?,
                None => install(model)?,
            };
            trained.push(Trained {
                device: model.machine.name.clone(),
                spaces: spaces.len(),
                timings: spaces.iter().map(|space| space.timed().count()).sum(),
                path: path.display().to_string(),
                constants: train::changes(&model.constants),
            });
        }
        if let Some(path) = vcl_tuner::default_path().filter(|_| self.out.is_none()) {
            Database::open_cache(&path)?.clear_predictions()?;
        }
        if self.json {
            return output::json(&trained);
        }
        output::text(&trained.iter().map(Trained::text).collect::<String>())
    }

    fn evaluate(&self, stored: &[Space]) -> Result<()> {
        let held_out = self.test.as_deref().map(Archive::from_file).transpose()?;
        let tests = self.by_device(held_out.as_ref().map_or(stored, |archive| &archive.spaces));
        let read = |path: &PathBuf| {
            let model = || anyhow::Ok(Model::from_bytes(&std::fs::read(path)?)?);
            model().with_context(|| format!("cannot read {}", path.display()))
        };
        let judge = Judge {
            left_out: match self.leave_out {
                Part::Programs => LeftOut::Programs(self.folds.into()),
                Part::Family => LeftOut::Family,
                Part::Device => LeftOut::Device,
            },
            least: self.least,
            constants: self.constants(),
            model: self.model.as_ref().map(read).transpose()?,
        };
        let stored = Vec::from_iter(
            stored
                .iter()
                .filter(|space| space.machine.name.contains(&self.only)),
        );
        let mut evaluations = Vec::new();
        for (device, tests) in tests {
            evaluations.extend(judge.evaluate(&stored, &tests).context(device)?);
        }
        ensure!(
            !evaluations.is_empty(),
            "there are no such timings to judge on"
        );
        match self.json {
            true => output::json(&evaluations),
            false => output::text(
                &evaluations
                    .iter()
                    .map(ToString::to_string)
                    .collect::<String>(),
            ),
        }
    }
}
