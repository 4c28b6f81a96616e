//! The faults of the `admin` section.

use std::collections::BTreeSet;

use crate::config::server::check_name;
use crate::config::{AdminSettings, Approver, Oidc, Role, Secret, Settings, is_loopback, is_scope};

/// Each key that is wrong, with why.
pub fn faults(settings: &Settings) -> Vec<(String, &'static str)> {
    let admin = &settings.admin;
    let mut faults = Vec::new();
    for (index, approver) in admin.approvers.iter().enumerate() {
        if let Err(why) = check_approver(approver, admin.oidc.is_some()) {
            faults.push((format!("admin.approvers.{index}"), why));
        }
    }
    if let Some(Err((key, why))) = admin.oidc.as_ref().map(check_oidc) {
        faults.push((format!("admin.oidc.{key}"), why));
    }

    let named = admin.approvers.iter().filter_map(|approver| approver.token.as_ref());
    let tokens: Vec<_> =
        named.chain(&admin.token).chain(&settings.listen_token).map(Secret::expose).collect();
    if tokens.iter().collect::<BTreeSet<_>>().len() < tokens.len() {
        let why =
            "two of `listen_token`, `admin.token` and the approvers' tokens are the same; give each its own";
        faults.push(("admin".to_owned(), why));
    }
    faults
}

/// The tokens that are meant to vote where there is a quorum, and are too short to.
pub fn faults_under_quorum(admin: &AdminSettings) -> Vec<(String, &'static str)> {
    let mut faults = Vec::new();
    for (index, approver) in admin.approvers.iter().enumerate() {
        if admin.oidc.is_none()
            && approver.role == Role::Approve
            && approver.token.is_some()
            && !admin.token_votes(approver)
        {
            let why = "this token votes under a `quorum`, so it needs at least 22 characters; make one with: openssl rand -hex 16";
            faults.push((format!("admin.approvers.{index}.token"), why));
        }
    }
    faults
}

fn check_approver(approver: &Approver, has_oidc: bool) -> Result<(), &'static str> {
    match (&approver.name, &approver.group) {
        (Some(_), Some(_)) => return Err("it has both `name` and `group`; give each an entry of its own"),
        (None, None) => return Err("add a `name` or a `group`"),
        (Some(name), None) if Approver::is_reserved(name) => {
            return Err(
                "give each a name other than admin, webhook, link and host, which receipts use for other deciders",
            );
        }
        (None, Some(group)) if group.trim().is_empty() => return Err("its `group` is empty"),
        (None, Some(_)) if approver.token.is_some() => {
            return Err("a group's members sign in through `admin.oidc`, so it takes no `token`");
        }
        _ => {}
    }
    if approver.token.is_none() && !has_oidc {
        return Err("nobody can sign in as this; give it a `name` and a `token`, or set `admin.oidc`");
    }
    let Some(servers) = &approver.servers else { return Ok(()) };
    if servers.is_empty() {
        return Err("its `servers` is empty; list some, or remove the key to allow all");
    }
    if servers.iter().any(|server| check_name(server.as_str()).is_err()) {
        return Err("its `servers` takes whole names of servers, and no patterns");
    }
    Ok(())
}

fn check_oidc(oidc: &Oidc) -> Result<(), (&'static str, &'static str)> {
    let issuer = &oidc.issuer.0;
    if issuer.scheme() != "https" && !is_loopback(issuer) {
        return Err(("issuer", "anyone on the way could pose as this issuer; use https"));
    }
    if issuer.query().is_some() || issuer.fragment().is_some() || issuer.path().contains("/.well-known/") {
        return Err(("issuer", "give the issuer's own URL, with no query and no `/.well-known/…`"));
    }
    let named = [
        ("client_id", &oidc.client_id),
        ("name_claim", &oidc.name_claim),
        ("groups_claim", &oidc.groups_claim),
    ];
    for (key, value) in named {
        if value.trim().is_empty() {
            return Err((key, "it is empty"));
        }
    }
    if !oidc.scopes.iter().flatten().all(|scope| is_scope(scope)) {
        return Err(("scopes", "a scope is one word; list each by itself"));
    }
    Ok(())
}
