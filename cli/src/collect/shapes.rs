//! The seeded shapes at which a corpus's programs are tried.

use fastrand::Rng;

/// The benchmarks' extents, in rising order, which training must not see.
const RESERVED: [[u64; 3]; 20] = [
    [1, 1, 1 << 24],
    [1, 1, 1 << 26],
    [1, 7, 1 << 22],
    [1, 64, 1 << 18],
    [1, 64, 1 << 20],
    [1, 256, 1 << 18],
    [1, 1024, 1024],
    [1, 2047, 2049],
    [1, 4096, 4096],
    [1, 4096, 11008],
    [1, 8191, 8193],
    [1, 8192, 8192],
    [16, 4096, 4096],
    [64, 64, 1 << 18],
    [64, 8192, 8192],
    [256, 256, 256],
    [1023, 1025, 1027],
    [1024, 1024, 1024],
    [4095, 4097, 4099],
    [4096, 4096, 4096],
];

/// The most elements in an operand of a shape's class. Without a limit, an operand of a skinny
/// product could take 10 GB.
const MAX_OPERAND: u64 = 1 << 28;

/// Shapes of one class share most of their binaries, and compiling costs a hundred times more
/// than timing. So shapes are drawn this many to a class.
pub const SHAPES_PER_CLASS: u32 = 3;

/// The first of a line's ranges is divided by this for a CPU.
const CPU_DIVISOR: u64 = 8;

/// `LEAST..MOST/STEP`: the multiples of the step between two ends, both included.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// The ends, in steps.
    ends: [u64; 2],
    step: u64,
}

impl Range {
    pub fn parse(text: &str) -> Option<Self> {
        let (ends, step) = text.split_once('/').unwrap_or((text, "1"));
        let (least, most) = ends.split_once("..")?;
        let [least, most, step] = [least, most, step]
            .map(|it| it.parse().ok().filter(|it| (1..=MAX_OPERAND).contains(it)));
        let ends = [least?.div_ceil(step?), most? / step?];
        (ends[0] <= ends[1]).then_some(Self { ends, step: step? })
    }

    /// The value at `place`, from 0 to 1, on a logarithmic scale.
    fn at(self, place: f64) -> u64 {
        let [least, most] = self.ends;
        let steps = least as f64 * ((most + 1) as f64 / least as f64).powf(place);
        (steps as u64).clamp(least, most) * self.step
    }
}

/// A size from 0 to 1 for one of some classes, each of which has its own stretch of the range.
fn size_of(class: u32, classes: u32, random: &mut Rng) -> f64 {
    (f64::from(class) + random.f64()) / f64::from(classes)
}

/// `count` values for each of `ranges`. The shapes of a class differ only in the first.
pub fn draw_within(ranges: &[Range], count: u32, cpu: bool, random: &mut Rng) -> Vec<Vec<u64>> {
    let mut first = ranges[0];
    if cpu {
        first.ends = first.ends.map(|end| end.div_ceil(CPU_DIVISOR));
    }
    let mut shapes = Vec::new();
    let classes = count.div_ceil(SHAPES_PER_CLASS);
    for class in 0..classes {
        let size = size_of(class, classes, random);
        let others = Vec::from_iter(ranges[1..].iter().map(|range| range.at(random.f64())));
        let top = first.at(size).next_power_of_two() / first.step;
        let ends = [(top / 2 + 1).max(first.ends[0]), top].map(|end| end.min(first.ends[1]));
        let class = Range { ends, ..first };
        let shape = |_| [&[class.at(random.f64())], &others[..]].concat();
        shapes.extend((0..SHAPES_PER_CLASS).map(shape));
    }
    shapes.truncate(count as usize);
    shapes
}

