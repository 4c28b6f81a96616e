//! What a command says of the config that it wants.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{Provider, ToolPattern, Upstream};

/// The name of the provider that `--base-url` gives.
pub(super) const OWN_PROVIDER: &str = "base-url";

/// Where a config comes from: an optional file, and the flags that override it.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Source {
    pub file: Option<PathBuf>,
    /// Where the file was looked for, if not in the user's config folder.
    pub config_dir: Option<PathBuf>,
    /// Where the ledger is kept unless the config says, in place of the user's state folder.
    pub state_dir: Option<PathBuf>,
    /// Values for the config's variables, which come before the environment's.
    pub variables: BTreeMap<String, String>,
    /// A server from the command line, with its name if it was given one. It replaces the file's servers.
    pub server: Option<(Option<String>, Upstream)>,
    /// A model from the command line, which then answers all sampling. It replaces the file's models.
    pub model: Option<(String, Provider)>,
    pub review: bool,
    pub no_review: bool,
    /// Added to every server's `policy.tools.review`.
    pub review_tools: Vec<ToolPattern>,
    pub review_writes: bool,
    pub headless: bool,
    pub observe: bool,
    /// The command is `assent serve`, where every host that reaches the port shares the servers' credentials.
    pub is_serving: bool,
    pub needs: Needs,
}

/// Which of the config's values a command cannot do without.
#[derive(Clone, Debug, Default)]
pub enum Needs {
    #[default]
    Everything,
    /// The command talks to no peer, so its user need not hold the credentials that the config names.
    NoSecrets,
    /// `assent run` or `assent login`, with the name of its server in the config if it was given one.
    OneServer(Option<String>),
}
