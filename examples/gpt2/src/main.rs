//! Continues a text with GPT-2, always taking the likeliest token.
//!
//! ```sh
//! cargo run --release -p gpt2 -- 'The meaning of life is'
//! ```

mod folder;
mod model;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use tokenizers::{DecodeOptions, EncodeOptions};
use vcl::{Device, Float, bf16};

use crate::folder::Folder;
use crate::model::Gpt2;

/// Continues a text with GPT-2, always taking the likeliest token
#[derive(Parser)]
struct Args {
    /// The text to continue
    prompt: String,

    /// A folder, or a name on the Hugging Face Hub such as openai-community/gpt2
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,

    /// How many tokens to add
    #[arg(long, default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..))]
    tokens: u32,

    /// Keep the weights and the cache in bf16
    #[arg(long)]
    bf16: bool,

    /// Write the logits of each added token to this .npy file
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

/// Downloads a model into the hub's cache, unless it is there, and gives its folder.
#[cfg(feature = "hub")]
fn fetch(model: &str) -> Result<PathBuf> {
    let (owner, name) = model
        .split_once('/')
        .context("a name on the hub is OWNER/NAME")?;
    let repository = hf_hub::HFClientSync::new()?.model(owner, name);
    let mut folder = PathBuf::new();
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        folder = repository.download_file().filename(file).send()?;
        folder.pop();
    }
    Ok(folder)
}

#[cfg(not(feature = "hub"))]
fn fetch(_: &str) -> Result<PathBuf> {
    Err(anyhow!("this was built without the feature `hub`"))
}

fn generate<T: Float>(args: &Args, folder: &Folder, prompt: &[u32]) -> Result<Vec<u32>> {
    let device = Device::best()?;
    let mut model = Gpt2::<T>::load(&device, folder.config, folder)?;
    let (start, mut added, mut logits) = (Instant::now(), Vec::new(), Vec::new());
    for nth in 0..args.tokens {
        match nth {
            0 => model.read_prompt(prompt)?,
            _ => model.step()?,
        }
        added.push(model.next_token()?);
        if args.logits.is_some() {
            logits.extend(model.logits().to_vec()?);
        }
    }
    eprintln!(
        "{} tokens in {:.2?} on {device}, with any compiling",
        added.len(),
        start.elapsed()
    );
    if let Some(path) = &args.logits {
        vcl::Matrix::from_row_major(
            &Device::host(),
            added.len(),
            folder.config.vocabulary,
            &logits,
        )?
        .write_npy(path)?;
    }
    Ok(added)
}

fn main() -> Result<()> {
    let args = Args::parse();
    let path = match PathBuf::from(&args.model) {
        path if path.is_dir() => path,
        _ => fetch(&args.model)
            .with_context(|| format!("`{}` is no folder, and cannot be fetched", args.model))?,
    };
    let (folder, file) = (Folder::open(&path)?, path.join("tokenizer.json"));
    let tokenizer = tokenizers::from_file(&file)
        .map_err(|error| anyhow!("cannot read {}: {error}", file.display()))?;
    let encoded = tokenizer
        .encode(args.prompt.as_str(), &EncodeOptions::default())
        .wait();
    let prompt = encoded.map_err(|error| anyhow!(error))?[0].ids().to_vec();
    let most = folder.config.positions;
    ensure!(
        prompt.len() + args.tokens as usize <= most + 1,
        "the prompt has {} tokens, and with {} more the model would have to read over {most}",
        prompt.len(),
        args.tokens
    );
    let added = match args.bf16 {
        true => generate::<bf16>(&args, &folder, &prompt)?,
        false => generate::<f32>(&args, &folder, &prompt)?,
    };
    let text = tokenizer
        .decode(&added, &DecodeOptions::default())
        .map_err(|error| anyhow!(error))?;
    println!("{}{text}", args.prompt);
    Ok(())
}
