use std::collections::BTreeSet;

use super::*;
use crate::gate::prepare::Abort;

const HALF_ROLLED_OUT: &str = "
providers: { local: { kind: openai, base_url: 'http://127.0.0.1:1/v1' } }
models: [{ name: old, provider: local }, { name: new, provider: local }]
policy:
  rules: [{ when: 'round > 5', then: refuse }]
  sampling: { answer_with: provider, models: [old], rollout: { percent: 50, routing: { models: [new] } } }
";

/// A try that lacks a judgement is undone, and with it the session that it began.
#[tokio::test(start_paused = true)]
async fn every_try_at_a_sessions_first_ask_is_on_the_same_side_of_a_rollout() {
    let rig = Rig::new(HALF_ROLLED_OUT);
    let admission = Admission {
        asker: rig.asker.clone(),
        terms: Arc::clone(&rig.terms),
        carrier: Carrier::Request,
        call: None,
        handle: None,
        asks: vec![RawAsk { key: String::new(), kind: Kind::Sampling, params: bytes(&prompt()), baggage: 0 }],
    };
    let prepared = Arc::new(admission.prepare(rig.gate.clock.now()).unwrap());
    let mut models = BTreeSet::new();
    for _ in 0..30 {
        let (gate, prepared) = (Arc::clone(&rig.gate), Arc::clone(&prepared));
        let tried = rig.gate.ledger.write(move |tx| {
            let (admission, judgements) = &*prepared;
            admission.enter(&gate, tx, judgements)
        });
        let Err(Abort::Unjudged(case)) = tried.await else { panic!("the ask needed no judgement") };
        models.insert(case.profile.model().unwrap().clone());
    }
    assert_eq!(models.len(), 1, "{models:?}");
}
