//! Calls and asks, in words that hold for both eras.

use serde_json::{Value, json};

use super::{Era, Received, Rig, is_response_to, reason, request, response};

/// The key of the ask in a modern `inputRequests`.
const KEY: &str = "ask";

/// A host's request that has reached the server.
pub struct Call {
    /// As the host sent it.
    pub request: Value,
    pub at_server: Received,
}

impl Call {
    pub fn id(&self) -> Value {
        self.request["id"].clone()
    }
}

/// One ask, in a call of its own.
pub struct Ask {
    /// After a modern retry, `request` is that retry.
    pub call: Call,
    /// Its method and params, as the server sent them.
    pub sent: Value,
    /// The server's id for a legacy ask.
    pub id: Value,
    /// Once it has reached the host: the id of a legacy ask there, or the modern `requestState`.
    pub handle: Value,
    /// How often a modern host was told to come back.
    pub holds: usize,
}

enum Step {
    Asked(Value),
    Ended(Result<Value, Value>),
}

impl Rig {
    /// The host sends a request, and the server gets it.
    pub async fn open(&mut self, method: &str, params: Value) -> Call {
        let request = self.host.request(method, params);
        self.host.send(&request).await;
        Call { at_server: self.server.take(method, |message| is_same_call(message, &request)).await, request }
    }

    /// Opens a `tools/call` that is unlike any other.
    pub async fn call(&mut self) -> Call {
        self.open("tools/call", json!({ "name": "work", "arguments": { "n": rand::random::<u32>() } })).await
    }

    /// The server responds. Returns the response that the host gets.
    pub async fn finish(&mut self, call: &Call, result: Value) -> Value {
        call.at_server.respond(result).await;
        self.host.response(&call.id()).await
    }

    /// Makes a round trip, which shows that traffic flows.
    pub async fn round_trip(&mut self) {
        let call = self.call().await;
        assert_eq!(self.finish(&call, json!({ "content": [] })).await["result"], json!({ "content": [] }));
    }

    /// Opens a call, in which the server sends `ask`.
    pub async fn ask(&mut self, ask: Value) -> Ask {
        let call = self.call().await;
        self.ask_in(call, ask).await
    }

    /// The host makes the same call anew, and the server sends the same ask.
    pub async fn ask_again(&mut self, ask: &Ask) -> Ask {
        let call = self.open(ask.call.request["method"].as_str().unwrap(), first_params(&ask.call)).await;
        self.ask_in(call, ask.sent.clone()).await
    }

    pub async fn ask_in(&mut self, call: Call, ask: Value) -> Ask {
        self.asks.push(ask["params"].clone());
        let id = json!(format!("ask-{}", self.asks.len()));
        match self.setup.era {
            Era::Legacy => {
                call.at_server
                    .send(&request(id.clone(), ask["method"].as_str().unwrap(), ask["params"].clone()))
                    .await;
            }
            Era::Modern => {
                let result = json!({ "resultType": "input_required", "inputRequests": { KEY: ask }, "requestState": id });
                call.at_server.respond(result).await;
            }
        }
        Ask { call, sent: ask, id, handle: Value::Null, holds: 0 }
    }

    /// Waits until the ask reaches the host, and returns its params there.
    pub async fn asked(&mut self, ask: &mut Ask) -> Value {
        self.asked_or_refused(ask).await.unwrap_or_else(|error| panic!("the ask was refused: {error}"))
    }

    /// Asks that are open together need different params.
    pub async fn asked_or_refused(&mut self, ask: &mut Ask) -> Result<Value, Value> {
        match self.step(ask).await {
            Step::Asked(params) => Ok(params),
            Step::Ended(Err(error)) => Err(error),
            Step::Ended(Ok(answer)) => panic!("the ask never reached the host, and was answered {answer}"),
        }
    }

    /// The host answers an ask that has reached it.
    pub async fn answer(&mut self, ask: &mut Ask, answer: Value) {
        match self.setup.era {
            Era::Legacy => self.host.send(&response(ask.handle.clone(), answer)).await,
            Era::Modern => {
                let state = ask.handle.clone();
                self.retry(
                    &mut ask.call,
                    json!({ "requestState": state, "inputResponses": { KEY: answer } }),
                )
                .await;
            }
        }
    }

