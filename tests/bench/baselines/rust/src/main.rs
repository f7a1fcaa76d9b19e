//! The baselines for Rayon and Tokio. The loops are those of `targets/parallel.h`.

use rayon::prelude::*;
use std::error::Error;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

const FUTURES_PER_BATCH: usize = 1000;
const SETTLING_TIME: Duration = Duration::from_millis(20);

/// The number of operations that gave the right result, and the time that all of them took.
type Round = (usize, Duration);

fn mix_bits(value: u64) -> u64 {
    let product = (value ^ (value >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    product ^ (product >> 29)
}

fn compute_even_value(index: usize) -> u64 {
    mix_bits(index as u64)
}

fn compute_uneven_value(index: usize) -> u64 {
    (0..index).fold(index as u64, |value, _| mix_bits(value))
}

fn compute_fibonacci(index: u64) -> u64 {
    if index < 2 {
        return index;
    }
    let (left, right) = rayon::join(
        || compute_fibonacci(index - 1),
        || compute_fibonacci(index - 2),
    );
    left + right
}

fn run_fork_join(count: usize) -> Round {
    let (mut index, mut expected, mut next) = (1, 1, 1);
    while expected + next - 1 <= count as u64 {
        (index, expected, next) = (index + 1, next, expected + next);
    }
    let start = Instant::now();
    let is_right = compute_fibonacci(black_box(index)) == expected;
    (if is_right { count } else { 0 }, start.elapsed())
}

fn run_for(count: usize, length: usize, compute_value: impl Fn(usize) -> u64 + Sync) -> Round {
    let mut values: Vec<u64> = (0..length as u64).collect();
    let start = Instant::now();
    for _ in 0..count {
        black_box(&mut values)
            .par_iter_mut()
            .enumerate()
            .for_each(|(index, value)| *value = value.wrapping_add(compute_value(index)));
    }
    let elapsed = start.elapsed();
    let is_right = values.iter().enumerate().all(|(index, value)| {
        value.wrapping_sub(index as u64) == compute_value(index).wrapping_mul(count as u64)
    });
    (if is_right { count } else { 0 }, elapsed)
}

fn run_reduce(count: usize, length: usize, compute_value: impl Fn(usize) -> u64 + Sync) -> Round {
    let expected = (0..length).map(&compute_value).fold(0, u64::wrapping_add);
    let compute_sum = || {
        (0..black_box(length))
            .into_par_iter()
            .map(&compute_value)
            .reduce(|| 0, u64::wrapping_add)
    };
    let start = Instant::now();
    let right_count = (0..count).filter(|_| compute_sum() == expected).count();
    (right_count, start.elapsed())
}

fn run_countdown(pool: &rayon::ThreadPool, count: usize) -> Round {
    static REMAINING_COUNT: AtomicUsize = AtomicUsize::new(0);

    REMAINING_COUNT.store(count, Ordering::SeqCst);
    let start = Instant::now();
    for _ in 0..count {
        pool.spawn(|| {
            REMAINING_COUNT.fetch_sub(1, Ordering::SeqCst);
        });
    }
    while REMAINING_COUNT.load(Ordering::SeqCst) > 0 {
        thread::sleep(Duration::from_micros(50));
    }
    (count, start.elapsed())
}

fn run_futures(count: usize, workers: usize) -> io::Result<Round> {
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .build()?;
    let start = Instant::now();
    let completed_count = runtime.block_on(async {
        let mut completed_count = 0;
        for first in (0..count).step_by(FUTURES_PER_BATCH) {
            let handles: Vec<_> = (first..count.min(first + FUTURES_PER_BATCH))
                .map(|_| tokio::spawn(async { 1 }))
                .collect();
            for handle in handles {
                completed_count += handle.await?;
            }
        }
        io::Result::Ok(completed_count)
    })?;
    Ok((completed_count, start.elapsed()))
}

fn run_workload(workload: &str, count: usize, workers: usize) -> Result<Round, Box<dyn Error>> {
    if workload == "futures" {
        return Ok(run_futures(count, workers)?);
    }

    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()?;
    if workload == "countdown" {
        return Ok(run_countdown(&pool, count));
    }

    thread::sleep(SETTLING_TIME);
    pool.install(|| match workload {
        "fork-join" => Some(run_fork_join(count)),
        "for-large" => Some(run_for(count, 2_000_000, compute_even_value)),
        "for-small" => Some(run_for(count, 20_000, compute_even_value)),
        "for-short" => Some(run_for(count, 256, compute_even_value)),
        "for-uneven" => Some(run_for(count, 1000, compute_uneven_value)),
        "reduce-large" => Some(run_reduce(count, 2_000_000, compute_even_value)),
        "reduce-small" => Some(run_reduce(count, 20_000, compute_even_value)),
        "reduce-short" => Some(run_reduce(count, 256, compute_even_value)),
        "reduce-uneven" => Some(run_reduce(count, 1000, compute_uneven_value)),
        _ => None,
    })
    .ok_or_else(|| format!("unknown workload {workload:?}").into())
}

fn get_locked_version(package: &str) -> Option<&'static str> {
    let (_, rest) =
        include_str!("../Cargo.lock").split_once(&format!("name = \"{package}\"\nversion = \""))?;
    rest.split('"').next()
}

fn main() -> Result<(), Box<dyn Error>> {
    let package = std::env::args().nth(1).unwrap_or_default();
    let version = get_locked_version(&package).ok_or("usage: baselines rayon|tokio")?;
    println!("{package} {version}");

    for line in io::stdin().lines() {
        let line = line?;
        let [workload, count, workers, _] = line.split(' ').collect::<Vec<_>>()[..] else {
            return Err(format!("malformed request {line:?}").into());
        };
        let count = count.parse()?;
        let (completed_count, elapsed) = run_workload(workload, count, workers.parse()?)?;
        println!(
            "{completed_count} {}",
            elapsed.as_nanos() as f64 / count as f64
        );
    }
    Ok(())
}
