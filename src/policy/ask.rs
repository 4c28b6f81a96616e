//! The checks on an ask, in their order: allowed, negotiated, well formed, paired, filtered.

use std::fmt;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::capabilities::not_negotiated;
use super::form::Form;
use super::link::Link;
use super::routing::{Need, Routed};
use super::{Capabilities, Findings, estimate, filter, pairing, sampling, secret};
use crate::config::{Answerer, ElicitationPolicy, Phase, Policy, Terms};
use crate::cost::{Cost, Tokens};
use crate::id::Digest;
use crate::text::{Visible, count, named_enum};
use crate::wire::{Kind, Node, Reason, Refusal, splice};

/// An ask that passed, as it will be sent.
#[derive(Clone, Debug)]
pub struct CheckedAsk {
    pub params: Bytes,
    pub profile: Profile,
}

/// What the later stages need to know about an ask. The prompt is not in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Profile {
    pub kind: Kind,
    pub class: Class,
    pub route: Route,
    /// Of the params as they will be sent.
    pub digest: Digest,
    /// The same without `_meta`, by which a parked ask is known again.
    pub fingerprint: Digest,
    /// What is asked, to follow the server's name: "asks the model for…".
    pub summary: String,
    pub findings: Findings,
    pub expect: Expect,
    pub input: Tokens,
    pub max_tokens: Tokens,
    /// The most that it can cost.
    pub ceiling: Cost,
    pub tool_turns: u32,
    /// The digest of the tool uses in the last tool turn.
    pub last_turn: Option<Digest>,
    /// Where a provider answers: what routing needs to know, until the ask is routed.
    pub need: Option<Box<Need>>,
    pub routed: Option<Box<Routed>>,
}

impl Profile {
    /// The model that is proposed, where a provider answers.
    pub fn model(&self) -> Option<&String> {
        self.routed.as_ref()?.model.as_ref()
    }

    /// What the host's answer costs. The model is held to `maxTokens`, so an estimate above that is too high.
    pub fn cost(&self, output: Tokens, policy: &Policy) -> Cost {
        match self.kind {
            Kind::Sampling => Cost::new(self.input, output.min(self.max_tokens), policy.sampling.host_price),
            Kind::Elicitation => Cost::default(),
        }
    }
}

/// What an answer is checked against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Expect {
    pub tools: Vec<String>,
    pub form: Option<Form>,
    /// The digests of the credentials that the server put in the ask itself.
    pub credentials: Vec<Digest>,
}

named_enum! {
    /// Who is to answer.
    pub enum Route {
        Host = "host",
        Approver = "approver",
        Provider = "provider",
    }
}

/// The asks that one grant covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Sampling,
    /// Sampling with one exact tool set.
    Tools(Digest),
    Form,
    /// Links to one origin.
    Url(String),
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sampling => f.write_str("sampling"),
            Self::Tools(digest) => write!(f, "tools:{}", digest.short(32)),
            Self::Form => f.write_str("form"),
            Self::Url(origin) => write!(f, "url:{origin}"),
        }
    }
}

pub fn check_ask(
    terms: &Terms,
    host: Capabilities,
    kind: Kind,
    params: &Bytes,
) -> Result<CheckedAsk, Refusal> {
    let policy = &terms.policy;
    if !policy.allows(kind) {
        let refusal = Reason::NotAllowed.because(format!("{kind} is not allowed for this server"));
        return Err(refusal.key(format!("policy.{kind}.allow")));
    } else if params.len() > terms.limits.ask.0 {
        return Err(Refusal::too_large("the size of the ask in bytes", terms.limits.ask.0, "limits.ask"));
    }

    let mut findings = Findings::default();
    let ask = Node::parse(params)?;
    if !ask.is_object() {
        return Err(malformed("its params are not an object"));
    }
    ask.spells(&["task"])?;
    let (route, lowered) = match kind {
        Kind::Sampling => sampling::check(&ask, terms, host, &mut findings)?,
        Kind::Elicitation => (route_elicitation(&ask, &policy.elicitation, host)?, Vec::new()),
    };
    // The shape is refused before the content is.
    let described = describe(&ask, terms, kind, route, findings.clone())?;

    let filtered = filter::apply(&ask, policy, Phase::Request, filter::Credentials::Note, &mut findings)?;
    let mut edited = filtered.redacted.unwrap_or_else(|| params.clone());
    for (name, value) in &lowered {
        edited = splice::set(&edited, &[name], value);
    }
    // assent strips the capability for task-augmented asks, so this one is answered like any other.
    if ask.get("task").is_some() {
        edited = splice::remove(&edited, &["task"]);
    }
    let mut profile = if edited.as_ptr() == params.as_ptr() {
        described
    } else {
        // The loop is known by the tool uses as the server sent them, whatever was redacted in them.
        let last_turn = described.last_turn;
        Profile { last_turn, ..describe(&Node::parse(&edited)?, terms, kind, route, Findings::default())? }
    };
    findings.warnings.into_iter().for_each(|warning| profile.findings.warn(warning));
    profile.findings = Findings { warnings: profile.findings.warnings, ..findings };
    profile.expect.credentials = filtered.credentials;
    Ok(CheckedAsk { params: edited, profile })
}

