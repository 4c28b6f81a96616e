//! The skimmer: one pass over a message that notes where its deciding keys are.

use super::key::{Key, resembles, unescape};
use super::scan::{Scanner, Span};
use super::{Unreadable, meta};

type Result<T> = std::result::Result<T, Unreadable>;

/// Where an error that lists URL elicitations stands in its message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorPlace {
    /// It is the response's own error.
    #[default]
    Response,
    /// It is the error of a failed task.
    Task,
}

/// Where things are in one message. An empty span is a key that is absent.
#[derive(Clone, Debug, Default)]
pub struct Envelope {
    pub id: Span,
    pub method: Span,
    pub params: Span,
    pub result: Span,
    pub error: Span,
    pub version: Span,
    pub capabilities: Span,
    pub client_info: Span,
    pub progress_token: Span,
    pub request_state: Span,
    pub input_requests: Span,
    pub input_responses: Span,
    pub elicitations: Span,
    pub elicitations_place: ErrorPlace,
    /// Whether any host could read the result's `resultType` as `task`.
    pub is_task_result: bool,
    pub has_jsonrpc: bool,
    /// Whether it has a member that JSON-RPC does not know, or a `jsonrpc` other than `"2.0"`.
    pub has_stray_member: bool,
}

impl Envelope {
    /// Skims the object at the scanner, and returns its span too.
    pub fn skim(scanner: &mut Scanner<'_>) -> Result<(Self, Span)> {
        let mut found = Self::default();
        let span = scanner.object(|scanner, key| {
            if key.decides("id")? {
                once(&mut found.id, scanner.value()?, &key)
            } else if key.decides("method")? {
                once(&mut found.method, scanner.value()?, &key)
            } else if key.decides("params")? {
                let span = found.body(scanner, true)?;
                once(&mut found.params, span, &key)
            } else if key.decides("result")? {
                let span = found.body(scanner, false)?;
                once(&mut found.result, span, &key)
            } else if key.decides("error")? {
                let span = found.error(scanner, ErrorPlace::Response, true)?;
                once(&mut found.error, span, &key)
            } else {
                let span = scanner.value()?;
                let is_jsonrpc = key.is("jsonrpc");
                found.has_jsonrpc |= is_jsonrpc;
                found.has_stray_member |= !is_jsonrpc || scanner.slice(span) != br#""2.0""#;
                Ok(())
            }
        })?;
        Ok((found, span))
    }

    /// Skims `params` or `result`.
    fn body(&mut self, scanner: &mut Scanner<'_>, is_params: bool) -> Result<Span> {
        let mut errors = 0;
        scanner.object(|scanner, key| {
            if !is_params && (key.is("resultType") || resembles(&key.bytes, "resultType")) {
                let span = scanner.value()?;
                self.is_task_result |= unescape(scanner.slice(span)).is_some_and(|kind| *kind == *b"task");
                Ok(())
            } else if key.decides("inputRequests")? {
                once(&mut self.input_requests, scanner.value()?, &key)
            } else if key.decides("requestState")? {
                once(&mut self.request_state, scanner.value()?, &key)
            } else if is_params && key.decides("inputResponses")? {
                once(&mut self.input_responses, scanner.value()?, &key)
            } else if is_params && key.is("_meta") {
                self.meta(scanner).map(drop)
            } else if resembles(&key.bytes, "result") {
                final_result(scanner)
            } else if resembles(&key.bytes, "error") {
                errors += 1;
                self.error(scanner, ErrorPlace::Task, errors == 1 && key.is("error")).map(drop)
            } else {
                scanner.value().map(drop)
            }
        })
    }

    fn meta(&mut self, scanner: &mut Scanner<'_>) -> Result<Span> {
        scanner.object(|scanner, key| {
            let span = scanner.value()?;
            if key.is(meta::VERSION) {
                once(&mut self.version, span, &key)
            } else if key.is(meta::CAPABILITIES) {
                once(&mut self.capabilities, span, &key)
            } else if key.is(meta::CLIENT_INFO) {
                // It decides nothing, so it may be there twice.
                self.client_info = span;
                Ok(())
            } else if key.is("progressToken") {
                once(&mut self.progress_token, span, &key)
            } else {
                Ok(())
            }
        })
    }

    /// Skims an error for `data.elicitations`. `error` and `data` are common words, so an odd spelling of
    /// them matters only when it does lead there.
    fn error(&mut self, scanner: &mut Scanner<'_>, place: ErrorPlace, plain: bool) -> Result<Span> {
        let mut datas = 0;
        scanner.object(|scanner, key| {
            if !resembles(&key.bytes, "data") {
                return scanner.value().map(drop);
            }
            datas += 1;
            let plain = plain && datas == 1 && key.is("data");
            let data = scanner.object(|scanner, key| {
                let span = scanner.value()?;
                if !key.decides("elicitations")? {
                    return Ok(());
                } else if !plain {
                    return Err(Unreadable::Ambiguous("error.data".to_owned()));
                }
                self.elicitations_place = place;
                once(&mut self.elicitations, span, &key)
            });
            data.map(drop)
        })
    }
}

/// Skips the `result` of a finished task. A host hands that on as its call's result, asks and all.
fn final_result(scanner: &mut Scanner<'_>) -> Result<()> {
    let skipped = scanner.object(|scanner, key| {
        let span = scanner.value()?;
        if resembles(&key.bytes, "inputRequests") && scanner.slice(span) != b"null" {
            return Err(Unreadable::NotAMessage("a task's final result cannot have inputRequests"));
        }
        Ok(())
    });
    skipped.map(drop)
}

#[inline]
fn once(slot: &mut Span, span: Span, key: &Key<'_>) -> Result<()> {
    if slot.end != 0 {
        return Err(Unreadable::Ambiguous(key.text().into_owned()));
    }
    *slot = span;
    Ok(())
}
