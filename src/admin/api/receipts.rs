//! `GET /v1/receipts?after=SEQ`: the chain as a feed, in JSON Lines.

use http::{HeaderName, HeaderValue, StatusCode, Uri};

use crate::admin::auth::ApiReader;
use crate::admin::fields::Fields;
use crate::admin::memory::room_to_show;
use crate::admin::respond::{HttpError, Response, in_room, with_header, with_next_page, with_type};
use crate::admin::site;
use crate::ledger::{self, Receipt, ScopedLedger};
use crate::text::to_json_lines;

const PAGE_RECEIPTS: usize = 1000;
/// What a page is taken to need before it has been read. A receipt is usually under a kilobyte.
const PAGE_BYTES: usize = PAGE_RECEIPTS << 10;
/// How much of the chain one read looks through. Asks wait behind each read, and a reader's servers may have few
/// receipts among millions.
const STRETCH: u64 = 10_000;
/// The `after` with which to ask next.
const AFTER: HeaderName = HeaderName::from_static("assent-after");
const JSON_LINES: HeaderValue = HeaderValue::from_static("application/jsonl");

pub async fn list(ApiReader { port, .. }: ApiReader, uri: Uri) -> Result<Response, HttpError> {
    let after: u64 = match Fields::in_query(&uri).get("after") {
        Some(seq) => {
            seq.parse().map_err(|_| HttpError::bad_request("`after` takes a receipt's `seq`, or 0"))?
        }
        None => 0,
    };
    let end = port.ledger.last_seq().await?;
    if after > end {
        // An empty page would let the reader believe that it is up to date, and miss what is written in their place.
        let why = format!(
            "`after` is {after}, beyond the chain's end at {end}; this is another ledger, or receipts were lost from it"
        );
        return Err(HttpError::bad_request(why));
    }

    let room = room_to_show(PAGE_BYTES).await;
    let (receipts, reached) = read_page(&port.ledger, after, end).await?;
    let write = move || to_json_lines(receipts.iter().map(Receipt::to_json));
    let page = in_room(room, with_type(StatusCode::OK, JSON_LINES, port.offload.run(write).await));
    let page = with_header(page, AFTER, &reached.to_string());
    if reached == end {
        return Ok(page);
    }
    Ok(with_next_page(
        page,
        site::public_prefix(&port.config.load()),
        &format!("/v1/receipts?after={reached}"),
    ))
}

/// The next receipts that the reader may see, and the `seq` up to which there are no others. It reads on past other
/// servers' receipts, so a page is short only at the end, and the last line's `seq` is always a way forward.
async fn read_page(ledger: &ScopedLedger, after: u64, end: u64) -> ledger::Result<(Vec<Receipt>, u64)> {
    let mut receipts = Vec::new();
    let mut reached = after;
    while reached < end {
        let stretch = reached + 1..=end.min(reached + STRETCH);
        reached = *stretch.end();
        let wanted = PAGE_RECEIPTS - receipts.len();
        receipts.extend(ledger.read(move |tx| tx.receipts(stretch, wanted)).await?);
        if receipts.len() == PAGE_RECEIPTS {
            reached = receipts.last().map_or(reached, |last| last.seq);
            break;
        }
    }
    Ok((receipts, reached))
}