/// `count` sets of extents for `rank` axes, from small to large.
pub fn draw(rank: usize, count: u32, cpu: bool, random: &mut Rng) -> Vec<[u64; 3]> {
    // A CPU's sweeps share their binaries between classes too.
    let per_class = if cpu && rank < 3 { 1 } else { SHAPES_PER_CLASS };
    let mut shapes = Vec::new();
    let classes = count.div_ceil(per_class);
    for class in 0..classes {
        let size = size_of(class, classes, random);
        let first = allowed(|| extents(rank, size, cpu, random));
        shapes.push(first);
        for _ in 1..per_class {
            shapes.push(allowed(|| in_same_class(first, rank, random)));
        }
    }
    shapes.truncate(count as usize);
    shapes
}

fn allowed(mut draw: impl FnMut() -> [u64; 3]) -> [u64; 3] {
    loop {
        let extents = draw();
        let mut sorted = extents;
        sorted.sort_unstable();
        let largest: u64 = sorted[1..]
            .iter()
            .map(|extent| extent.next_power_of_two())
            .product();
        if largest <= MAX_OPERAND && !RESERVED.contains(&sorted) {
            return extents;
        }
    }
}

/// Extents whose product lies at `size`, from 0 to 1, in a range that suits the device. Half are
/// roughly square and the rest skinny; a third are odd and the rest round.
fn extents(rank: usize, size: f64, cpu: bool, random: &mut Rng) -> [u64; 3] {
    let (least, most) = match (rank, cpu) {
        (3, true) => (20.0, 29.0),
        (3, false) => (22.0, 36.0),
        (_, true) => (15.0, 23.5),
        (_, false) => (14.0, 26.0),
    };
    let log_volume = least + size.powf(0.65) * (most - least);
    let mut logs = vec![log_volume / rank.max(1) as f64; rank];
    if rank > 1 {
        let thinnest = if rank == 3 { 4.0 } else { 2.0 };
        let reach = if random.bool() {
            1.5
        } else {
            logs[0] - thinnest
        };
        let shift = random.f64() * reach;
        logs.iter_mut()
            .for_each(|log| *log += shift / (rank - 1) as f64);
        logs[0] -= shift * rank as f64 / (rank - 1) as f64;
        if rank == 3 {
            let skew = random.f64().powi(2) * (logs[1] - thinnest).min(4.0);
            (logs[1], logs[2]) = (logs[1] - skew, logs[2] + skew);
        }
        random.shuffle(&mut logs);
    }
    let odd = random.u8(..3) == 0;
    let mut extents = [1; 3];
    for (extent, log) in extents.iter_mut().zip(logs) {
        let step = 1 << (log as u32).saturating_sub(random.u32(..4)).max(2);
        let exact = log.exp2() as u64;
        *extent = if odd {
            exact | 1
        } else {
            (exact / step).max(1) * step
        };
    }
    extents
}

/// A shape of the same class, with one extent or more drawn again.
fn in_same_class(mut extents: [u64; 3], rank: usize, random: &mut Rng) -> [u64; 3] {
    let certain = random.usize(..rank.max(1));
    for (axis, extent) in extents.iter_mut().enumerate() {
        let (top, alignment) = (extent.next_power_of_two(), extent.trailing_zeros());
        if top < 16 || (axis != certain && random.bool()) {
            continue;
        }
        let (step, short) = match alignment {
            0..3 => (2 << alignment, 1 << alignment),
            _ => ((top >> random.u32(1..6)).max(8), 0),
        };
        *extent = top - step * random.u64(..top / 2 / step) - short;
    }
    extents
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_share_a_class_and_none_is_a_benchmark_or_huge() {
        let class = |extents: &[u64; 3]| {
            extents.map(|extent| (extent.next_power_of_two(), extent.trailing_zeros().min(3)))
        };
        for rank in 1..=3 {
            let shapes = draw(rank, 3000, false, &mut Rng::with_seed(1));
            for shapes in shapes.chunks(SHAPES_PER_CLASS as usize) {
                assert!(
                    shapes.iter().all(|shape| class(shape) == class(&shapes[0])),
                    "{shapes:?}"
                );
            }
            for mut shape in shapes {
                shape.sort_unstable();
                assert!(!RESERVED.contains(&shape));
                assert!(shape[1] * shape[2] <= MAX_OPERAND, "{shape:?}");
            }
        }
    }
}
