//! Runs cases under chosen profiles, and compares them with the plain evaluator.
//!
//! It works beneath the public interface, so that each nest can have its own profile and
//! tests that run at once share no settings.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use half::{bf16, f16};
use vcl::Device;
use vcl_generator::plan::Fusion;
use vcl_generator::target::Processor;
use vcl_generator::{
    Elem, Nest, Number, Plan, Profile, Program, Shape, Storage, Target, View, bind, templates,
};
use vcl_runtime::{Buffer, Launches, Module};
use vcl_syntax::Tree;

use crate::case::Case;
use crate::devices;
use crate::plain::{self, Cell, Tensor};

/// Follows every buffer, and fills those of results. As a float of any width, it is NaN.
const POISON: u8 = 0xff;
const GUARD_BYTES: usize = 256;

/// How a nest's profile is chosen.
#[derive(Clone)]
pub enum Pick {
    Generic,
    /// From the whole space, with each template as likely as any other.
    Drawn(Rng),
    Forced(String),
    /// These settings for each nest that they fit, and generic profiles for the rest.
    Preferred(&'static str),
}

/// A way to run cases.
#[derive(Clone)]
pub struct Runner {
    pub device: Device,
    pub target: Target,
    pub fusion: Fusion,
    /// Whether programs are simplified, as users' are.
    pub simplifies: bool,
    pub pick: Pick,
    pub modules: Arc<Modules>,
}

/// Compiled routines, by their device, nest and profile, and their source.
type Modules = Mutex<BTreeMap<(String, String), Arc<Module>>>;

/// What a case that passed has shown.
#[derive(Default)]
pub struct Outcome {
    /// The operands afterwards, in order of first mention, and then the closing expressions.
    pub values: Vec<Tensor>,
    /// How many nests each family and template ran.
    pub reached: BTreeMap<String, usize>,
    /// How many elements were assigned, and how many of those the evaluator could bound.
    pub assigned: usize,
    pub bounded: usize,
}

impl Runner {
    pub fn generic(device: &Device) -> Self {
        Self {
            device: device.clone(),
            target: device.runtime().info().target.clone(),
            fusion: Fusion::Resident,
            simplifies: true,
            pick: Pick::Generic,
            modules: Arc::default(),
        }
    }

    /// Random profiles. With an odd seed a CPU draws from the GPU's region, which is the only
    /// way to run those templates without a GPU.
    pub fn drawn(device: &Device, seed: u64) -> Self {
        let mut runner = Self::generic(device);
        runner.pick = Pick::Drawn(Rng::with_seed(seed));
        if seed % 2 == 1 {
            runner.like_a_gpu()
        } else {
            runner
        }
    }

    pub fn like_a_gpu(mut self) -> Self {
        if self.target.is_cpu() {
            self.target.processor = Processor::Gpu;
            // The host is never given a fused formula over pairs, and cannot run one.
            if !devices::compiles(&self.device) {
                self.target.unit_cells = usize::MAX;
            }
            self.target.vector_bytes = 16;
            self.target.max_group_size = self.target.max_group_size.min(256);
            self.target.shared_bytes = self.target.shared_bytes.min(48 << 10);
        }
        self
    }

    pub fn forced(mut self, settings: &str) -> Self {
        self.pick = Pick::Forced(settings.into());
        self
    }

    pub fn plan(&self, case: &Case) -> Plan {
        let (program, _) = bound(case, &case.tree()).unwrap();
        self.plan_of(&program)
    }

    pub fn plan_of(&self, program: &Program) -> Plan {
        match self.simplifies {
            true => vcl_generator::plan(program, &self.target, self.fusion),
            false => vcl_generator::plan_as_written(program, &self.target, self.fusion),
        }
    }

    /// Runs a case that must pass, and that the evaluator must be able to judge throughout.
    #[track_caller]
    pub fn check(&self, case: &Case) -> Outcome {
        let outcome = self.run(case).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(outcome.bounded, outcome.assigned, "too loose: {case}");
        outcome
    }

