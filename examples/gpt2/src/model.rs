//! GPT-2, with a cache of keys and values.

#![allow(non_snake_case)]

use vcl::{Device, Error, Float, Matrix, Program, Result, Scalar, Vector, program, vcl};

/// Attention reads the cache up to a multiple of this many positions, so that its sizes seldom change.
const SPAN_STEP: usize = 256;

vcl::define! {
    fn norm(X, gain, shift, epsilon) {
        let D = X - as_cols(row_mean(X));
        D .* as_cols(rsqrt(row_mean(D .* D) + epsilon)) .* as_rows(gain) + as_rows(shift)
    }

    fn gelu(x) { 0.5 * x .* (1 + tanh(0.7978845608 * (x + 0.044715 * x .* x .* x))) }
}

/// The sizes of a model.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub layers: usize,
    pub heads: usize,
    pub width: usize,
    /// The width inside each feed-forward layer.
    pub inner: usize,
    pub positions: usize,
    pub vocabulary: usize,
    pub epsilon: f64,
}

/// Weights, by their published names and in their published shapes.
pub trait Checkpoint {
    fn matrix(&self, device: &Device, name: &str, shape: [usize; 2]) -> Result<Matrix<f32>>;
    fn vector(&self, device: &Device, name: &str, len: usize) -> Result<Vector<f32>>;
}

struct Linear<T> {
    /// A row for each output.
    W: Matrix<T>,
    b: Vector<T>,
}

struct Norm<T> {
    gain: Vector<T>,
    shift: Vector<T>,
}

struct Block<T> {
    norms: [Norm<T>; 2],
    qkv: Linear<T>,
    mix: Linear<T>,
    up: Linear<T>,
    down: Linear<T>,
    /// The query, the key and the value of each position so far.
    cache: Matrix<T>,
}

/// A model and the text that it has read.
pub struct Gpt2<T> {
    config: Config,
    tokens: Matrix<T>,
    positions: Matrix<T>,
    blocks: Vec<Block<T>>,
    last_norm: Norm<T>,
    /// The positions that the caches hold. `position` is the same on the device.
    len: usize,
    position: Scalar<i64>,
    /// The token to read next.
    token: Scalar<u64>,
    logits: Vector<f32>,
    /// The programs that read one token, and the span that they were made for.
    steps: (Vec<Program>, usize),
}

impl<T: Float> Gpt2<T> {
    pub fn load(device: &Device, config: Config, checkpoint: &impl Checkpoint) -> Result<Self> {
        let Config { width, inner, .. } = config;
        let vector = |name: &str, len| vcl!({ checkpoint.vector(device, name, len)? } as T);
        let table =
            |name: &str, rows| vcl!({ checkpoint.matrix(device, name, [rows, width])? } as T);
        let linear = |name: &str, inputs, outputs| -> Result<_> {
            let W = checkpoint.matrix(device, &format!("{name}.weight"), [inputs, outputs])?;
            Ok(Linear {
                W: vcl!(W.t() as T)?,
                b: vector(&format!("{name}.bias"), outputs)?,
            })
        };
        let norm = |name: &str| -> Result<_> {
            Ok(Norm {
                gain: vector(&format!("{name}.weight"), width)?,
                shift: vector(&format!("{name}.bias"), width)?,
            })
        };
        let block = |n| {
            Ok(Block {
                norms: [norm(&format!("h.{n}.ln_1"))?, norm(&format!("h.{n}.ln_2"))?],
                qkv: linear(&format!("h.{n}.attn.c_attn"), width, 3 * width)?,
                mix: linear(&format!("h.{n}.attn.c_proj"), width, width)?,
                up: linear(&format!("h.{n}.mlp.c_fc"), width, inner)?,
                down: linear(&format!("h.{n}.mlp.c_proj"), inner, width)?,
                cache: Matrix::zeros(device, config.positions, 3 * width)?,
            })
        };
        Ok(Self {
            config,
            tokens: table("wte.weight", config.vocabulary)?,
            positions: table("wpe.weight", config.positions)?,
            blocks: (0..config.layers).map(block).collect::<Result<_>>()?,
            last_norm: norm("ln_f")?,
            len: 0,
            position: Scalar::new(device, 0)?,
            token: Scalar::new(device, 0)?,
            logits: Vector::zeros(device, config.vocabulary)?,
            steps: (Vec::new(), 0),
        })
    }

    /// The logits of the token that follows those it has read.
    pub fn logits(&self) -> &Vector<f32> {
        &self.logits
    }

    /// Waits for the likeliest token to follow, which is the one that [`Self::step`] reads.
    pub fn next_token(&self) -> Result<u32> {
        Ok(self.token.get()? as u32)
    }

