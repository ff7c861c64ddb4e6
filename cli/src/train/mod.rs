//! `vcl train`: fits a ranking model to stored timings, or judges how well one would do.

#[cfg(feature = "llvm")]
mod dynamic;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use vcl_tuner::rank::install;
use vcl_tuner::train::{self, Change, ConstantsFit, Evaluation};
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

    /// Fit the analytic estimate's constants too, and list those that change
    #[arg(long)]
    refit: bool,

    /// Keep no model: replay the searches on programs and shapes that are held out in turn
    #[arg(long)]
    evaluate: bool,

    /// Judge on the spaces of this store or export, in place of the training data's own
    #[arg(long, value_name = "FILE", requires = "evaluate")]
    test: Option<PathBuf>,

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
        !devices.is_empty(),
        "there are no such timings: run `vcl collect`"
    );
    if args.evaluate {
        args.evaluate(&devices)?;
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
        devices
    }

    fn train(&self, devices: &ByDevice<'_>) -> Result<()> {
        let names = Vec::from_iter(devices.keys().map(String::as_str)).join("; ");
        ensure!(
            self.out.is_none() || devices.len() == 1,
            "--out takes one model: use --only to pick from {names}"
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

    fn evaluate(&self, devices: &ByDevice<'_>) -> Result<()> {
        let held_out = self.test.as_deref().map(Archive::from_file).transpose()?;
        let held_out = held_out
            .as_ref()
            .map(|archive| self.by_device(&archive.spaces));
        let tests = held_out.as_ref().unwrap_or(devices);
        let judge = |(device, tests): (&String, &Vec<_>)| {
            let training = devices.get(device).map_or(&[][..], Vec::as_slice);
            Evaluation::of(
                training,
                tests,
                self.folds.into(),
                self.least,
                self.constants(),
            )
            .context(device.clone())
        };
        let evaluations = tests.iter().map(judge).collect::<Result<Vec<_>>>()?;
        let evaluations: Vec<_> = evaluations.into_iter().flatten().collect();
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
