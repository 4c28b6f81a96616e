//! The inbox: the pages on which people review asks and tool calls, and see what has happened.
//!
//! Pages are rendered here and work as plain HTML. The scripts in `assets` only add to them. Every
//! link is relative, so the pages work under whatever prefix a proxy gives them.
//!
//! - The way in: `routes` names each page, `address` reads a path, `sign_in` takes what the `sign_in_form` leads to,
//!   and a `visit` is a request whose sender is known.
//! - The lists: `queue`, `history`, `consent`, `tools`, `blocks`, and `spend` with its `chart`.
//! - One `approval`: its `content` or `tool_call`, its `form` or `edit`, and `decide`, which takes what is posted.
//! - What they are made of: `document`, `layout`, `show`, and the `marks` in a peer's text.

mod address;
mod approval;
mod blocks;
mod chart;
mod consent;
mod content;
mod decide;
mod document;
mod edit;
mod form;
mod history;
mod layout;
mod marks;
mod queue;
mod routes;
mod show;
mod sign_in;
mod sign_in_form;
mod spend;
mod tool_call;
mod tools;
mod visit;

pub use self::routes::routes;
