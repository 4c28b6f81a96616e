//! Evaluates rules, those on asks and those on tool calls alike: the functions that they have, and which one wins.

use std::sync::{Arc, LazyLock};

use cel::common::types::{CelBool, CelString};
use cel::{Context, Env, ExecutionError, RuntimeOptions, Value};
use quick_cache::sync::Cache;
use regex::Regex;

use crate::config::{Condition, Quorum, RuleAction};
use crate::policy::Findings;

/// The most turns of `exists`, `map` and the like in one rule. Nested ones multiply, and the server chooses the lists.
const MAX_ITERATIONS: u64 = 100_000;
const CACHED_PATTERNS: usize = 256;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    // These fail only if the library has a `matches` of its own, which then serves.
    drop(cel::add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>));
    drop(cel::add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>));
    Arc::new(env)
});

/// The library's own would compile the pattern at each call, and so for each message of a history.
fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Result<CelBool, ExecutionError> {
    static COMPILED: LazyLock<Cache<String, Option<Arc<Regex>>>> =
        LazyLock::new(|| Cache::new(CACHED_PATTERNS));
    let pattern: &str = pattern.inner();
    let regex = COMPILED.get(pattern).unwrap_or_else(|| {
        let regex = Regex::new(pattern).ok().map(Arc::new);
        COMPILED.insert(pattern.to_owned(), regex.clone());
        regex
    });
    let regex = regex.ok_or_else(|| ExecutionError::function_error("matches", "the pattern is not valid"))?;
    Ok(regex.is_match(text.inner()).into())
}

/// The functions, with no variable yet.
pub fn context<'a>() -> Context<'a, 'a> {
    Context::with_env(Arc::clone(&ENVIRONMENT))
}

/// `None` if the condition fails. The error is dropped because it may quote a prompt or an argument.
pub fn holds(condition: &Condition, context: &Context<'_, '_>) -> Option<bool> {
    match condition.program.execute(context) {
        Ok(Value::Bool(holds)) => Some(holds),
        _ => None,
    }
}

/// What a list of rules came to.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuleOutcome {
    /// The first rule that holds: its number, counted from 1, and its action.
    pub matched: Option<(usize, RuleAction)>,
    /// Whether a rule before that one failed.
    failed: bool,
}

impl RuleOutcome {
    /// Tries the rules in order. Where one fails, `evaluate` gives the words that follow "rule N" in a warning.
    /// A rule that fails might have held, so `findings` gets its quorum too.
    pub(in crate::policy) fn first_match<'r>(
        rules: impl Iterator<Item = (&'r Condition, RuleAction, Option<Quorum>)>,
        findings: &mut Findings,
        mut evaluate: impl FnMut(&'r Condition) -> Result<bool, String>,
    ) -> Self {
        let mut failed = false;
        for (number, (condition, action, quorum)) in (1..).zip(rules) {
            let holds = evaluate(condition);
            if holds != Ok(false) {
                findings.rule_quorum = findings.rule_quorum.max(quorum);
            }
            match holds {
                Ok(false) => {}
                Ok(true) => return Self { matched: Some((number, action)), failed },
                Err(why) => {
                    findings.warn(format!("rule {number} {why}"));
                    failed = true;
                }
            }
        }
        Self { matched: None, failed }
    }

    /// The number of the rule that refuses.
    pub fn refusing_rule(self) -> Option<usize> {
        match self.matched {
            Some((number, RuleAction::Refuse)) => Some(number),
            _ => None,
        }
    }

    /// A rule that failed might have held, so a later rule may still refuse, but none may waive.
    pub fn requires_review(self) -> bool {
        self.failed || matches!(self.matched, Some((_, RuleAction::Review)))
    }

    pub fn waives_review(self) -> bool {
        !self.failed && matches!(self.matched, Some((_, RuleAction::Allow)))
    }
}
