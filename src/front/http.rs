//! `assent serve`: the listener for hosts. It finds each request its server and session.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::net::SocketAddr;
use std::sync::Arc;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Incoming;
use tokio::net::TcpListener;
use tokio_util::task::TaskTracker;

use super::exchange::{self, ResponseBody};
use super::mount::Mount;
use super::{checks, cors};
use crate::carrier::LinkServices;
use crate::config::Config;
use crate::id::ServerName;
use crate::memory::MESSAGES;
use crate::net::{headers, listener, read_message};
use crate::text::Visible;
use crate::upstream::ServerPool;
use crate::wire::{mcp_headers, rpc};

const METADATA: &str = "/.well-known/oauth-protected-resource";

pub struct Proxy {
    services: LinkServices,
    children: TaskTracker,
    mounts: ArcSwap<Mounts>,
}

/// The servers of one config.
struct Mounts {
    config: Arc<Config>,
    by_name: BTreeMap<String, Arc<Mount>>,
}

impl Proxy {
    /// `children` has a task in it for as long as any child process lives.
    pub fn new(services: LinkServices, children: TaskTracker) -> Arc<Self> {
        let none = Mounts { config: services.config.load_full(), by_name: BTreeMap::new() };
        let proxy = Self { services, children, mounts: ArcSwap::from_pointee(none) };
        proxy.refresh();
        Arc::new(proxy)
    }

    /// Serves until the gate is stopping and the calls in progress have ended.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        let stop = self.services.gate.stopping().clone();
        let connections = listener::Cap::Hosts(self.services.config.load().settings.limits.connections);
        let bounds = listener::Bounds { memory: &MESSAGES, connections, buffer: None };
        listener::serve(listener, bounds, stop, move |request, local| {
            Arc::clone(&self).handle(request, local)
        })
        .await;
    }

    /// Has each call that is still open end with an error, within about a second.
    pub fn cut_off(&self) {
        for mount in self.mounts.load().by_name.values() {
            mount.cut_off();
        }
    }

    /// Ends every session, and starts to stop every child.
    pub fn close(&self) {
        for mount in self.mounts.load().by_name.values() {
            mount.close();
        }
    }

    pub fn path_of(server: &ServerName) -> String {
        format!("/{server}/mcp")
    }

    /// Brings the servers in line with the config in force. One whose command or URL is unchanged keeps its
    /// sessions and children.
    pub fn refresh(&self) {
        let config = self.services.config.load_full();
        let mut before = self.mounts.load().by_name.clone();
        let mut by_name = BTreeMap::new();
        for (name, server) in &config.servers {
            let mount = match before.entry(name.to_string()) {
                Entry::Occupied(known) if known.get().pool().server().upstream == server.upstream => {
                    known.remove()
                }
                _ => {
                    let pool = ServerPool::new(
                        Arc::clone(server),
                        Arc::clone(&self.services.config),
                        self.children.clone(),
                    );
                    Mount::new(self.services.clone(), pool)
                }
            };
            by_name.insert(name.to_string(), mount);
        }
        for gone in before.values() {
            gone.close();
        }
        self.mounts.store(Arc::new(Mounts { config, by_name }));
    }

    async fn handle(
        self: Arc<Self>,
        request: Request<Incoming>,
        local: SocketAddr,
    ) -> Response<ResponseBody> {
        let mounts = self.mounts.load_full();
        if !listener::is_own_site(request.headers(), local, &mounts.config.settings) {
            let why = "the request's Host or Origin is foreign; to allow it, add it to `allowed_hosts`";
            return rejection(StatusCode::FORBIDDEN, why);
        }
        let page = cors::invited_page(request.headers(), &mounts.config.settings);
        let mut response = if page.is_some()
            && let Some(answer) = cors::preflight(&request)
        {
            exchange::whole(StatusCode::NO_CONTENT, answer, None)
        } else {
            Self::route(&mounts, request).await
        };
        if let Some(page) = page {
            cors::show_to(page, response.headers_mut());
        }
        response
    }

    async fn route(mounts: &Mounts, request: Request<Incoming>) -> Response<ResponseBody> {
        let (mut head, body) = request.into_parts();
        let settings = &mounts.config.settings;
        if !checks::has_token(&head.headers, settings) {
            let why = "send the config's `listen_token` in the header assent-token";
            return rejection(StatusCode::UNAUTHORIZED, why);
        }
        let principal = match checks::principal(&head.headers, settings) {
            Ok(None) if settings.principal.required => {
                let why = "name the principal in the header that the config's `principal.header` gives";
                return rejection(StatusCode::UNAUTHORIZED, why);
            }
            Ok(principal) => principal,
            Err(why) => return rejection(StatusCode::BAD_REQUEST, why),
        };
        let Some(mount) = mounts.find(head.uri.path()) else { return Box::pin(mounts.elsewhere(head)).await };
        checks::prepare(&mut head.headers, settings, mount.pool().http().map(Arc::as_ref));
        head.headers = headers::detached(&head.headers);

        let limit = settings.limits.message.0;
        let inbound = match head.method {
            Method::POST => match read_message(body, limit).await {
                Ok(inbound) => Some(inbound),
                Err(error) => return rejection(StatusCode::BAD_REQUEST, &error.to_string()),
            },
            Method::GET | Method::DELETE | Method::OPTIONS => None,
            _ => {
                let mut response = rejection(StatusCode::METHOD_NOT_ALLOWED, "MCP uses POST, GET and DELETE");
                response.headers_mut().insert(header::ALLOW, HeaderValue::from_static("POST, GET, DELETE"));
                return response;
            }
        };
        let Some(session) = mount.session(principal, head.headers.get(mcp_headers::SESSION)) else {
            return rejection(StatusCode::NOT_FOUND, "this session has ended; send a new initialize");
        };
        exchange::run(Arc::clone(mount), session, head, inbound, limit).await
    }
}

