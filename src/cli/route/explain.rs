//! `assent route explain`

use std::io;
use std::path::Path;
use std::process::ExitCode;

use serde::Serialize;

use super::words::{amount, choice, fate};
use crate::cli::check::ask::{Asking, forecast_each};
use crate::cli::context::{Context, Handles};
use crate::cli::ids;
use crate::cli::outcome::Result;
use crate::cli::output::{self, Format, or_dash, say};
use crate::cost::{Cost, Metered};
use crate::ledger::{Detail, Receipt, ReceiptEvent};
use crate::policy::Capabilities;
use crate::policy::routing::{Arm, Routed};

#[derive(clap::Args)]
pub struct Args {
    /// A file of asks, as for `check --ask`. For a recorded choice, the id of an ask, approval or receipt, or a seq.
    #[arg(value_name = "FILE|ID")]
    what: String,
    /// The server that sends the file's asks. It may be left out if the config has at most one.
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Whom the host acts for.
    #[arg(long, value_name = "NAME")]
    principal: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Explanation {
    id: String,
    /// What became of the ask, or would.
    outcome: String,
    /// Absent where the ask is not a provider's to answer, or is refused before it is routed.
    #[serde(flatten)]
    route: Option<Box<Routed>>,
    answered: Option<Answered>,
}

#[derive(Serialize)]
struct Answered {
    model: Option<String>,
    usage: Option<Metered>,
    cached: bool,
    charged: Cost,
}

pub async fn run(Args { what, server, principal, format }: Args, context: &mut Context) -> Result {
    let is_id =
        what.parse::<u64>().is_ok() || ["ask_", "rct_", "apr_"].iter().any(|kind| what.starts_with(kind));
    if !is_id || Path::new(&what).exists() {
        // The host is taken to have no sampling, since only then does `auto` route at all.
        let host = Capabilities { sampling: false, tools: false, context: false, ..Capabilities::ALL };
        let asking = Asking { server: server.as_deref(), principal: principal.as_deref(), host };
        forecast_each(Path::new(&what), asking, &context.source, |index, name, forecast| {
            let outcome = forecast
                .refusal
                .as_ref()
                .map_or_else(|| forecast.verdict(), |why| format!("{}: {why}", forecast.verdict()));
            Explanation { id: name.to_owned(), outcome, route: forecast.route, answered: None }
                .print(index, format)
        })?;
    } else if server.is_some() || principal.is_some() {
        return Err("--server and --principal go with a file; a recorded choice has its own".into());
    } else {
        let (_, Handles { ledger, .. }) = context.open()?;
        let id = ids::whole_of_story(&ledger, &what).await?;
        let story = ledger.read(move |tx| tx.story(&id)).await?;
        let explanations = recorded(&story);
        if story.is_empty() {
            return Err(format!("no file, receipt, ask or approval is named {what}").into());
        } else if explanations.is_empty() {
            return Err(format!(
                "no model was chosen for {what}; `assent receipts show {what}` tells what happened"
            )
            .into());
        }
        explanations.iter().enumerate().try_for_each(|(index, own)| own.print(index, format))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// One for each revision of the ask, since an edit and a fall-back are routed anew.
fn recorded(story: &[Receipt]) -> Vec<Explanation> {
    let mut explanations = Vec::<Explanation>::new();
    for receipt in story {
        let Detail { routing, reason, model, usage, cached, tokens, usd, .. } = receipt.detail();
        if routing.is_some() {
            if let Some(earlier) = explanations.last_mut() {
                "replaced by the next revision".clone_into(&mut earlier.outcome);
            }
            let id = receipt.id.clone();
            explanations.push(Explanation { id, outcome: String::new(), route: routing, answered: None });
        }
        let Some(latest) = explanations.last_mut() else { continue };
        latest.outcome =
            reason.map_or_else(|| receipt.event.clone(), |reason| format!("{} ({reason})", receipt.event));
        if receipt.event == ReceiptEvent::Answered.name() {
            let charged = Cost { tokens: tokens.unwrap_or_default(), usd };
            latest.answered = Some(Answered { model, usage, cached: cached.unwrap_or_default(), charged });
        }
    }
    explanations
}

impl Explanation {
    fn print(&self, index: usize, format: Format) -> io::Result<()> {
        if format.json {
            return output::json([self]);
        }
        output::heading(index, &self.id, &self.outcome)?;
        let Some(route) = &self.route else { return say("  It is not routed to any model.") };
        let mut fields = vec![("Route", choice(route))];
        fields.extend(route.downgrade.clone().map(|why| ("Downgrade", why)));
        fields.extend(self.answered.as_ref().map(|answered| ("Answered by", answered.describe())));
        fields.push(("Needs", needs(route)));
        let (arm, policy, prices) =
            (route.standing.arm, route.policy_version.short(12), route.price_version.short(12));
        fields
            .push(("Policy", format!("{arm} {policy}, prices {prices}, routing version {}", route.version)));
        fields.extend(route.shadow.as_ref().map(|shadow| {
            let other = if arm == Arm::Current { Arm::Rollout } else { Arm::Current };
            let model =
                shadow.model.as_ref().map(|model| format!("{model}, for up to {}", amount(shadow.ceiling)));
            ("Shadow", format!("the {other} policy chooses {}", model.as_deref().unwrap_or("no model")))
        }));
        output::fields(&fields)?;
        say("")?;
        let rows = route.candidates.iter().map(|own| {
            [own.model.clone(), own.ceiling.tokens.to_string(), or_dash(own.ceiling.usd), fate(own.lost)]
        });
        output::table(["MODEL", "MOST TOKENS", "MOST USD", "OUTCOME"], rows, "There are no models.")
    }
}

impl Answered {
    fn describe(&self) -> String {
        let basis = match self.usage {
            Some(Metered { input, output }) => format!("{input} in and {output} out"),
            None if self.cached => "from the cache".to_owned(),
            None => "with no usage reported".to_owned(),
        };
        format!("{}, {basis}, charged {}", or_dash(self.model.as_ref()), amount(self.charged))
    }
}

fn needs(Routed { need, .. }: &Routed) -> String {
    let mut parts = vec![format!("about {} tokens in and up to {} out", need.estimate, need.max_tokens)];
    if need.tools {
        parts.push("tools".to_owned());
    }
    parts.extend(need.modalities.iter().map(ToString::to_string));
    if !need.hints.is_empty() {
        parts.push(format!("hints {}", need.hints.join(", ")));
    }
    if let Some(purpose) = &need.purpose {
        parts.push(format!("purpose {purpose}"));
    }
    if let Some(own) = need.priorities {
        let [cost, speed, intelligence] = [own.cost, own.speed, own.intelligence].map(f64::from);
        parts.push(format!("priorities cost {cost}, speed {speed}, intelligence {intelligence}"));
    }
    parts.join("; ")
}
