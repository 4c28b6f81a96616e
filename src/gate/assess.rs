//! The checks that depend on the ledger, and so run in a transaction: a `request`'s route and grants, and its
//! `budget`. They only read.

mod budget;
mod request;

pub use self::budget::{allowance, principal_budgets};
pub(super) use self::request::{Assessed, Assessor, Halt, grant_key};