    /// The number of heads, what their scores are scaled by, and what a norm adds to a variance.
    fn constants(&self) -> (usize, T, T) {
        let Config {
            heads,
            width,
            epsilon,
            ..
        } = self.config;
        (
            heads,
            T::from_f64(((width / heads) as f64).powf(-0.5)),
            T::from_f64(epsilon),
        )
    }

    /// Forgets all that it has read, and reads a prompt.
    pub fn read_prompt(&mut self, prompt: &[u32]) -> Result<()> {
        let (n, most) = (prompt.len(), self.config.positions);
        if !(1..=most).contains(&n) {
            return Err(Error::Shape(format!(
                "the prompt has {n} tokens, and the model takes 1 to {most}"
            )));
        }
        let (heads, scale, epsilon) = self.constants();
        let ids = Vector::from_slice(self.tokens.device(), prompt)?;
        let mut X = vcl!(self.tokens[ids, ..] + self.positions[..n, ..])?;
        for Block {
            norms: [first, second],
            qkv,
            mix,
            up,
            down,
            cache,
        } in &mut self.blocks
        {
            vcl! {
                cache[..n, ..] = norm!(X, first.gain, first.shift, epsilon) * qkv.W.t() + as_rows(qkv.b);
                let QKV = permute(reshape(cache[..n, ..], n, 3, heads, -1), 1, 2, 0, 3);
                let S = QKV[0, .., .., ..] * QKV[1, .., .., ..].t();
                let P = row_softmax(|h, i, j| select(j <= i, scale * S[h, i, j], -1.0 / 0.0));
                let A = reshape(permute(P * QKV[2, .., .., ..], 1, 0, 2), n, -1);
                X += A * mix.W.t() + as_rows(mix.b);

                let U = gelu!(norm!(X, second.gain, second.shift, epsilon) * up.W.t() + as_rows(up.b));
                X += U * down.W.t() + as_rows(down.b);
            }?;
        }
        self.len = n;
        self.position.set(n as i64 - 1)?;
        let mut last = vcl!(X[n - 1.., ..])?;
        self.predicting(&mut last)?.run()
    }

    /// Reads the likeliest next token.
    pub fn step(&mut self) -> Result<()> {
        let most = self.config.positions;
        if self.len == most {
            return Err(Error::Shape(format!(
                "the model has read its limit of {most} tokens"
            )));
        }
        self.len += 1;
        let span = self.len.next_multiple_of(SPAN_STEP).min(most);
        if self.steps.1 != span {
            self.steps = (self.stepping(span)?, span);
        }
        self.steps.0.iter().try_for_each(Program::run)
    }

    /// The programs that read one token at any position below `span`. The token and its position are on the
    /// device, so the same programs serve step after step, and CUDA replays each as a graph.
    fn stepping(&mut self, span: usize) -> Result<Vec<Program>> {
        let (heads, scale, epsilon) = self.constants();
        let mut X = Matrix::<T>::zeros(self.tokens.device(), 1, self.config.width)?;
        let (mut H, at) = (X.clone(), &self.position);
        let mut programs =
            vec![program!(X[0, ..] = self.tokens[self.token, ..] + self.positions[at, ..])?];
        for Block {
            norms: [first, second],
            qkv,
            mix,
            up,
            down,
            cache,
        } in &mut self.blocks
        {
            programs.push(program! {
                H = norm!(X, first.gain, first.shift, epsilon);
                let own = qkv.W * H[0, ..] + qkv.b;
                cache[at, ..] = own;
                let (Q, KV) = (reshape(own, 3, heads, -1), reshape(cache[..span, ..], span, 3, heads, -1));
                let P = row_softmax(|h, j| select(j <= at, scale * dot(KV[j, 1, h, ..], Q[0, h, ..]), -1.0 / 0.0));
                let A = |h, d| sum(|j| P[h, j] * KV[j, 2, h, d]);
                X[0, ..] += mix.W * flatten(A) + mix.b;

                H = norm!(X, second.gain, second.shift, epsilon);
                X[0, ..] += down.W * gelu!(up.W * H[0, ..] + up.b) + down.b;
            }?);
        }
        programs.push(self.predicting(&mut X)?);
        Ok(programs)
    }

    /// The program that predicts a token from the last position's row, and moves on a position.
    fn predicting(&mut self, X: &mut Matrix<T>) -> Result<Program> {
        let (_, _, epsilon) = self.constants();
        program! {
            X = norm!(X, self.last_norm.gain, self.last_norm.shift, epsilon);
            self.logits = (self.tokens * X[0, ..]) as f32;
            self.token = argmax(self.logits);
            self.position += 1;
        }
    }
}