    pub fn run(&self, case: &Case) -> Result<Outcome, String> {
        let mut profiles = Vec::new();
        self.attempt(case, &mut profiles).map_err(|error| {
            let (device, kind, fusion) = (self.device.id(), self.target.processor, self.fusion);
            let profiles = profiles.join(" ");
            format!("{error}\n  in {case}\n  on {device} as {kind:?}, {fusion:?}, {profiles}")
        })
    }

    /// Runs a case that the plain evaluator cannot judge, and gives its closing expressions.
    #[track_caller]
    pub fn results(&self, case: &Case) -> Vec<Tensor> {
        let run = || -> Result<_, Failure> {
            let tree = case.tree();
            let (program, numbers) = bound(case, &tree)?;
            let launches = self.launches(
                &self.plan_of(&program),
                &mut Vec::new(),
                &mut Outcome::default(),
            )?;
            let mut buffers = HashMap::new();
            for (index, used) in tree.operands.iter().enumerate() {
                let operand = case.operand(&used.name);
                let view = view_of(
                    &operand.value,
                    operand.column_major,
                    Storage::Operand(index),
                );
                buffers.insert(view.storage, self.upload(view, Some(&operand.value))?);
            }
            let results: Vec<_> = program
                .targets()
                .filter(|it| matches!(it.storage, Storage::Result(_)))
                .collect();
            for &view in &results {
                buffers.insert(view.storage, self.upload(view, None)?);
            }
            // SAFETY: each storage has a buffer of its own.
            unsafe { launches.enqueue(|storage| &buffers[&storage], &numbers) }?;
            results
                .into_iter()
                .map(|view| download(&buffers[&view.storage], view, "a result"))
                .collect()
        };
        run().unwrap_or_else(|error| panic!("{error}\n  in {case}\n  on {}", self.device.id()))
    }

    /// Compiles a nest, unless this runner has compiled its equal. All runners share the steps of factorisations.
    fn compile(&self, profile: &Profile, nest: &Nest) -> Result<Arc<Module>, Failure> {
        static STEPS: Modules = Mutex::new(BTreeMap::new());
        let mut routine = templates::build(profile, nest, &self.target)?;
        let is_step = nest.body.is_step;
        let modules = if is_step { &STEPS } else { &*self.modules };
        routine.heading.retain(|_| !is_step);
        // The target may not be the device's own.
        let key = (
            format!(
                "{} {profile} {}",
                self.device.id(),
                nest.body.key(&self.target)
            ),
            vcl_generator::print(&routine, &self.target),
        );
        if let Some(known) = modules.lock().unwrap().get(&key) {
            return Ok(known.clone());
        }
        // SAFETY: a template built the routine, and this is its source.
        let module = unsafe {
            self.device
                .runtime()
                .compile_source(&routine, key.1.clone())
        }?;
        modules.lock().unwrap().insert(key, module.clone());
        Ok(module)
    }

