//! The example's GPT-2, on a tiny random model in a file, against plain loops in `f64`.

#[path = "../../examples/gpt2/src/folder.rs"]
mod folder;
#[path = "../../examples/gpt2/src/model.rs"]
mod model;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;
use vcl::{Device, Error, Float, assert_close, bf16};

use self::folder::Folder;
use self::model::Gpt2;

const LAYERS: usize = 2;
const HEADS: usize = 2;
const WIDTH: usize = 16;
const POSITIONS: usize = 260;
const VOCABULARY: usize = 37;

/// Each array's shape and elements.
struct Weights(BTreeMap<String, (Vec<usize>, Vec<f32>)>);

impl Weights {
    fn random() -> Self {
        let mut shapes = vec![
            ("wte.weight".to_owned(), vec![VOCABULARY, WIDTH]),
            ("wpe.weight".to_owned(), vec![POSITIONS, WIDTH]),
        ];
        let mut layer = |name: String, shape: &[usize]| {
            shapes.push((format!("{name}.bias"), shape[shape.len() - 1..].to_vec()));
            shapes.push((format!("{name}.weight"), shape.to_vec()));
        };
        layer("ln_f".into(), &[WIDTH]);
        for n in 0..LAYERS {
            layer(format!("h.{n}.ln_1"), &[WIDTH]);
            layer(format!("h.{n}.ln_2"), &[WIDTH]);
            layer(format!("h.{n}.attn.c_attn"), &[WIDTH, 3 * WIDTH]);
            layer(format!("h.{n}.attn.c_proj"), &[WIDTH, WIDTH]);
            layer(format!("h.{n}.mlp.c_fc"), &[WIDTH, 4 * WIDTH]);
            layer(format!("h.{n}.mlp.c_proj"), &[4 * WIDTH, WIDTH]);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let fill = |(name, shape): (String, Vec<usize>)| {
            let centre = f32::from(name.contains("ln_") && name.ends_with("weight"));
            let elements = (0..shape.iter().product())
                .map(|_| centre + 0.8 * (random.f32() - 0.5))
                .collect();
            (name, (shape, elements))
        };
        Self(shapes.into_iter().map(fill).collect())
    }

    fn save(&self, folder: &Path, prefix: &str, width: usize) {
        let (mut header, mut data) = (json!({}), Vec::new());
        for (name, (shape, elements)) in &self.0 {
            let start = data.len();
            data.extend(elements.iter().flat_map(|element| element.to_le_bytes()));
            header[format!("{prefix}{name}")] =
                json!({"dtype": "F32", "shape": shape, "data_offsets": [start, data.len()]});
        }
        let header = header.to_string().into_bytes();
        let file = [&(header.len() as u64).to_le_bytes()[..], &header, &data].concat();
        std::fs::write(folder.join("model.safetensors"), file).unwrap();
        let config = json!({"n_layer": LAYERS, "n_head": HEADS, "n_embd": width, "n_positions": POSITIONS, "vocab_size": VOCABULARY});
        std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
    }

    fn at(&self, name: &str) -> impl Fn(usize) -> f64 + use<'_> {
        let elements = &self.0[name].1;
        |at| elements[at].into()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let (gain, shift) = (
            self.at(&format!("{name}.weight")),
            self.at(&format!("{name}.bias")),
        );
        let mean = x.iter().sum::<f64>() / WIDTH as f64;
        let variance = x.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / WIDTH as f64;
        Vec::from_iter(
            (0..WIDTH).map(|i| (x[i] - mean) / (variance + 1e-5).sqrt() * gain(i) + shift(i)),
        )
    }

    fn linear(&self, name: &str, x: &[f64], outputs: usize) -> Vec<f64> {
        let (w, b) = (
            self.at(&format!("{name}.weight")),
            self.at(&format!("{name}.bias")),
        );
        Vec::from_iter(
            (0..outputs)
                .map(|j| b(j) + (0..x.len()).map(|i| x[i] * w(i * outputs + j)).sum::<f64>()),
        )
    }

