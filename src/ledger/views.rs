//! Views that stand in for the tables, for a reader who may see only some servers.
//!
//! No query has to remember who reads. Each is run behind a `WITH` clause that gives every table's name to the part of
//! it that the reader may see. So lists, counts, searches and pages all leave the rest out, as if it were not there.

use std::sync::Arc;

use crate::config::Location;
use crate::id::ServerName;

/// Where a table's rows name their server.
enum Whose {
    Column(&'static str),
    /// In the member `server` of this column's JSON.
    Json(&'static str),
    /// The same, but a row that names none is about every server, so everyone sees it.
    JsonOrAll(&'static str),
}

/// `stretches` only says where to look for receipts. The other tables name no server, and are read only by a key that
/// comes from one of these.
const TABLES: [(&str, Whose); 14] = [
    ("approvals", Whose::Json("record")),
    ("blocks", Whose::JsonOrAll("target")),
    ("contents", Whose::Column("server")),
    ("flights", Whose::Column("server")),
    ("grants", Whose::Json("record")),
    ("hosts", Whose::Column("server")),
    ("pinned_servers", Whose::Column("server")),
    ("pins", Whose::Column("server")),
    ("receipts", Whose::Column("server")),
    ("servers", Whose::Column("name")),
    ("sessions", Whose::Column("server")),
    ("stored", Whose::Column("server")),
    ("tools", Whose::Column("server")),
    ("usage", Whose::Column("server")),
];

/// The definitions that stand in for the tables.
#[derive(Clone)]
pub struct Views(Arc<str>);

impl Views {
    pub fn of<'a>(servers: impl Iterator<Item = &'a ServerName>, location: &Location) -> Self {
        // A list in SQL may not be empty, and NULL matches nothing.
        let mut names = vec!["NULL".to_owned()];
        names.extend(servers.map(|server| format!("'{}'", server.as_str().replace('\'', "''"))));
        let names = names.join(", ");
        let (schema, server_in): (&str, fn(&str) -> String) = match location {
            // Without its schema, SQLite would take the table's name for the view's own.
            Location::File(_) => {
                ("main.", |json| format!("CASE WHEN json_valid({json}) THEN {json} ->> 'server' END"))
            }
            // PostgreSQL's own JSON functions fail on a record that has an escaped NUL anywhere in it.
            Location::Postgres(_) => ("", |json| format!(r#"substring({json} from '"server":"([^"]*)"')"#)),
        };
        let views = TABLES.map(|(table, whose)| {
            let is_seen = match whose {
                Whose::Column(column) => format!("{column} IN ({names})"),
                Whose::Json(column) => format!("{} IN ({names})", server_in(column)),
                Whose::JsonOrAll(column) => format!("COALESCE({}, '') IN ('', {names})", server_in(column)),
            };
            // If a view were materialized, a query of it could use none of the table's indexes.
            format!("{table} AS NOT MATERIALIZED (SELECT * FROM {schema}{table} WHERE {is_seen})")
        });
        Self(views.join(", ").into())
    }

    pub fn around(&self, query: &str) -> String {
        match query.strip_prefix("WITH ") {
            Some(own_views) => format!("WITH {}, {own_views}", self.0),
            None => format!("WITH {} {query}", self.0),
        }
    }
}

#[cfg(test)]
mod tests;
