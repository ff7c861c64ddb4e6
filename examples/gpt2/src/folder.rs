//! A model as it is published: `config.json` and `model.safetensors` in one folder.

use std::path::{Path, PathBuf};

use serde_json::Value;
use vcl::{Device, Error, Matrix, Result, Vector};

use super::model::{Checkpoint, Config};

pub struct Folder {
    pub config: Config,
    weights: PathBuf,
    /// What stands before each name. Models that were saved with their head have `transformer.`.
    prefix: &'static str,
}

fn read_config(text: &str) -> Result<Config, String> {
    let json: Value = serde_json::from_str(text).map_err(|error| error.to_string())?;
    let supported = [
        ("model_type", Value::from("gpt2")),
        ("activation_function", "gelu_new".into()),
        ("scale_attn_weights", true.into()),
        ("scale_attn_by_inverse_layer_idx", false.into()),
        ("tie_word_embeddings", true.into()),
    ];
    for (key, value) in supported {
        if let Some(found) = json.get(key).filter(|found| **found != value) {
            return Err(format!("`{key}` is {found}, and only {value} is supported"));
        }
    }
    let size = |key: &str| match json[key].as_u64() {
        Some(size @ 1..=0xff_ffff) => Ok(size as usize),
        _ => Err(format!("`{key}` is {}, and must be a size", json[key])),
    };
    let (width, heads) = (size("n_embd")?, size("n_head")?);
    if width % heads != 0 {
        return Err(format!("{heads} heads do not divide a width of {width}"));
    }
    Ok(Config {
        layers: size("n_layer")?,
        heads,
        width,
        inner: if json["n_inner"].is_null() {
            4 * width
        } else {
            size("n_inner")?
        },
        positions: size("n_positions")?,
        vocabulary: size("vocab_size")?,
        epsilon: json["layer_norm_epsilon"].as_f64().unwrap_or(1e-5),
    })
}

impl Folder {
    pub fn open(folder: &Path) -> Result<Self> {
        let (path, weights) = (folder.join("config.json"), folder.join("model.safetensors"));
        let text = std::fs::read_to_string(&path).map_err(|error| error.to_string());
        let config = text.and_then(|text| read_config(&text));
        let is_prefixed =
            Vector::<f32>::read_named(&Device::host(), &weights, "transformer.ln_f.bias").is_ok();
        Ok(Self {
            config: config
                .map_err(|error| Error::File(format!("cannot read {}: {error}", path.display())))?,
            weights,
            prefix: if is_prefixed { "transformer." } else { "" },
        })
    }

    fn check(&self, name: &str, found: &[usize], wanted: &[usize]) -> Result<()> {
        match found == wanted {
            true => Ok(()),
            false => Err(Error::Shape(format!(
                "`{name}` in {} has the shape {found:?}, and config.json says {wanted:?}",
                self.weights.display()
            ))),
        }
    }
}

impl Checkpoint for Folder {
    fn matrix(&self, device: &Device, name: &str, shape: [usize; 2]) -> Result<Matrix<f32>> {
        let matrix = Matrix::read_named(device, &self.weights, &format!("{}{name}", self.prefix))?;
        self.check(name, &matrix.shape(), &shape).map(|()| matrix)
    }

    fn vector(&self, device: &Device, name: &str, len: usize) -> Result<Vector<f32>> {
        let vector = Vector::read_named(device, &self.weights, &format!("{}{name}", self.prefix))?;
        self.check(name, &[vector.len()], &[len]).map(|()| vector)
    }
}
