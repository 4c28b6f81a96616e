//! The machine's transitions for a reviewed tool call.

use super::rig::Does::*;
use super::rig::{Does, Rig, Row, check};
use crate::flight::{Carrier, Consent, Effect};
use crate::id::Digest;
use crate::wire::Kind;

fn granted() -> Consent {
    Consent::Grant("gra_1".into())
}

#[test]
fn a_call_is_sent_only_with_an_approval_and_a_caller() {
    let rows: &[Row] = &[
        (&[Proceed, WantInput, Return, Proceed], "request", ""),
        (&[Approve], "request", "approved"),
        (&[Approve, Proceed], "sent", "approved called"),
        (&[Decline, Approve, Proceed], "declined", "declined refused"),
        (&[Leave, Approve], "request", "parked approved"),
        (&[Leave, Approve, Resume, Proceed], "sent", "parked approved resumed called"),
        (&[Approve, Revoke, Proceed], "revoked", "approved refused"),
        (&[Approve, Block, Proceed], "blocked", "approved refused"),
        (&[Approve, WaitADay, Proceed], "approval_expired", "approved refused"),
    ];
    check(Kind::Tool, Carrier::Call, &Consent::NEEDED, rows);
}

#[test]
fn an_approval_of_other_arguments_sends_nothing() {
    let other = Consent::Approval("apr_other".into(), Digest::of("other"));
    check(Kind::Tool, Carrier::Call, &other, &[(&[], "invalid_state", "")]);
}

#[test]
fn a_call_that_is_with_its_server_ends_only_with_its_outcome_or_its_caller() {
    let rows: &[Row] = &[
        (&[], "sent", ""),
        (&[Revoke, Block, Reply, Fail, WaitAnHour], "sent", ""),
        (&[Return], "returned", "returned"),
        (&[BecomeTask], "sent", ""),
        (&[BecomeTask, Leave, Return], "returned", "returned"),
        (&[Leave], "dropped", "cancelled"),
        (&[WaitADay], "dropped", "cancelled"),
    ];
    check(Kind::Tool, Carrier::Call, &granted(), rows);
}

#[test]
fn a_call_that_wants_input_keeps_its_consent_and_can_be_stopped() {
    let rows: &[Row] = &[
        (&[WantInput], "suspended", ""),
        (&[WantInput, Leave, Return], "suspended", ""),
        (&[WantInput, Proceed], "sent", ""),
        (&[WantInput, Proceed, WantInput, Proceed, Return], "returned", "returned"),
        (&[WantInput, Proceed, Leave, Proceed], "dropped", "cancelled"),
        (&[WantInput, Revoke, Proceed], "revoked", "refused"),
        (&[WantInput, Block, Proceed], "blocked", "refused"),
        (&[WantInput, WaitAnHour, Proceed], "dropped", "cancelled"),
    ];
    check(Kind::Tool, Carrier::Call, &granted(), rows);
}

#[test]
fn a_call_is_released_once_for_its_approval_and_once_for_each_handle() {
    let rows: [(&[Does], usize); 6] = [
        (&[Proceed, Proceed], 0),
        (&[Approve, Proceed, Proceed, Approve, Proceed], 1),
        (&[Approve, Proceed, Leave, Resume, Proceed], 1),
        (&[Approve, Proceed, Return, Resume, Proceed], 1),
        (&[Approve, Proceed, WantInput, Proceed, Proceed], 2),
        (&[Approve, Proceed, WantInput, Proceed, WantInput, Proceed], 3),
    ];
    for (script, times) in rows {
        let mut rig = Rig::admit(Kind::Tool, Carrier::Call, Consent::NEEDED);
        let effects = script.iter().flat_map(|&does| rig.play(&[does]));
        assert_eq!(effects.filter(|effect| matches!(effect, Effect::Send)).count(), times, "{script:?}");
    }
}

#[test]
fn the_same_call_made_again_takes_over_only_one_that_was_never_sent() {
    let rows: [(&[Does], bool); 5] = [
        (&[], false),
        (&[Leave, Approve], true),
        (&[Leave, Decline], true),
        (&[Approve, Proceed, Leave], false),
        (&[Approve, Proceed, WantInput], false),
    ];
    for (script, is_resumed) in rows {
        let mut rig = Rig::admit(Kind::Tool, Carrier::Call, Consent::NEEDED);
        rig.play(script);
        rig.play(&[Resume]);
        assert_eq!(rig.flight.asks()[0].key == "again", is_resumed, "{script:?}");
    }
}

#[test]
fn each_round_takes_the_place_of_the_last_handle_and_erases_its_state() {
    let mut rig = Rig::admit(Kind::Tool, Carrier::Call, granted());
    rig.play(&[WantInput]);
    let spent = rig.flight.handle().cloned().unwrap();
    let effects = rig.play(&[Proceed, WantInput]);
    assert_ne!(rig.flight.handle().unwrap().token, spent.token);
    assert!(effects.iter().any(|effect| matches!(effect, Effect::Erase(state) if *state == spent.envelope)));
}
