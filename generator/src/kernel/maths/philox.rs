//! Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011).

use std::ops::BitXor;

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;

/// The four words of a counter under a key, for any kind of 32-bit word. `multiply` gives the low
/// and the high word of a product, and `add` wraps.
#[inline(always)]
pub fn block<W: Copy + BitXor<Output = W>>(
    mut words: [W; 4],
    mut key: [W; 2],
    multiply: impl Fn(W, u32) -> [W; 2],
    add: impl Fn(W, u32) -> W,
) -> [W; 4] {
    for _ in 0..ROUNDS {
        let (a, b) = (
            multiply(words[0], MULTIPLIERS[0]),
            multiply(words[2], MULTIPLIERS[1]),
        );
        words = [
            b[1] ^ words[1] ^ key[0],
            b[0],
            a[1] ^ words[3] ^ key[1],
            a[0],
        ];
        key = [add(key[0], KEY_STEPS[0]), add(key[1], KEY_STEPS[1])];
    }
    words
}

#[inline(always)]
fn halves(wide: u64) -> [u32; 2] {
    [wide as u32, (wide >> 32) as u32]
}

#[inline(always)]
fn on_host(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let multiply = |word, factor| halves(u64::from(word) * u64::from(factor));
    block(counter, key, multiply, u32::wrapping_add)
}

/// The `u64` at a position in a seed's stream, which has two for each counter.
#[inline(always)]
pub fn stream(position: u64, seed: u64) -> u64 {
    let [first, second] = halves(position >> 1);
    let [a, b, c, d] = on_host([first, second, 0, 0], halves(seed));
    let [low, high] = if position & 1 == 0 { [a, b] } else { [c, d] };
    u64::from(low) | u64::from(high) << 32
}

#[cfg(test)]
mod tests {
    /// From `kat_vectors`, in the authors' library Random123.
    #[test]
    fn gives_the_published_known_answers() {
        let zeros = [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8];
        assert_eq!(super::on_host([0; 4], [0; 2]), zeros);
        let ones = [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd];
        assert_eq!(super::on_host([u32::MAX; 4], [u32::MAX; 2]), ones);
        let counter = [0x243f_6a88, 0x85a3_08d3, 0x1319_8a2e, 0x0370_7344];
        let of_pi = [0xd16c_fe09, 0x94fd_cceb, 0x5001_e420, 0x2412_6ea1];
        assert_eq!(super::on_host(counter, [0xa409_3822, 0x299f_31d0]), of_pi);
    }
}
