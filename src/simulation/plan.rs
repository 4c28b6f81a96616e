//! What a seed chooses before the run begins.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::catalog::{DELETE, HIDDEN};
use super::faults::{Crash, FAULTS, Fault};
use super::marks;
use crate::config::{Config, Phase, Source};
use crate::flight::Carrier;
use crate::wire::Kind;

pub const SERVERS: [&str; 3] = ["docs", "crm", "mail"];
pub const PRINCIPALS: [&str; 3] = ["ada", "bo", "cy"];
/// Nothing listens on these. They only tell the simulated network whom a connection is for.
pub const WEBHOOK_PORT: u16 = 1;
pub const PROVIDER_PORT: u16 = 2;
const SERVER_PORT: u16 = 3;
/// Each model, with its price in dollars for a million tokens.
pub const MODELS: [(&str, u64); 2] = [("small", 1), ("large", 10)];
/// The `max_output` of the small model, which is less than servers ask for.
pub const SMALL_OUTPUT: u64 = 40;
pub const LOOP_ROUNDS: u32 = 3;
/// Both `approvals.timeout` and `limits.run_time`.
pub const STAGE: Duration = Duration::from_secs(30);

const BOTH: &[Phase] = &[Phase::Request, Phase::Response];
const REVIEWS: [&[Phase]; 5] = [&[], &[], &[Phase::Request], &[Phase::Response], BOTH];
const CARRIERS: &[Carrier] = &[Carrier::Request, Carrier::Result, Carrier::Task];
const PLENTY: u64 = 1_000_000;
/// By how many hours the clocks are wrong in every third seed, in turn.
const CLOCK_ERRORS: [u64; 5] = [401 * 24, 40 * 24, 2, 3650 * 24, 2 * 24];

#[derive(Debug)]
pub struct Plan {
    pub seed: u64,
    pub calls: u32,
    /// The processes that share the ledger.
    pub replicas: usize,
    pub carriers: Vec<Carrier>,
    /// `approvals.hold`. The shorter one is less than most reviews take.
    hold: &'static str,
    pub servers: [Policy; 3],
    /// The ceiling of a day, in millionths of a dollar.
    pub ceiling: u64,
    /// The tokens that each principal has for a day.
    pub principal_tokens: u64,
    /// With none, reviewers watch the queue, and a host on stdio is shown dialogs.
    pub has_webhook: bool,
    /// How many of a thousand chances each fault takes.
    pub faults: Vec<(Fault, u32)>,
    pub crash: Option<Crash>,
    /// How far a clock is off when it is wrong by more than seconds. With `None`, all clocks are right.
    pub clock_error: Option<Duration>,
    /// `ledger.keep.receipts`. Either is far longer than a run.
    keep_receipts: &'static str,
}

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is drawn by itself")]
pub struct Policy {
    pub sampler: &'static str,
    pub elicitor: &'static str,
    sampling_review: &'static [Phase],
    elicitation_review: &'static [Phase],
    pub loop_tokens: u64,
    pub session_tokens: u64,
    pub day_tokens: u64,
    rate: &'static str,
    is_cached: bool,
    /// If so, calls of [`DELETE`] and of every tool that is not read-only are reviewed.
    pub governs_tools: bool,
    /// Whether governed tools are also held to their pins.
    pub pins: bool,
    /// Whether it has the rules and the filters of [`marks`]. The rule on [`DELETE`] then has a quorum of 2.
    pub is_screened: bool,
    pub quorum: Option<usize>,
}

impl Policy {
    pub fn reviews(&self, kind: Kind, phase: Phase) -> bool {
        match kind {
            Kind::Sampling => self.sampling_review.contains(&phase),
            Kind::Elicitation => self.elicitor == "approver" || self.elicitation_review.contains(&phase),
            Kind::Tool => unreachable!("the review of a tool call depends on its tool"),
        }
    }

