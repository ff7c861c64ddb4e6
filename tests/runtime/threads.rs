//! Many threads on one device.

use std::sync::Barrier;
use std::thread;

use rayon::prelude::*;
use vcl::{Backend, Device, Vector, vcl};

use crate::support::{Spans, alone, devices};

fn squares(device: &Device, len: usize, value: f32) -> f32 {
    let x = Vector::full(device, len, value).unwrap();
    vcl!(dot(x, x)).unwrap().get().unwrap()
}

#[test]
fn threads_at_one_cold_call_site_compile_once_and_get_their_own_results() {
    alone(|| {
        let compiled = Spans::install("compile");
        for device in devices() {
            let start = Barrier::new(8);
            let work = |value: f32| {
                start.wait();
                for _ in 0..5 {
                    assert_eq!(squares(device, 1 << 14, value), 16_384.0 * value * value);
                }
            };
            thread::scope(|scope| {
                for value in 0..8 {
                    scope.spawn(move || work(value as f32));
                }
            });
            assert_eq!(
                compiled.take(),
                usize::from(device.backend() != Backend::Host)
            );
        }
    });
}

#[test]
fn the_host_can_be_called_from_rayon() {
    let len = 1 << 18;
    let sum = |value: u8| squares(&Device::host(), len, value.into());
    let sums: Vec<_> = (0..6).into_par_iter().map(sum).collect();
    assert_eq!(
        sums,
        [0, 1, 4, 9, 16, 25].map(|square| (square * len) as f32)
    );
}

#[test]
fn timing_and_changes_of_settings_do_not_disturb_other_threads() {
    alone(|| {
        for device in devices() {
            thread::scope(|scope| {
                scope.spawn(|| {
                    for value in (0..50).map(|value| value as f32) {
                        assert_eq!(squares(device, 2, value), 2.0 * value * value);
                    }
                });
                let mut x = Vector::from_slice(device, &[0.0f32]).unwrap();
                for _ in 0..3 {
                    device.time(2, || vcl!(x = 2.0 * x)).unwrap();
                    device.allow_tf32(false);
                    device.trim();
                }
            });
        }
    });
}
