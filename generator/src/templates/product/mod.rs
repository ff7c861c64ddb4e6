//! Matrix products. Every template cuts the result into tiles ([`tiling`]), sums each over a
//! slice of the depth, and hands the sums to one [`epilogue`].

mod adjust;
mod cpu;
mod epilogue;
mod factor;
mod fragments;
mod mma;
mod pipeline;
pub(super) mod ptx;
mod repack;
mod rules;
mod select;
mod simt;
mod split;
mod tiling;
mod unfolded;
mod wgmma;

pub(super) use cpu::Cpu;
pub(super) use mma::Mma;
pub(super) use simt::Simt;
pub(super) use wgmma::Wgmma;
