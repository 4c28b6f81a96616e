//! The one source of randomness, which a test can seed so that a run can be replayed.

use std::ops::Range;
use std::time::Duration;

use rand::distr::{Distribution, StandardUniform};

#[cfg(test)]
thread_local! {
    pub static SEEDED: std::cell::RefCell<Option<rand::rngs::StdRng>> = const { std::cell::RefCell::new(None) };
}

/// An unguessable value.
pub fn random<T>() -> T
where
    StandardUniform: Distribution<T>,
{
    #[cfg(test)]
    if let Some(value) = SEEDED.with_borrow_mut(|dice| Some(StandardUniform.sample(dice.as_mut()?))) {
        return value;
    }
    rand::random()
}

/// A pause scaled by one of `factors`, so that those who failed together do not try again together.
pub fn jitter(pause: Duration, factors: Range<f64>) -> Duration {
    pause.mul_f64(factors.start + (factors.end - factors.start) * random::<f64>())
}