    fn attempt(&self, case: &Case, log: &mut Vec<String>) -> Result<Outcome, Failure> {
        let tree = case.tree();
        let (program, numbers) = bound(case, &tree)?;
        let plan = self.plan_of(&program);
        let mut outcome = Outcome::default();
        let launches = self.launches(&plan, log, &mut outcome)?;

        let mut expected = plain::evaluate(case, &tree);
        for (value, used) in expected.iter_mut().zip(&tree.operands) {
            *value = case.operand(&used.name).in_memory(value);
        }
        let (mut buffers, mut views) = (HashMap::new(), Vec::new());
        for (index, value) in expected.iter().enumerate() {
            let operand = tree.operands.get(index).map(|it| case.operand(&it.name));
            let view = match operand {
                Some(it) => view_of(value, it.column_major, Storage::Operand(index)),
                None => view_of(value, false, Storage::Result(index - tree.operands.len())),
            };
            let buffer = self.upload(view, operand.map(|it| it.in_memory(&it.value)).as_ref())?;
            buffers.insert(view.storage, buffer);
            views.push(view);
        }
        self.supply_parts(&program, &plan, &mut buffers, log, &mut outcome)?;
        let results = program
            .targets()
            .filter(|it| matches!(it.storage, Storage::Result(_)));
        if let Some((found, expected)) = results
            .zip(&views[tree.operands.len()..])
            .find(|(a, b)| a.shape != b.shape)
        {
            return Err(format!(
                "a result's shape is {}, not {}",
                found.shape, expected.shape
            )
            .into());
        }
        // SAFETY: each storage has a buffer of its own.
        unsafe { launches.enqueue(|storage| &buffers[&storage], &numbers) }?;

        for (index, (view, expected)) in views.into_iter().zip(expected).enumerate() {
            let used = tree.operands.get(index);
            let name = used.map_or(format!("{:?}", view.storage), |it| it.name.clone());
            let found = download(&buffers[&view.storage], view, &name)?;
            compare(&name, &found, &expected)?;
            if used.is_none_or(|used| used.written) {
                outcome.assigned += expected.cells.len();
                let bounded = expected.cells.iter().filter(|&&it| it != Cell::Unknown);
                outcome.bounded += bounded.count();
            }
            outcome.values.push(found);
        }
        Ok(outcome)
    }

    pub fn launches(
        &self,
        plan: &Plan,
        log: &mut Vec<String>,
        outcome: &mut Outcome,
    ) -> Result<Launches, Failure> {
        let (device, mut pick) = (self.device.runtime(), self.pick.clone());
        let mut launches = Launches::new(device, &plan.temporaries);
        launches.push_steps(plan, |launches, step| -> Result<(), Failure> {
            let nest = &plan.steps[step].nest;
            let mut reached = nest.body.family().to_string();
            log.push(reached.clone());
            if devices::compiles(&self.device) {
                let profile = pick.profile(nest, &self.target)?;
                *log.last_mut().unwrap() += &format!(".{profile}");
                reached += &format!("/{}/{:?}", profile.template, self.target.processor);
                let module = self.compile(&profile, nest)?;
                // SAFETY: a template built and printed the routine for this planned nest.
                unsafe { launches.push(&module, nest) }?;
            } else {
                // SAFETY: the nest is the planner's.
                unsafe { launches.push_host(nest) }?;
            }
            *outcome.reached.entry(reached).or_default() += 1;
            Ok(())
        })?;
        Ok(launches)
    }

