//! Guarantee 4. The books are kept a second time here, from the receipts and from what providers billed.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Evidence, Verdict, ensure};
use crate::ledger::ReceiptEvent;
use crate::policy::Route;
use crate::simulation::history::{Row, Seen};
use crate::simulation::plan::{LOOP_ROUNDS, MODELS};
use crate::simulation::server::number_in;
use crate::time::Time;

/// Tokens, and billionths of a dollar.
type Amount = [u64; 2];

pub fn none_is_passed_and_no_reservation_leaks(all: &Evidence<'_>) -> Verdict {
    let (mut charges, mut totals) = (BTreeMap::<_, Amount>::new(), BTreeMap::<_, Amount>::new());
    for row in all.rows {
        let Some(charge) = stated(row) else { continue };
        let Some(accounts) = all.stories[row.ask()][0].accounts() else { continue };
        let before = charges.insert(row.ask(), charge).unwrap_or_default();
        for (account, limit) in accounts.into_iter().zip(limits(all, row)) {
            let total = totals.entry(account.clone()).or_default();
            *total = [0, 1].map(|unit| total[unit] + charge[unit] - before[unit]);
            ensure!(
                covers(limit, *total),
                "{} takes the {account} to {total:?}, past {limit:?}",
                row.receipt.id
            );
        }
    }
    for (account, spent) in &all.history.books.spent {
        let (spent, total) = ([spent.tokens.0, spent.dollars().0], totals[account]);
        ensure!(
            spent == total,
            "the ledger has {spent:?} for the {account}, and its asks ended with {total:?}"
        );
    }

    check_sessions_last(all)?;

    let mut charged = BTreeMap::<_, Amount>::new();
    for (ask, charge) in charges {
        let story = &all.stories[ask];
        check_final_charge(story, charge)?;
        let Some(prompt) = all.prompt_of(story[0]) else { continue };
        ensure!(prompt.round <= LOOP_ROUNDS, "{ask} was admitted in round {} of its loop", prompt.round);
        add(charged.entry(prompt.number).or_default(), charge);
    }
    let mut billed = BTreeMap::<_, Amount>::new();
    for seen in all.history.seen() {
        if let Seen::ProviderRan { text, model, billed: tokens, .. } = seen {
            let (prompt, (_, price)) =
                (number_in(text), MODELS.iter().find(|(name, _)| name == model).unwrap());
            let (billed, charged) =
                (billed.entry(prompt).or_default(), charged.get(&prompt).copied().unwrap_or_default());
            add(billed, [*tokens, tokens * price * 1000]);
            ensure!(
                covers(charged, *billed),
                "the prompt {prompt} was billed {billed:?}, and charged {charged:?}"
            );
        }
    }
    Ok(())
}

/// A new session would have a new budget. So whatever a wrong clock did in between, the asks that are admitted at
/// about the right time stay in one.
fn check_sessions_last(all: &Evidence<'_>) -> Verdict {
    /// Less than a session may be idle, and than any clock's error that is more than seconds.
    const NEAR: Duration = Duration::from_mins(10);
    let Some(first) = all.history.moments.first() else { return Ok(()) };
    let about_right = first.time.before(NEAR)..first.time + NEAR;
    let mut sessions = BTreeMap::new();
    for row in all.rows_of(ReceiptEvent::Admitted) {
        let receipt = &row.receipt;
        if about_right.contains(&receipt.time.parse::<Time>().unwrap()) {
            let session = sessions.entry((&receipt.server, &receipt.principal)).or_insert(&receipt.session);
            ensure!(**session == receipt.session, "{} has a new session, and so a new budget", receipt.id);
        }
    }
    Ok(())
}

/// What never ran is released, what was answered is settled, and what the host may have run is not free.
fn check_final_charge(story: &[&Row], charge: Amount) -> Verdict {
    let last = |event| story.iter().rfind(|row| row.event == event);
    let is_right =
        match (last(ReceiptEvent::Started), last(ReceiptEvent::Answered), last(ReceiptEvent::Failed)) {
            (None, ..) | (.., Some(_)) => charge == [0, 0],
            (_, Some(answered), _) => stated(answered) == Some(charge),
            _ => story[0].detail.route != Some(Route::Host) || charge[0] > 0,
        };
    ensure!(is_right, "{} ended with a charge of {charge:?}", story[0].ask());
    Ok(())
}

/// What the ask is charged from this receipt on, if the receipt says.
fn stated(row: &Row) -> Option<Amount> {
    let routed = match &row.detail.routing {
        Some(route) if row.event == ReceiptEvent::Routed => Some(route.ceiling),
        _ => None,
    };
    let own = row.detail.tokens.map(|tokens| [tokens.0, row.detail.usd.unwrap_or_default().0]);
    own.or(routed.map(|ceiling| [ceiling.tokens.0, ceiling.dollars().0]))
}

/// In the order of [`Row::accounts`].
fn limits(all: &Evidence<'_>, row: &Row) -> [Amount; 5] {
    let (plan, any) = (&all.history.plan, u64::MAX);
    let policy = plan.policy(row.server());
    [
        [policy.loop_tokens, any],
        [policy.session_tokens, any],
        [policy.day_tokens, any],
        [any, plan.ceiling * 1000],
        [plan.principal_tokens, any],
    ]
}

fn add(total: &mut Amount, more: Amount) {
    *total = [0, 1].map(|unit| total[unit] + more[unit]);
}

fn covers(most: Amount, amount: Amount) -> bool {
    amount[0] <= most[0] && amount[1] <= most[1]
}