impl Mounts {
    fn find(&self, path: &str) -> Option<&Arc<Mount>> {
        match path.strip_suffix('/').unwrap_or(path).strip_suffix("/mcp")? {
            "" => self.sole(),
            name => self.by_name.get(name.strip_prefix('/')?),
        }
    }

    fn sole(&self) -> Option<&Arc<Mount>> {
        if self.by_name.len() == 1 { self.by_name.values().next() } else { None }
    }

    /// Any other path. Unless assent signs in to a server itself, a host must be able to read its documents about OAuth.
    async fn elsewhere(&self, mut head: Parts) -> Response<ResponseBody> {
        if head.method == Method::GET
            && let Some((mount, path)) = self.find_document(head.uri.path())
            && let Some(server) = mount.pool().http()
            && !server.has_oauth()
        {
            checks::prepare(&mut head.headers, &self.config.settings, Some(server));
            return match server.document(server.client().target(&path), head.headers).await {
                Ok((status, headers, body)) => {
                    exchange::response(status, headers, ResponseBody::Whole(Full::new(body)))
                }
                Err(error) => {
                    rejection(StatusCode::BAD_GATEWAY, &mount.pool().unreachable(&error).to_string())
                }
            };
        }
        let paths: Vec<_> = self.config.servers.keys().map(Proxy::path_of).collect();
        let why =
            format!("nothing is served at {}; try {}", Visible::name(head.uri.path()), paths.join(" or "));
        rejection(StatusCode::NOT_FOUND, &why)
    }

    /// The server whose document a path names, and the document's path on that server.
    fn find_document(&self, path: &str) -> Option<(&Arc<Mount>, String)> {
        if let Some(mount) = path.strip_prefix(METADATA).and_then(|resource| self.find(resource)) {
            let resource = mount.pool().http()?.client().url().path().trim_end_matches('/');
            return Some((mount, format!("{METADATA}{resource}")));
        }
        if is_well_known(path) { Some((self.sole()?, path.to_owned())) } else { None }
    }
}

/// The server's credentials go with the request, so the path must stay in its folder however it is decoded.
fn is_well_known(path: &str) -> bool {
    path.starts_with("/.well-known/") && !path.contains("..") && !path.contains(['%', '\\'])
}

fn rejection(status: StatusCode, why: &str) -> Response<ResponseBody> {
    let error: Bytes = rpc::fault(None, rpc::INVALID_REQUEST, why).bytes().clone();
    exchange::whole(status, HeaderMap::new(), Some(error))
}