/// For an ask that only the host can take, whatever `answer_with` says.
pub fn route_to_host(profile: &mut Profile, host: Capabilities) -> Result<(), Refusal> {
    let route = std::mem::replace(&mut profile.route, Route::Host);
    match profile.class {
        _ if route == Route::Provider => Err(not_negotiated(&["sampling", "tools"])),
        Class::Url(_) if !host.url => Err(not_negotiated(&["elicitation", "url"])),
        Class::Form if !host.form => Err(not_negotiated(&["elicitation", "form"])),
        _ => Ok(()),
    }
}

pub(super) fn malformed(why: impl fmt::Display) -> Refusal {
    Reason::Malformed.because(format!("the ask is malformed: {why}"))
}

fn is_link(ask: &Node<'_>) -> Result<bool, Refusal> {
    ask.spells(&["mode", "message", "url", "requestedSchema"])?;
    match ask.get("mode").map(Node::text).as_ref().map(Option::as_deref) {
        None | Some(Some("form")) => Ok(false),
        Some(Some("url")) => Ok(true),
        Some(_) => Err(malformed("`mode` must be \"form\" or \"url\"")),
    }
}

fn route_elicitation(
    ask: &Node<'_>,
    policy: &ElicitationPolicy,
    host: Capabilities,
) -> Result<Route, Refusal> {
    let (mode, declared) = if is_link(ask)? { ("url", host.url) } else { ("form", host.form) };
    match (policy.answer_with, declared) {
        (Answerer::Approver, _) | (Answerer::Auto, false) => Ok(Route::Approver),
        (_, true) => Ok(Route::Host),
        (Answerer::Host, false) => Err(not_negotiated(&["elicitation", mode])),
    }
}

fn describe(
    ask: &Node<'_>,
    terms: &Terms,
    kind: Kind,
    route: Route,
    findings: Findings,
) -> Result<Profile, Refusal> {
    let digest = ask.digest();
    let mut profile = Profile {
        kind,
        class: Class::Sampling,
        route,
        digest,
        fingerprint: if ask.get("_meta").is_some() { ask.digest_without(&["_meta"]) } else { digest },
        summary: String::new(),
        findings,
        expect: Expect::default(),
        input: Tokens(0),
        max_tokens: Tokens(0),
        ceiling: Cost::default(),
        tool_turns: 0,
        last_turn: None,
        need: None,
        routed: None,
    };
    match kind {
        Kind::Sampling => describe_sampling(ask, terms, &mut profile)?,
        Kind::Elicitation => describe_elicitation(ask, &terms.policy.elicitation, &mut profile)?,
    }
    Ok(profile)
}

fn describe_sampling(ask: &Node<'_>, terms: &Terms, profile: &mut Profile) -> Result<(), Refusal> {
    (profile.tool_turns, profile.last_turn) = pairing::check(sampling::messages(ask))?;
    profile.input = estimate::ask(ask);
    profile.max_tokens = sampling::max_tokens(ask)?;
    profile.ceiling = profile.cost(profile.max_tokens, &terms.policy);
    profile.need = (profile.route == Route::Provider).then(|| Box::new(Need::read(ask, profile.max_tokens)));
    profile.summary = format!("asks the model for up to {} tokens", profile.max_tokens);
    let tools = sampling::tools(ask);
    if !tools.is_empty() {
        let mut digests: Vec<_> = tools.iter().map(Node::digest).collect();
        digests.sort_unstable();
        profile.class = Class::Tools(Digest::of_parts(digests));
        profile.expect.tools =
            tools.iter().filter_map(|tool| tool.get_text("name")).map(Into::into).collect();
        profile.summary = format!("{}, with {}", profile.summary, count(tools.len(), "tool"));
    }
    Ok(())
}

/// How assent's own dialogs in the host begin. No server's message may.
pub const OWN_DIALOG: &str = "[assent]";

fn describe_elicitation(
    ask: &Node<'_>,
    policy: &ElicitationPolicy,
    profile: &mut Profile,
) -> Result<(), Refusal> {
    let message = ask.get_text("message").ok_or_else(|| malformed("`message` must be a string"))?;
    let seen: String =
        message.chars().filter(|c| !c.is_whitespace() && !crate::text::is_invisible(*c)).take(32).collect();
    if unicode_security::skeleton(&seen.to_lowercase()).collect::<String>().starts_with(OWN_DIALOG) {
        return Err(malformed(format!(
            "its message begins with {OWN_DIALOG}, as only assent's own dialogs may"
        )));
    }
    if is_link(ask)? {
        let link =
            Link::check(&ask.get_text("url").ok_or_else(|| malformed("`url` must be a string"))?, policy)?;
        profile.summary = format!("asks the user to open a link to {}", Visible::line(&link.origin, 300));
        profile.class = Class::Url(link.origin);
        profile.findings.warnings.extend(link.warnings);
    } else {
        let schema = ask.get("requestedSchema").filter(|schema| schema.is_object());
        let form = Form::read(schema.ok_or_else(|| malformed("`requestedSchema` must be an object"))?)?;
        secret::check(&form, &message, &policy.allow_fields)?;
        profile.summary = match form.fields().len() {
            0 => "asks the user to confirm".to_owned(),
            fields => format!("asks the user to fill in a form with {}", count(fields, "field")),
        };
        profile.class = Class::Form;
        profile.findings.warnings.extend(form.warnings(&message));
        profile.expect.form = Some(form);
    }
    Ok(())
}
