//! The inline PTX of sm_80 and later, behind typed helpers: asynchronous copies and `mma.sync`.

use crate::Elem;
use crate::kernel::ir::{Builder, Effect, Ptr, Val, Var};

/// Where `starts` holds, starts to copy `width` elements, which make 4, 8 or 16 bytes, from global to
/// shared memory. Unless `reads` holds too, it reads nothing and writes zeros.
pub(in crate::templates) fn copy_async<'k>(
    to: Ptr<'k>,
    from: Ptr<'k>,
    width: usize,
    starts: Val<'k>,
    reads: Val<'k>,
) {
    let k = starts.builder();
    let bytes = width * from.elem().bytes();
    // Only whole 16-byte copies may pass the first-level cache by.
    let cache = if bytes == 16 { "cg" } else { "ca" };
    let mut text = format!("cp.async.{cache}.shared.global.L2::128B [%0], [%1], {bytes}");
    let mut inputs = vec![to.address(), from.address()];
    let mut operand = |mask: Val<'k>| {
        inputs.push(mask.select(k.constant(Elem::U32, bytes as f64), 0));
        inputs.len() - 1
    };
    if reads.known() != Some(1) {
        text += &format!(", %{}", operand(reads));
    }
    text = match starts.known() {
        Some(1) => format!("{text};"),
        _ => format!(
            "{{ .reg .pred p; setp.ne.u32 p, %{}, 0; @p {text}; }}",
            operand(starts)
        ),
    };
    k.asm(text, Effect::Memory, &[], &inputs);
}

/// Closes a batch of asynchronous copies.
pub(in crate::templates) fn commit_copies(k: &Builder) {
    k.asm("cp.async.commit_group;", Effect::Memory, &[], &[]);
}

/// Waits until at most `pending` of this lane's batches are unfinished.
pub(in crate::templates) fn await_copies(k: &Builder, pending: usize) {
    let text = format!("cp.async.wait_group {pending};");
    k.asm(text, Effect::Memory, &[], &[]);
}

/// A list of `count` operands from `first` on, in braces.
pub(in crate::templates) fn operand_list(first: usize, count: usize) -> String {
    let operands: Vec<_> = (first..first + count).map(|n| format!("%{n}")).collect();
    format!("{{{}}}", operands.join(", "))
}

/// The name of the tensor cores' type for factors of this type.
pub(in crate::templates) fn factor_type(elem: Elem) -> &'static str {
    match elem {
        Elem::F32 => "tf32",
        _ => elem.name(),
    }
}

/// Loads four matrices of 8 lines of 16 bytes, one register of each. Every lane names one line.
pub(in crate::templates) fn load_matrices<'k>(line: Ptr<'k>, transposed: bool) -> [Val<'k>; 4] {
    let address = line.address();
    let k = address.builder();
    let registers = [(); 4].map(|()| k.output("fragment", Elem::U32));
    let order = if transposed { ".trans" } else { "" };
    let text = format!("ldmatrix.sync.aligned.m8n8.x4{order}.shared.b16 {{%0, %1, %2, %3}}, [%4];");
    k.asm(text, Effect::Memory, &registers, &[address]);
    registers.map(Var::get)
}

/// The bits of the TF32 number nearest to an `f32`. The tensor cores would truncate it.
pub(in crate::templates) fn round_to_tf32(value: Val<'_>) -> Val<'_> {
    let k = value.builder();
    let rounded = k.output("rounded", Elem::U32);
    let mode = if k.target().capabilities.tf32_ties_to_even {
        "rn"
    } else {
        "rna"
    };
    let text = format!("cvt.{mode}.tf32.f32 %0, %1;");
    k.asm(text, Effect::Pure, &[rounded], &[value]);
    rounded.get()
}

/// Adds to a block of sums the product of fragments that span `depth` elements of type `elem`.
pub(in crate::templates) fn multiply_add<'k>(
    elem: Elem,
    depth: usize,
    sums: &[Var<'k>],
    left: &[Val<'k>],
    right: &[Val<'k>],
) {
    let k = left[0].builder();
    if elem == Elem::F64 && !k.target().capabilities.tall_f64_fragments && sums.len() == 4 {
        multiply_add(elem, depth, &sums[..2], &left[..1], right);
        return multiply_add(elem, depth, &sums[2..], &left[1..], right);
    }
    let (rows, factor, sum) = (4 * sums.len(), factor_type(elem), sums[0].ty().elem);
    let sum_list = operand_list(0, sums.len());
    let text = format!(
        "mma.sync.aligned.m{rows}n8k{depth}.row.col.{sum}.{factor}.{factor}.{sum} \
         {sum_list}, {}, {}, {sum_list};",
        operand_list(sums.len(), left.len()),
        operand_list(sums.len() + left.len(), right.len()),
    );
    k.asm(text, Effect::Update, sums, &[left, right].concat());
}