    fn to_json(&self) -> Value {
        let sampling = json!({
            "answer_with": self.sampler, "review": self.sampling_review, "rate": self.rate,
            "host_price": { "input": 3, "output": 3 }, "cache": self.is_cached.then_some("1m"),
        });
        let elicitation =
            json!({ "answer_with": self.elicitor, "review": self.elicitation_review, "rate": self.rate });
        let budgets = json!({
            "loop": { "rounds": LOOP_ROUNDS, "tokens": self.loop_tokens },
            "session": { "tokens": self.session_tokens },
            "day": { "tokens": self.day_tokens },
        });
        let mut policy = json!({ "sampling": sampling, "elicitation": elicitation, "budgets": budgets, "quorum": self.quorum });
        let mut tool_rules = vec![json!({ "when": format!("tool == '{DELETE}'"), "then": "review" })];
        if self.is_screened {
            policy["rules"] = marks::rules();
            policy["filters"] = marks::filters();
            tool_rules[0]["quorum"] = 2.into();
            tool_rules.insert(0, marks::tool_rule());
        }
        if self.governs_tools {
            policy["tools"] =
                json!({ "review_writes": true, "rules": tool_rules, "hide": [HIDDEN], "pin": self.pins });
        }
        policy
    }
}

impl Plan {
    pub fn stormy(seed: u64) -> Self {
        let dice = &mut StdRng::seed_from_u64(!seed);
        let has_wrong_clocks = seed % 3 == 2;
        let clock_error =
            Duration::from_hours(CLOCK_ERRORS[usize::try_from(seed / 3).unwrap() % CLOCK_ERRORS.len()]);
        let policy = |_| Policy {
            sampler: ["host", "host", "provider", "provider", "auto"].choose(dice).unwrap(),
            elicitor: ["host", "host", "approver"].choose(dice).unwrap(),
            sampling_review: REVIEWS.choose(dice).unwrap(),
            elicitation_review: REVIEWS.choose(dice).unwrap(),
            loop_tokens: *[PLENTY, PLENTY, PLENTY, 200, 900].choose(dice).unwrap(),
            session_tokens: *[PLENTY, PLENTY, PLENTY, 500, 2000].choose(dice).unwrap(),
            day_tokens: *[PLENTY, PLENTY, PLENTY, 1000, 4000].choose(dice).unwrap(),
            rate: ["1000/s", "1000/s", "1000/s", "2/s"].choose(dice).unwrap(),
            is_cached: dice.random_ratio(1, 4),
            governs_tools: dice.random_ratio(2, 3),
            pins: dice.random_ratio(1, 3),
            is_screened: dice.random_ratio(1, 2),
            quorum: *[None, None, None, None, Some(1), Some(2), Some(2), Some(3)].choose(dice).unwrap(),
        };
        Self {
            seed,
            calls: 50,
            carriers: CARRIERS.to_vec(),
            servers: std::array::from_fn(policy),
            replicas: dice.random_range(1..=2),
            ceiling: *[PLENTY, PLENTY, PLENTY, 15_000].choose(dice).unwrap(),
            principal_tokens: *[PLENTY, PLENTY, PLENTY, 1500].choose(dice).unwrap(),
            has_webhook: seed % 4 != 3,
            faults: draw_faults(dice, has_wrong_clocks),
            hold: ["500ms", "4s"].choose(dice).unwrap(),
            crash: None,
            clock_error: has_wrong_clocks.then_some(clock_error),
            keep_receipts: ["7d", "400d"].choose(dice).unwrap(),
        }
    }

    /// No faults and no tight limits. Every stage is reviewed.
    pub fn calm(seed: u64) -> Self {
        let policy = |(sampler, elicitor, governs_tools, quorum)| Policy {
            sampler,
            elicitor,
            sampling_review: BOTH,
            elicitation_review: BOTH,
            loop_tokens: PLENTY,
            session_tokens: PLENTY,
            day_tokens: PLENTY,
            rate: "1000/s",
            is_cached: false,
            governs_tools,
            pins: false,
            is_screened: true,
            quorum,
        };
        let servers = [
            ("host", "host", true, None),
            ("provider", "host", true, Some(2)),
            ("provider", "approver", false, Some(2)),
        ]
        .map(policy);
        Self {
            calls: 30,
            servers,
            replicas: 2,
            ceiling: PLENTY,
            principal_tokens: PLENTY,
            faults: Vec::new(),
            ..Self::stormy(seed)
        }
    }

