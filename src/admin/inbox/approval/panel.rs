//! The buttons that decide an approval, with the scope and the reason that go with them.

use maud::{Markup, html};

use super::Page;
use crate::ledger::Scope;
use crate::policy::Class;
use crate::wire::Kind;

const SCOPES: [(Scope, &str); 3] =
    [(Scope::Once, "Once"), (Scope::Session, "This session"), (Scope::Always, "Always")];

impl Page {
    pub(super) fn panel(&self) -> Markup {
        let approval = self.approval();
        let verb = match &approval.class {
            _ if self.is_editing() => "Approve the edit",
            Class::Url(_) if approval.needs_answer() => "Accept",
            _ if approval.needs_answer() && approval.quorum.is_some() => "Approve the answer",
            _ if approval.needs_answer() => "Send the answer",
            _ => "Approve",
        };
        let is_call = approval.kind == Kind::Tool;
        let why_not = self.why_no_approving();
        let approves = why_not.is_none();
        html! {
            section.card.decision aria-label="Decision" {
                @if let Some(why_not) = why_not { p.small { (why_not) } }
                @if approves && self.is_open() && approval.can_grant() && !self.visit.is_by_link() { (self.scopes()) }
                input #reason name="reason" form="decide" aria-label="Reason" placeholder="Reason, for the receipt"
                    aria-describedby=[is_call.then_some("reader")] maxlength="2000" autocomplete="off"
                    value=[self.typed("reason")] data-key="d";
                @if is_call {
                    p.soft.small #reader { "If you decline, the model will read your reason. The receipt keeps it." }
                }
                div.buttons {
                    @if approves {
                        button.primary #approve form="decide" name="decision" value="approve" data-key="a"
                            disabled[!self.is_open()] { (verb) }
                    }
                    button.danger #decline form="decide" name="decision" value="decline" formnovalidate
                        disabled[!self.is_open()] { "Decline" }
                }
                p.keys {
                    @if approves { kbd { "a" } " or " }
                    kbd { "d" } " then " kbd { "Enter" } " decides"
                    @if self.is_editable() { " · " kbd { "e" } " edits" }
                }
            }
        }
    }

    fn scopes(&self) -> Markup {
        let chosen = self.typed("scope").and_then(|scope| scope.parse().ok()).unwrap_or(Scope::Once);
        let phase = self.approval().phase;
        let covered = match &self.approval().class {
            Class::Sampling => format!("{phase}s for sampling without tools"),
            Class::Tools(_) => format!("{phase}s for sampling with these exact tools"),
            Class::Form => format!("{phase}s for forms"),
            Class::Url(_) => format!("{phase}s for links to this origin"),
            Class::Tool { .. } => {
                "calls of this one tool, with this exact definition and any arguments,".to_owned()
            }
        };
        let exception = match self.approval().kind {
            Kind::Sampling | Kind::Elicitation => "they have warnings",
            Kind::Tool => "a rule asks for their review",
        };
        html! {
            fieldset.scopes aria-label="How far the approval reaches" {
                @for (scope, name) in SCOPES {
                    label {
                        input type="radio" name="scope" value=(scope) form="decide" checked[scope == chosen];
                        span { (name) }
                    }
                }
            }
            p.soft.small.grants {
                "Makes a grant: later " (covered)
                " pass unreviewed for this server and principal, unless " (exception) "."
            }
        }
    }
}