    /// The logits that follow each token of a text.
    fn logits(&self, text: &[u32]) -> Vec<Vec<f64>> {
        let (tokens, positions, head) =
            (self.at("wte.weight"), self.at("wpe.weight"), WIDTH / HEADS);
        let mut caches = vec![Vec::new(); LAYERS];
        let read = |(position, &token): (usize, &u32)| {
            let mut x = Vec::from_iter(
                (0..WIDTH)
                    .map(|i| tokens(token as usize * WIDTH + i) + positions(position * WIDTH + i)),
            );
            for (n, cache) in caches.iter_mut().enumerate() {
                cache.push(self.linear(
                    &format!("h.{n}.attn.c_attn"),
                    &self.norm(&format!("h.{n}.ln_1"), &x),
                    3 * WIDTH,
                ));
                let attend = |i: usize| {
                    let own = i / head * head..(i / head + 1) * head;
                    let score = |row: &Vec<f64>| {
                        own.clone()
                            .map(|k| cache[position][k] * row[WIDTH + k])
                            .sum::<f64>()
                    };
                    let weights = Vec::from_iter(
                        cache
                            .iter()
                            .map(|row| (score(row) / (head as f64).sqrt()).exp()),
                    );
                    cache
                        .iter()
                        .zip(&weights)
                        .map(|(row, weight)| weight * row[2 * WIDTH + i])
                        .sum::<f64>()
                        / weights.iter().sum::<f64>()
                };
                let mixed = self.linear(
                    &format!("h.{n}.attn.c_proj"),
                    &Vec::from_iter((0..WIDTH).map(attend)),
                    WIDTH,
                );
                x.iter_mut().zip(mixed).for_each(|(x, change)| *x += change);
                let mut u = self.linear(
                    &format!("h.{n}.mlp.c_fc"),
                    &self.norm(&format!("h.{n}.ln_2"), &x),
                    4 * WIDTH,
                );
                let root = std::f64::consts::FRAC_2_PI.sqrt();
                u.iter_mut()
                    .for_each(|u| *u *= 0.5 + 0.5 * (root * (*u + 0.044715 * u.powi(3))).tanh());
                x.iter_mut()
                    .zip(self.linear(&format!("h.{n}.mlp.c_proj"), &u, WIDTH))
                    .for_each(|(x, change)| *x += change);
            }
            let x = self.norm("ln_f", &x);
            Vec::from_iter(
                (0..VOCABULARY)
                    .map(|token| (0..WIDTH).map(|i| tokens(token * WIDTH + i) * x[i]).sum()),
            )
        };
        text.iter().enumerate().map(read).collect()
    }
}

/// Generates up to the last position, which takes more than one span of the cache.
fn check<T: Float>(
    device: &Device,
    weights: &Weights,
    folder: &Folder,
    tolerance: f64,
) -> vcl::Result<()> {
    let mut model = Gpt2::<T>::load(device, folder.config, folder)?;
    let mut text = Vec::from_iter((0..252).map(|at| at * at % VOCABULARY as u32));
    model.read_prompt(&text)?;
    let mut found = vec![model.logits().to_vec()?];
    while text.len() < POSITIONS {
        text.push(model.next_token()?);
        model.step()?;
        found.push(model.logits().to_vec()?);
    }
    assert!(matches!(model.step(), Err(Error::Shape(_))) && model.read_prompt(&[]).is_err());
    model.read_prompt(&text[..1])?;
    found.push(model.logits().to_vec()?);

    let expected = weights.logits(&text);
    let expected = expected[251..].iter().chain(&expected[..1]).flatten();
    assert_close!(
        found.concat(),
        Vec::from_iter(expected.map(|&it| it as f32)),
        0.0,
        tolerance
    );
    for (logits, &token) in found.iter().zip(&text[252..]) {
        assert!(logits.iter().all(|&logit| logit <= logits[token as usize]));
    }
    Ok(())
}

#[test]
fn its_logits_are_those_of_plain_loops() -> vcl::Result<()> {
    let (weights, place) = (Weights::random(), tempfile::tempdir().unwrap());
    // A CPU's OpenCL compiler would take a minute.
    for device in crate::support::quick_devices() {
        weights.save(place.path(), "", WIDTH);
        check::<f32>(device, &weights, &Folder::open(place.path())?, 2e-5)?;
        weights.save(place.path(), "transformer.", WIDTH);
        check::<bf16>(device, &weights, &Folder::open(place.path())?, 0.1)?;
    }
    Ok(())
}

#[test]
fn a_folder_that_does_not_fit_is_named() {
    let place = tempfile::tempdir().unwrap();
    let refusal = || {
        let folder = Folder::open(place.path());
        let model =
            folder.and_then(|folder| Gpt2::<f32>::load(&Device::host(), folder.config, &folder));
        model.err().unwrap().to_string()
    };
    assert!(refusal().contains("config.json"));
    Weights::random().save(place.path(), "", 2 * WIDTH);
    assert!(refusal().contains("has the shape [37, 16], and config.json says [37, 32]"));
    std::fs::write(
        place.path().join("config.json"),
        r#"{"model_type": "bert"}"#,
    )
    .unwrap();
    assert!(refusal().contains("`model_type` is \"bert\""));
}
