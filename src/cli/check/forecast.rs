//! Walks one ask through the policy's own checks, noting each step. It reads no ledger, so it takes every
//! budget as unspent and no grant as given.

use bytes::Bytes;

use crate::cli::route::words;
use crate::config::{Allowance, Phase, Policy, Quorum, RuleAction, Terms};
use crate::cost::Cost;
use crate::gate::allowance;
use crate::ledger::Account;
use crate::policy::routing::{Need, Routed, Standing};
use crate::policy::{self, Asker, CheckedAsk, Facts, Findings, Profile, Review};
use crate::text::count;
use crate::time::Time;
use crate::wire::{Kind, Reason, Refusal};

#[derive(Default)]
pub struct Forecast {
    pub steps: Vec<(&'static str, String)>,
    /// The phases in which a person would decide.
    pub reviews: Vec<Phase>,
    pub refusal: Option<Refusal>,
    /// Where a provider is to answer.
    pub route: Option<Box<Routed>>,
    observes: bool,
}

impl Forecast {
    pub fn of(terms: &Terms, asker: &Asker, kind: Kind, params: &Bytes, answer: Option<&Bytes>) -> Self {
        Self::noting(terms, |forecast| forecast.walk(terms, asker, kind, params, answer))
    }

    /// The steps that `walk` notes, and the refusal that ends them if one does.
    pub fn noting(terms: &Terms, walk: impl FnOnce(&mut Self) -> Result<(), Refusal>) -> Self {
        let mut forecast = Self { observes: terms.policy.observes(), ..Self::default() };
        if let Err(mut refusal) = walk(&mut forecast) {
            refusal.key = refusal.key.map(|key| terms.locate(&key).into());
            forecast.steps.push(("Refusal", refusal.to_string()));
            forecast.refusal = Some(refusal);
        }
        forecast
    }

    pub fn verdict(&self) -> String {
        let verdict = match (&self.refusal, self.reviews.as_slice()) {
            (Some(refusal), _) => format!("refused ({})", refusal.reason),
            (None, []) => "allowed".to_owned(),
            (None, [phase]) => format!("allowed after a review of the {phase}"),
            (None, _) => "allowed after a review of the request and of the response".to_owned(),
        };
        if self.observes {
            format!("passed unchanged in observe mode; if enforced, {verdict}")
        } else {
            verdict
        }
    }

    fn walk(
        &mut self,
        terms: &Terms,
        asker: &Asker,
        kind: Kind,
        params: &Bytes,
        answer: Option<&Bytes>,
    ) -> Result<(), Refusal> {
        let policy = &terms.policy;
        let CheckedAsk { params, mut profile } = policy::check_ask(terms, asker.capabilities, kind, params)?;
        self.steps.push(("Ask", format!("{} {}", asker.server, profile.summary)));
        self.route(terms, asker, &mut profile)?;
        let request = Facts {
            asker,
            profile: &profile,
            phase: Phase::Request,
            request: &params,
            response: None,
            round: profile.least_round(),
            cost: profile.ceiling(),
            allowed_earlier: false,
        };
        let mut findings = profile.findings.clone();
        let allowed_earlier = self.review(policy, &request, &mut findings, 0)? == Review::Allowed;
        if kind.is_metered() {
            self.budgets(terms, asker, request.round, profile.ceiling())?;
        }

        let response = Facts { phase: Phase::Response, allowed_earlier, ..request };
        let (known, warnings) = (findings.warnings.len(), findings.warnings);
        let Some(answer) = answer else {
            // With no answer, neither a filter nor a rule on it can be tried.
            let by_policy = Policy { rules: Vec::new(), ..policy.clone() };
            if !policy.rules.is_empty() || !policy.filters.is_empty() {
                self.steps.push((
                    "Answer",
                    "rules and filters run on it too; give `answer` to try them".to_owned(),
                ));
            }
            let mut findings = Findings { warnings, ..Findings::default() };
            return self.review(&by_policy, &response, &mut findings, known).map(drop);
        };
        self.steps.push(("Answer", "as given".to_owned()));
        let mut checked = policy::check_answer(terms, &profile, answer)?;
        checked.findings.warnings.splice(..0, warnings);
        let cost = match self.route.as_ref().and_then(|route| terms.offer(route.model.as_ref()?)) {
            Some(offer) => Cost::new(
                profile.sampling().map(|ask| ask.input).unwrap_or_default(),
                checked.output,
                offer.model.price,
            ),
            None => profile.cost(checked.output, policy),
        };
        let response = Facts { response: Some(&checked.result), cost, ..response };
        self.review(policy, &response, &mut checked.findings, known).map(drop)
    }