    /// One calm ask for the model, short enough to be run again for each of its commits.
    pub fn one_ask(carrier: Carrier, sampler: &'static str, crash: Option<Crash>) -> Self {
        let calm = Self::calm(0);
        let servers = calm.servers.clone().map(|policy| Policy {
            sampler,
            governs_tools: false,
            is_screened: false,
            quorum: None,
            ..policy
        });
        Self { calls: 1, replicas: 1, carriers: vec![carrier], hold: "4s", servers, crash, ..calm }
    }

    /// The same for one reviewed tool call. Its server then asks for the host's model, which takes no review.
    pub fn one_reviewed_call(carrier: Carrier, crash: Option<Crash>) -> Self {
        let mut plan = Self::one_ask(carrier, "host", crash);
        for policy in &mut plan.servers {
            policy.governs_tools = true;
            policy.sampling_review = &[];
        }
        plan
    }

    /// The same plan, in which each review takes two people.
    pub fn with_quorum(mut self) -> Self {
        for policy in &mut self.servers {
            policy.quorum = Some(2);
        }
        self
    }

    /// With no faults, reviewers decline nothing, hosts do not lose heart, and loops keep to their budget.
    pub fn is_calm(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn policy(&self, server: &str) -> &Policy {
        &self.servers[SERVERS.iter().position(|name| *name == server).unwrap()]
    }

    pub fn config(&self) -> Config {
        // The tasks of a server that has a URL are the same in every process, unless the host is on stdio.
        let url = format!("http://127.0.0.1:{SERVER_PORT}/mcp");
        let server = |name| json!({ "url": url, "policy": self.policy(name).to_json() });
        let model = |(name, price): (&str, u64)| {
            let (price, most) =
                (json!({ "input": price, "output": price }), (name == "small").then_some(SMALL_OUTPUT));
            json!({ "name": name, "provider": "api", "price": price, "tools": true, "max_output": most })
        };
        let stage = format!("{}s", STAGE.as_secs());
        let webhook = json!({
            "url": format!("http://127.0.0.1:{WEBHOOK_PORT}/hook"), "timeout": "5s",
            "secret": "whsec_c2ltdWxhdGlvbi1zaW11bGF0aW9uLXNpbXVsYXRpb24=",
        });
        let webhook = if self.has_webhook { webhook } else { Value::Null };
        let api = json!({
            "kind": "openai", "base_url": format!("http://127.0.0.1:{PROVIDER_PORT}"), "timeout": "20s", "retries": 1,
        });
        let config = json!({
            "ledger": { "url": "unused.db", "keep": { "receipts": self.keep_receipts } },
            "servers": SERVERS.map(|name| (name.to_owned(), server(name))).into_iter().collect::<Value>(),
            "approvals": { "timeout": stage, "hold": self.hold, "webhook": webhook },
            "limits": { "run_time": stage },
            "policy": { "sampling": { "host_price": { "input": 3, "output": 3 } } },
            "ceiling": {
                "day": { "usd": f64::from(u32::try_from(self.ceiling).unwrap()) / 1e6 },
                "principal": { "day": { "tokens": self.principal_tokens } },
            },
            "providers": { "api": api },
            "models": MODELS.map(model),
        });
        Source::default().parse(&config.to_string(), &|_| None).unwrap()
    }
}

/// Each seed turns some faults off and others up, which reaches states that an even mix would not.
fn draw_faults(dice: &mut StdRng, has_wrong_clocks: bool) -> Vec<(Fault, u32)> {
    let draw = |&(fault, rate): &(Fault, u32)| {
        let factor = if fault.is_of_a_clock() {
            u32::from(has_wrong_clocks)
        } else if fault.needs_right_clocks() && has_wrong_clocks {
            0
        } else {
            *[0, 1, 1, 3].choose(dice).unwrap()
        };
        (fault, rate * factor)
    };
    FAULTS.iter().map(draw).collect()
}