    pub fn upload(&self, view: View, value: Option<&Tensor>) -> Result<Buffer, Failure> {
        let size = view.elem.bytes();
        let mut bytes = vec![POISON; view.shape.count() * size + GUARD_BYTES];
        let cols = view.shape.as_matrix()[1];
        for (at, &cell) in value.iter().flat_map(|it| &it.cells).enumerate() {
            let place = &mut bytes[offset(view, at / cols, at % cols)..][..size];
            place.copy_from_slice(&encode(cell, view.elem).to_le_bytes()[..size]);
        }
        let buffer = self.device.runtime().alloc(bytes.len())?;
        buffer.write(0, &bytes)?;
        Ok(buffer)
    }
}

pub type Failure = Box<dyn std::error::Error>;

impl Pick {
    fn profile(&mut self, nest: &Nest, target: &Target) -> Result<Profile, Failure> {
        Ok(match self {
            Self::Generic => templates::generic(nest, target)?,
            Self::Forced(settings) => templates::resolve(&settings.parse()?, nest, target)?,
            Self::Preferred(settings) => templates::resolve(&settings.parse()?, nest, target)
                .or_else(|_| templates::generic(nest, target))?,
            Self::Drawn(rng) => {
                // A nest that has no generic profile is a failure in itself.
                templates::generic(nest, target)?;
                let mut by_template = BTreeMap::<_, Vec<_>>::new();
                for profile in templates::space(nest, target) {
                    by_template
                        .entry(profile.template)
                        .or_default()
                        .push(profile);
                }
                let profiles = rng.choice(by_template.into_values()).unwrap();
                rng.choice(profiles).unwrap()
            }
        })
    }
}

/// Storage `n` is the tree's operand `n`. Numbers leave gaps.
fn bound(case: &Case, tree: &Tree) -> Result<(Program, Vec<Number>), Failure> {
    let (mut operands, mut numbers) = (Vec::new(), Vec::new());
    for (index, used) in tree.operands.iter().enumerate() {
        let operand = case.operand(&used.name);
        let (value, storage) = (&operand.value, Storage::Operand(index));
        operands.push(if operand.is_number {
            let elem = value.elem.compute();
            let bits = encode(value.cells[0], elem);
            numbers.push(Number { elem, bits });
            bind::Operand::Number(value.elem)
        } else if let Some(sparse) = operand.sparse_operand(storage) {
            bind::Operand::Sparse(sparse)
        } else {
            bind::Operand::View(view_of(value, operand.column_major, storage))
        });
    }
    Ok((bind::bind(tree, &operands, &[], &[])?, numbers))
}

fn view_of(value: &Tensor, column_major: bool, storage: Storage) -> View {
    let dense = |shape| View::dense(storage, value.elem, shape);
    match *value.shape() {
        [rows, cols] if column_major => dense(Shape::Matrix(cols, rows)).transposed(),
        _ => dense(Shape::of(value.shape())),
    }
}

fn offset(view: View, i: usize, j: usize) -> usize {
    // A tensor is dense, and its rows are all its axes but the last.
    let strides = &view.strides[view.shape.rank().saturating_sub(2)..];
    (i * strides[0] + j * strides[1]) * view.elem.bytes()
}

fn encode(cell: Cell, elem: Elem) -> u64 {
    let real = match cell {
        Cell::Int(value) => return value as u64 & u64::MAX >> (64 - 8 * elem.bytes()),
        Cell::Real(value, _) => value,
        _ => f64::NAN,
    };
    match elem {
        Elem::F16 => f16::from_f64(real).to_bits().into(),
        Elem::Bf16 => bf16::from_f64(real).to_bits().into(),
        Elem::F32 => (real as f32).to_bits().into(),
        _ => real.to_bits(),
    }
}

fn download(buffer: &Buffer, view: View, name: &str) -> Result<Tensor, Failure> {
    let (elem, size) = (view.elem, view.elem.bytes());
    let mut bytes = vec![0; view.shape.count() * size + GUARD_BYTES];
    buffer.read(0, &mut bytes)?;
    if !bytes.ends_with(&[POISON; GUARD_BYTES]) {
        return Err(format!("a kernel wrote past the end of {name}").into());
    }
    let shape = &view.shape.extents();
    Ok(Tensor::from_fn(elem, shape, |i, j| {
        let mut word = [0; 8];
        word[..size].copy_from_slice(&bytes[offset(view, i, j)..][..size]);
        let bits = u64::from_le_bytes(word);
        match elem {
            Elem::F16 => Cell::real(f16::from_bits(bits as u16).into()),
            Elem::Bf16 => Cell::real(bf16::from_bits(bits as u16).into()),
            Elem::F32 => Cell::real(f32::from_bits(bits as u32).into()),
            Elem::F64 => Cell::real(f64::from_bits(bits)),
            _ => Cell::Int(bits.into()).stored(elem),
        }
    }))
}

fn compare(name: &str, found: &Tensor, expected: &Tensor) -> Result<(), String> {
    let pairs = found.cells.iter().zip(&expected.cells).enumerate();
    let mut wrong = pairs.filter(|(_, (found, expected))| !expected.admits(**found));
    let Some((at, (found_cell, expected))) = wrong.next() else {
        return Ok(());
    };
    let (cols, count) = (
        found.shape().iter().skip(1).next_back().unwrap_or(&1),
        1 + wrong.count(),
    );
    let (i, j, all) = (at / cols, at % cols, found.cells.len());
    Err(format!(
        "{name}[{i}, {j}] is {found_cell}, not {expected} ({count} of {all} are wrong)"
    ))
}