    /// Waits for the end: the answer as the server got it, or the error. The call is then finished.
    pub async fn outcome(&mut self, ask: &mut Ask) -> Result<Value, Value> {
        match self.step(ask).await {
            Step::Ended(outcome) => outcome,
            Step::Asked(params) => panic!("the ask reached the host: {params}"),
        }
    }

    /// Waits for the refusal, and returns its `data.reason`.
    pub async fn refused(&mut self, ask: &mut Ask) -> String {
        reason(&self.outcome(ask).await.expect_err("the server got an answer")).to_owned()
    }

    /// The whole life of an ask, with a host that gives `answer` if it is asked.
    pub async fn exchange(&mut self, ask: Value, answer: Value) -> Result<Value, Value> {
        let mut ask = self.ask(ask).await;
        if let Step::Ended(outcome) = self.step(&mut ask).await {
            return outcome;
        }
        self.answer(&mut ask, answer).await;
        self.outcome(&mut ask).await
    }

    /// A modern host sends its call again, under a new id, with these params added.
    pub async fn retry(&mut self, call: &mut Call, added: Value) {
        let mut params = first_params(call);
        params.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        call.request = self.host.request(call.request["method"].as_str().unwrap(), params);
        self.host.send(&call.request).await;
    }

    /// Waits for the server to get the call again.
    pub async fn retried(&mut self, call: &mut Call) -> Value {
        call.at_server = self.server.take("the retry", |message| is_same_call(message, &call.request)).await;
        call.at_server.json["params"].clone()
    }

    async fn step(&mut self, ask: &mut Ask) -> Step {
        match self.setup.era {
            Era::Legacy => self.legacy_step(ask).await,
            Era::Modern => self.modern_step(ask).await,
        }
    }

    async fn legacy_step(&mut self, ask: &mut Ask) -> Step {
        let is_this_ask = |message: &Value| {
            let params = &message["params"];
            ask.handle.is_null()
                && message["method"] == ask.sent["method"]
                && (*params == ask.sent["params"] || !self.asks.contains(params))
        };
        tokio::select! {
            biased;
            heard = self.host.take("the ask or its end", is_this_ask) => {
                ask.handle = heard.json["id"].clone();
                Step::Asked(heard.json["params"].clone())
            }
            response = self.server.response(&ask.id) => {
                ask.call.at_server.respond(json!({ "content": [] })).await;
                Step::Ended(response.get("result").cloned().ok_or_else(|| response["error"].clone()))
            }
        }
    }

    async fn modern_step(&mut self, ask: &mut Ask) -> Step {
        loop {
            let id = ask.call.id();
            let response = tokio::select! {
                heard = self.host.take("the ask or its end", |message| is_response_to(message, &id)) => heard.json,
                retry = self.server.take("the retry", |message| is_same_call(message, &ask.call.request)) => {
                    ask.call.at_server = retry;
                    self.finish(&ask.call, json!({ "resultType": "complete", "content": [] })).await;
                    return Step::Ended(Ok(ask.call.at_server.json["params"]["inputResponses"][KEY].clone()));
                }
            };
            let Some(result) = response.get("result") else {
                return Step::Ended(Err(response["error"].clone()));
            };
            ask.handle = result["requestState"].clone();
            if let Some(requests) = result.get("inputRequests") {
                let asked = requests
                    .get(KEY)
                    .unwrap_or_else(|| panic!("the host was asked something else: {result}"));
                return Step::Asked(asked["params"].clone());
            }
            ask.holds += 1;
            self.retry(&mut ask.call, json!({ "requestState": ask.handle })).await;
        }
    }
}

/// The call's params, less what a retry added.
fn first_params(call: &Call) -> Value {
    let mut params = call.request["params"].clone();
    super::merge(&mut params, json!({ "requestState": null, "inputResponses": null }));
    params
}

/// Ids cannot tell, since assent changes some.
fn is_same_call(a: &Value, b: &Value) -> bool {
    a["method"] == b["method"] && ["name", "arguments"].iter().all(|key| a["params"][key] == b["params"][key])
}
