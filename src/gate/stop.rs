//! How an operator stops asks: with a `block` on a server or a principal, or by choosing to `revoke` consent or to
//! `erase` a principal's content.

mod block;
mod erase;
mod revoke;

pub use self::block::{BlockError, Order, Placed};
pub use self::erase::Erasure;
pub(super) use self::revoke::stop_order;