    fn route(&mut self, terms: &Terms, asker: &Asker, profile: &mut Profile) -> Result<(), Refusal> {
        let Some(need) = profile.sampling_mut().and_then(|ask| ask.need.take()) else {
            self.steps.push(("Answered by", format!("the {}", profile.route)));
            return Ok(());
        };
        let limits = limits(terms, asker).map(|(_, limit)| limit);
        let room = Allowance {
            tokens: limits.iter().filter_map(|limit| limit.tokens).min(),
            usd: limits.iter().filter_map(|limit| limit.usd).min(),
        };
        let need = Need { principal: asker.principal.clone(), room, ..*need };
        let route = Routed::new(terms, Standing::usual(terms), asker.capabilities, need);
        self.steps.push(("Answered by", words::choice(&route)));
        self.steps.extend(route.downgrade.clone().map(|why| ("Downgrade", why)));
        self.route = Some(Box::new(route.clone()));
        profile.sampling_mut().map_or(Ok(()), |ask| ask.assign(route, terms))
    }

    /// The first `known` warnings have been noted already.
    fn review(
        &mut self,
        policy: &Policy,
        facts: &Facts<'_>,
        findings: &mut Findings,
        known: usize,
    ) -> Result<Review, Refusal> {
        let (phase, kind) = (facts.phase, facts.profile.kind());
        let matched = policy::try_rules(policy, facts, &mut findings.clone()).matched;
        let rule = matched.and_then(|(number, _)| Some((number, policy.rules.get(number - 1)?)));
        let review = policy::review(policy, facts, findings);
        self.steps.extend(findings.changes.iter().map(|change| ("Change", change.clone())));
        self.steps.extend(findings.warnings.iter().skip(known).map(|warning| ("Warning", warning.clone())));
        if !policy.rules.is_empty() {
            let text = rule.map_or_else(
                || format!("none matches the {phase}"),
                |(number, rule)| {
                    format!("rule {number} matches the {phase}: {} (when {})", rule.then, rule.when)
                },
            );
            self.steps.push(("Rule", text));
        }
        let review = review?;
        let why = match review {
            Review::None => "none".to_owned(),
            Review::Allowed => "waived by a rule".to_owned(),
            Review::Grantable if !policy.reviews(kind, phase) => {
                "an approval or a grant, since a provider answers and `policy.sampling.review` is unset"
                    .to_owned()
            }
            Review::Grantable => format!("an approval or a grant, by `policy.{kind}.review`"),
            Review::Required if findings.needs_review => "an approval, because a filter matches".to_owned(),
            Review::Required if rule.is_some_and(|(_, rule)| rule.then == RuleAction::Review) => {
                "an approval, because a rule matches".to_owned()
            }
            Review::Required if facts.profile.route == policy::Route::Approver => {
                "an approval that brings the answer".to_owned()
            }
            Review::Required => "an approval, since no grant covers an ask with warnings".to_owned(),
        };
        self.note_review(phase, review, why, findings.quorum(policy));
        Ok(review)
    }

    pub fn note_review(&mut self, phase: Phase, review: Review, why: String, quorum: Option<Quorum>) {
        self.steps.push((if phase == Phase::Request { "Request review" } else { "Response review" }, why));
        if !matches!(review, Review::Grantable | Review::Required) {
            return;
        }
        self.reviews.push(phase);
        if let Some(quorum) = quorum {
            self.steps
                .push(("Quorum", format!("{}, not the principal", count(quorum.get(), "named approver"))));
        }
    }

    fn budgets(&mut self, terms: &Terms, asker: &Asker, round: u32, cost: Cost) -> Result<(), Refusal> {
        let rounds = terms.policy.budgets.tool_loop.rounds;
        self.budget("loop.rounds", round, Some(rounds))?;
        for (name, limit) in limits(terms, asker) {
            self.budget(&format!("{name}.tokens"), cost.tokens, limit.tokens)?;
            self.budget(&format!("{name}.usd"), cost.dollars(), limit.usd)?;
        }
        Ok(())
    }

    fn budget<T>(&mut self, name: &str, needed: T, limit: Option<T>) -> Result<(), Refusal>
    where
        T: Copy + PartialOrd + std::fmt::Display,
    {
        let Some(limit) = limit else { return Ok(()) };
        self.steps.push(("Budget", format!("{name}: takes {needed} of {limit}")));
        if needed <= limit {
            return Ok(());
        }
        let key =
            if name.starts_with("ceiling") { name.to_owned() } else { format!("policy.budgets.{name}") };
        Err(Reason::BudgetExhausted.because(format!("the ask alone is over the budget {name}")).key(key))
    }
}

/// Each budget that an ask is under, by name.
fn limits(terms: &Terms, asker: &Asker) -> [(&'static str, Allowance); 7] {
    let (first, session, time) = ("".into(), "".into(), Time::EPOCH);
    let accounts = [
        Account::Loop(&first),
        Account::Session(&session),
        Account::Day(&asker.server, time),
        Account::CeilingDay(time),
        Account::CeilingMonth(time),
        Account::PrincipalDay(&asker.principal, time),
        Account::PrincipalMonth(&asker.principal, time),
    ];
    accounts.map(|account| (account.name(), allowance(terms, account)))
}
