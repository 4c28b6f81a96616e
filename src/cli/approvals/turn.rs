//! One approval on the screen of `watch`: its menu, and what each key does.

use bytes::Bytes;

use super::answer;
use super::describe::{content, is_too_tall};
use super::draft::Draft;
use super::keyboard::line;
use super::program::{PAGER, temporary_file};
use super::review::decide;
use crate::approval::{ApprovalView, Choice, Decision, edit};
use crate::cli::context::Handles;
use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::ledger::Scope;
use crate::policy::form::Form;
use crate::text::Visible;
use crate::wire::Kind;

pub struct Turn {
    pub view: ApprovalView,
    /// The form that the reviewer answers, if they answer one.
    form: Option<Form>,
    /// What they have filled in.
    content: Option<Bytes>,
    draft: Option<Draft>,
}

#[derive(Clone, Copy)]
pub enum Step {
    Approve(Scope),
    Decline,
    DeclineWithReason,
    FillIn,
    EditWords,
    EditJson,
    EditAgain,
    Undo,
    View,
}

impl Turn {
    pub fn new(view: ApprovalView) -> Self {
        let form = if view.approval.needs_answer() { view.form() } else { None };
        Self { view, form, content: None, draft: None }
    }

    /// Each key that does something now, with its words.
    pub fn menu(&self) -> Vec<(char, &'static str, Step)> {
        let mut menu = if self.view.approval.quorum.is_some() {
            // The terminal has no vote, so an edit or an answer would be written in vain.
            Vec::new()
        } else if self.view.approval.needs_answer() {
            self.answering()
        } else {
            self.approving()
        };
        let tell = if self.view.approval.kind == Kind::Tool {
            "decline and tell the model why"
        } else {
            "decline with a reason"
        };
        menu.extend([('d', "decline", Step::Decline), ('r', tell, Step::DeclineWithReason)]);
        if is_too_tall(&content(&self.view)) {
            menu.push(('v', "view all", Step::View));
        }
        menu
    }

    fn answering(&self) -> Vec<(char, &'static str, Step)> {
        let approve = Step::Approve(Scope::Once);
        match (&self.form, &self.content) {
            (None, _) => vec![('a', "accept", approve)],
            (Some(form), _) if form.fields().is_empty() => vec![('a', "accept", approve)],
            (Some(_), None) => vec![('f', "fill in", Step::FillIn)],
            (Some(_), Some(_)) => vec![('a', "send this answer", approve), ('f', "change it", Step::FillIn)],
        }
    }

    fn approving(&self) -> Vec<(char, &'static str, Step)> {
        let mut menu = Vec::new();
        if let Some(draft) = &self.draft {
            // While an edit cannot be read, no key approves: the reviewer did not want the original.
            if draft.content(&self.view).is_ok_and(|content| content.is_some()) {
                menu.push(('a', "approve the edit", Step::Approve(Scope::Once)));
            }
            menu.extend([('e', "edit again", Step::EditAgain), ('u', "undo the edit", Step::Undo)]);
            return menu;
        }
        menu.push(('a', "approve", Step::Approve(Scope::Once)));
        if self.view.approval.can_grant() {
            let is_call = self.view.approval.kind == Kind::Tool;
            let words =
                if is_call { "approve any arguments for the session" } else { "approve for the session" };
            menu.push(('s', words, Step::Approve(Scope::Session)));
        }
        if edit::passages(&self.view).is_empty() {
            menu.push(('e', "edit", Step::EditJson));
        } else {
            menu.extend([('e', "edit", Step::EditWords), ('j', "edit as JSON", Step::EditJson)]);
        }
        menu
    }

    /// Returns whether the approval has been decided. After an error, what the reviewer wrote is still there.
    pub async fn take(&mut self, step: Step, handles: &Handles) -> Result<bool> {
        match step {
            Step::Approve(scope) => return self.give(self.approval(scope)?, handles).await,
            Step::Decline => return self.give(Decision::new(Choice::Decline), handles).await,
            Step::DeclineWithReason => {
                let reason = line("Reason (leave it empty to go back): ").await?;
                if let Some(reason) = reason.filter(|reason| !reason.trim().is_empty()) {
                    let decision = Decision { reason: Some(reason), ..Decision::new(Choice::Decline) };
                    return self.give(decision, handles).await;
                }
            }
            Step::FillIn => self.fill_in().await?,
            Step::EditWords => self.edit(Draft::of_words(&self.view)?).await?,
            Step::EditJson => self.edit(Draft::of_json(&self.view)?).await?,
            Step::EditAgain => {
                if let Some(draft) = self.draft.take() {
                    self.edit(draft).await?;
                }
            }
            Step::View => {
                let text = Visible::block(&content(&self.view)).to_string();
                PAGER.open(&temporary_file(&text, ".txt")?).await?;
            }
            Step::Undo => {
                self.draft = None;
                say("The edit is undone.")?;
            }
        }
        Ok(false)
    }

    fn approval(&self, scope: Scope) -> Result<Decision> {
        let mut decision = Decision { scope, ..Decision::new(Choice::Approve) };
        if let Some(draft) = &self.draft {
            decision.edit = draft.content(&self.view)?;
        }
        if self.view.approval.needs_answer() {
            let content = self.form.as_ref().map(|_| self.content.as_deref().unwrap_or(b"{}"));
            decision.answer = Some(answer::accepting(content));
        }
        Ok(decision)
    }

    async fn give(&mut self, decision: Decision, handles: &Handles) -> Result<bool> {
        let approval = &self.view.approval;
        let decision = Decision { digest: Some(approval.digest.to_string()), ..decision };
        say(decide(handles, approval.id.clone(), decision).await?)?;
        self.draft = None;
        Ok(true)
    }

    async fn fill_in(&mut self) -> Result<()> {
        let Some(form) = &self.form else { return Ok(()) };
        if let Some(content) = answer::fill_in(form, self.content.as_deref()).await? {
            self.content = Some(content);
        }
        self.content.as_ref().map_or(Ok(()), |content| answer::show(form, content))
    }

    async fn edit(&mut self, mut draft: Draft) -> Result<()> {
        let closed = draft.revise().await;
        let content = draft.content(&self.view);
        if draft.is_untouched() || (closed.is_ok() && content == Ok(None)) {
            closed?;
            return Ok(say("Nothing was changed.")?);
        }
        let draft = self.draft.insert(draft);
        draft.show_difference()?;
        closed?;
        content.map_err(|why| format!("the edit cannot be read, since {why}"))?;
        Ok(())
    }

    /// Ends the turn. An edit that was not sent stays on the disk.
    pub fn end(self) -> Result<()> {
        self.draft.map_or(Ok(()), Draft::keep)
    }
}
