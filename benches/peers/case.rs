//! Workloads, and sets of random operands for them.

use std::cell::{OnceCell, RefCell};
use std::ffi::c_void;
use std::sync::OnceLock;

use vcl::{ArrayType, Device, DynArray, ElementType, Layout, Operand, Program, bf16, f16};
use vcl_generator::{Elem, Shape};

use crate::Result;
use crate::harness::Row;

/// Calls rotate over this many bytes of operands, which overflow any last-level cache.
const ROTATED_BYTES: usize = 200_000_000;
const MOST_SETS: usize = 64;

/// Operands repeat a block of noise of this prime length.
const NOISE_LEN: usize = 1_000_003;

/// Statements, and the dense row-major operands that they run on.
pub struct Case {
    pub name: String,
    pub text: &'static str,
    pub elem: Elem,
    /// The first is the target that is compared with the peers'.
    pub operands: Vec<(&'static str, Shape)>,
}

/// One set of a case's operands.
pub struct Set(Vec<(&'static str, Elem, RefCell<DynArray>)>);

/// A case's sets on one device, made when a benchmark first needs them.
pub struct Sets<'a> {
    pub case: &'a Case,
    pub device: Device,
    sets: OnceCell<Vec<Set>>,
}

impl Case {
    pub fn set_count(&self) -> usize {
        let bytes: usize = self
            .operands
            .iter()
            .map(|(_, shape)| shape.count() * self.elem.bytes())
            .sum();
        ROTATED_BYTES.div_ceil(bytes).min(MOST_SETS)
    }

    pub fn on(&self, device: &Device) -> Sets<'_> {
        Sets {
            case: self,
            device: device.clone(),
            sets: OnceCell::new(),
        }
    }
}

impl Sets<'_> {
    /// The case's row in a suite's table.
    pub fn row(&self, suite: &'static str) -> Row<'_> {
        Row {
            suite,
            device: &self.device,
            case: &self.case.name,
        }
    }

    pub fn get(&self) -> &[Set] {
        self.sets.get_or_init(|| {
            (0..self.case.set_count())
                .map(|_| self.make().expect("the operands fit"))
                .collect()
        })
    }

    fn make(&self) -> Result<Set> {
        let (elem, mut operands) = (self.case.elem, Vec::new());
        for (index, &(name, shape)) in self.case.operands.iter().enumerate() {
            let element_type = ElementType::from_name(elem.name()).expect("the library has it");
            let extents = &shape.extents()[..shape.rank()];
            let array_type = ArrayType::new(element_type, extents, Layout::RowMajor);
            let mut array = DynArray::zeros(&self.device, &array_type)?;
            fill(&mut array, &noise(elem)[index * 1009 * elem.bytes()..])?;
            operands.push((name, elem, RefCell::new(array)));
        }
        Ok(Set(operands))
    }

    /// The case's program on each set.
    pub fn programs(&self) -> Vec<Program> {
        let program = |set: &Set| {
            let operands = set
                .0
                .iter()
                .map(|(name, _, array)| (*name, Operand::from(&mut *array.borrow_mut())));
            Program::parse(self.case.text, operands).expect("the case is well formed")
        };
        self.get().iter().map(program).collect()
    }
}

impl Set {
    /// An operand's device pointer, `cl_mem` or host pointer.
    pub fn raw(&self, name: &str) -> *mut c_void {
        let (.., array) = self
            .0
            .iter()
            .find(|operand| operand.0 == name)
            .expect("the case has this operand");
        array.borrow().raw().memory()
    }

    /// Runs `call` on the first values of the target, and gives those that it leaves there.
    pub fn outcome(&self, call: impl FnOnce()) -> Result<Vec<f64>> {
        let (_, elem, array) = &self.0[0];
        let noise = noise(*elem);
        fill(&mut array.borrow_mut(), noise)?;
        call();
        let mut bytes = array.borrow().to_bytes()?;
        bytes.truncate(noise.len());
        let value = |bytes: &[u8]| match (elem, bytes) {
            (Elem::F16, &[low, high]) => f16::from_le_bytes([low, high]).to_f64(),
            (Elem::Bf16, &[low, high]) => bf16::from_le_bytes([low, high]).to_f64(),
            (Elem::F32, _) => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
            _ => f64::from_le_bytes(bytes.try_into().unwrap()),
        };
        Ok(bytes.chunks(elem.bytes()).map(value).collect())
    }
}

/// Overwrites an array with repeats of `block`.
fn fill(array: &mut DynArray, block: &[u8]) -> Result {
    let len = array.array_type().bytes();
    let bytes = block[..block.len().min(len)].repeat(len.div_ceil(block.len()));
    Ok(array.copy_from_bytes(&bytes[..len])?)
}

/// Floats that are uniform in (-1, 1).
fn noise(elem: Elem) -> &'static [u8] {
    static MADE: [OnceLock<Vec<u8>>; 4] = [const { OnceLock::new() }; 4];
    let floats = [Elem::F16, Elem::Bf16, Elem::F32, Elem::F64];
    let index = floats.iter().position(|&float| float == elem);
    MADE[index.expect("cases are of floats")].get_or_init(|| make_noise(elem))
}

fn make_noise(elem: Elem) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut bytes = Vec::new();
    for value in (0..NOISE_LEN).map(|_| 2.0 * random.f64() - 1.0) {
        match elem {
            Elem::F16 => bytes.extend(f16::from_f64(value).to_le_bytes()),
            Elem::Bf16 => bytes.extend(bf16::from_f64(value).to_le_bytes()),
            Elem::F32 => bytes.extend((value as f32).to_le_bytes()),
            _ => bytes.extend(value.to_le_bytes()),
        }
    }
    bytes
}
