//! The state machine. It takes a flight, an event and the time, and says what to do. It does none of it.
//!
//! ```text
//! Review(Request) → Calling → Running → Review(Response) → Delivered
//!        └────────────┴─────────┴─────────────┴──────────→ Refused, Dropped
//!
//! Review(Request) → Sent ⇄ Suspended      for a tool call
//!                     └──→ Returned
//! ```
//!
//! The transitions are in the order of a flight's life: `advance`, `review`, `decision`, `provider`, `host`, `server`,
//! `caller` and `ending`. They share the `transition` that they add to, which writes each `receipt`.

mod advance;
mod caller;
mod decision;
mod ending;
mod host;
mod provider;
mod receipt;
mod review;
mod server;
mod tool_loop;
mod transition;

use self::transition::Transition;
use super::{Effect, Event, Flight, Stage};
use crate::config::{Phase, Terms};
use crate::ledger::{ApprovalState, Detail, ReceiptEvent};
use crate::time::Time;

/// An event that does not fit the stage changes nothing, so repeats and late arrivals are harmless. With no
/// effects, the flight is as it was.
pub fn step(flight: &mut Flight, terms: &Terms, now: Time, event: Event) -> Vec<Effect> {
    let mut step = Transition { flight, terms, now, effects: Vec::new() };
    if !step.flight.is_over() && step.flight.deadline <= now {
        step.time_out();
    }
    let is_open = !step.flight.is_over();
    let can_be_stopped = step.flight.can_be_stopped();
    match (&step.flight.stage, event) {
        (Stage::Review(Phase::Request), Event::Admitted(consents)) => step.admit(consents),
        (&Stage::Review(phase), Event::Decided { approval, verdict, ruling }) => {
            step.decide(phase, &approval, verdict, ruling);
        }
        (_, Event::Proceed(waiter)) => step.proceed(waiter),

        (Stage::Calling, Event::Launched(runner)) => step.set_runner(runner),
        (Stage::Calling, Event::Billed(index, cost)) => step.bill(index, cost),
        (Stage::Calling, Event::Generated(generated)) => step.take_generated(generated),
        (Stage::Calling, Event::RunnerLost) => {
            step.drop_all(ReceiptEvent::Cancelled, "assent stopped while the model was answering");
        }

        (Stage::Running, Event::ShowingClaimed) => step.claim_showing(),
        (Stage::Running, Event::Answered(answers)) => step.take_answers(answers),
        (Stage::Running, Event::HostFailed) => step.fail(),

        (Stage::Sent, Event::InputRequired(handle)) => step.suspend(handle),
        (Stage::Sent, Event::BecameTask(handle)) if !step.flight.is_task => step.become_task(handle),
        (Stage::Sent, Event::Returned(outcome)) => step.take_outcome(outcome),

        (Stage::Review(_) | Stage::Calling, Event::SteppedOut { at_once }) => step.step_out(at_once),
        (_, Event::Left(waiter)) if is_open => step.leave(&waiter),
        (_, Event::Resumed(resumption)) => step.resume(resumption),
        (_, Event::Replaced) => step.release_handle(),

        (_, Event::Revoked { actor }) if can_be_stopped => step.revoke(actor),
        (_, Event::GrantRevoked(id)) if is_open => step.ungrant(id),
        (_, Event::Blocked(refusal)) if can_be_stopped => {
            step.refuse(refusal, None, ApprovalState::Revoked, &Detail::default());
        }
        (_, Event::Withdrawn) if is_open => step.drop_all(ReceiptEvent::Cancelled, "its task has ended"),
        (_, Event::Erased) if is_open => step.drop_all(ReceiptEvent::Cancelled, "its content was erased"),
        (_, Event::Superseded) => step.supersede(),

        (_, Event::Reported) => step.report(),
        (stage, Event::Rewound) if step.flight.entered > now => {
            step.enter(stage.clone(), step.flight.deadline.since(step.flight.entered));
        }
        _ => {}
    }
    step.effects
}
