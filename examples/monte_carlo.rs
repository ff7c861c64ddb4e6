//! The price of a European call option by Monte Carlo, against the formula of Black and Scholes.

use vcl::{Device, Scalar, vcl};

const PATHS: usize = 50_000;
const BATCHES: usize = 8;
const SPOT: f32 = 100.0;
const STRIKE: f32 = 105.0;
/// Over the one year to expiry.
const RATE: f32 = 0.03;
const VOLATILITY: f32 = 0.2;

/// No path is stored: each is drawn, priced and summed in one kernel.
pub fn run(device: &Device) -> vcl::Result<()> {
    let (mut first, mut second) = (Scalar::new(device, 0f32)?, Scalar::new(device, 0f32)?);

    let (standard_error, exact) = vcl! {
        let drift = RATE - 0.5 * VOLATILITY * VOLATILITY;
        for batch in 0..BATCHES {
            let price = SPOT * exp(drift + VOLATILITY * normal(PATHS, batch as u64));
            let payoff = exp(-RATE) * relu(price - STRIKE);
            first += mean(payoff) / BATCHES as f32;
            second += mean(payoff .* payoff) / BATCHES as f32;
        }

        fn phi(x) { 0.5 * erfc(-x / sqrt(2)) }
        let d = (log(SPOT / STRIKE) + drift) / VOLATILITY;
        (
            sqrt((second - first * first) / {PATHS * BATCHES} as f32),
            SPOT * phi(d + VOLATILITY) - STRIKE * exp(-RATE) * phi(d),
        )
    }?;

    let (estimate, standard_error, exact) = (first.get()?, standard_error.get()?, exact.get()?);
    println!("{estimate:.3} ± {standard_error:.3}, and exactly {exact:.3}");
    assert!(standard_error < 0.03 && (estimate - exact).abs() < 4.0 * standard_error);
    Ok(())
}

fn main() -> vcl::Result<()> {
    run(&Device::best()?)
}
