//! One run: a single thread, a paused clock, seeded dice, and a network in memory.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Once};
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;
use tokio::io::DuplexStream;
use tokio::task::{JoinHandle, LocalSet, spawn_local};
use tokio::time::{Instant, sleep};

use super::clocks::{self, Machine};
use super::dialog::DialogAnswers;
use super::faults::Fault;
use super::history::{Books, History, Moment, Seen};
use super::plan::{Plan, SERVERS, STAGE, WEBHOOK_PORT};
use super::reviewer::Reviewers;
use super::sidecar::Sidecar;
use super::task::Tasks;
use super::{catalog, host, inbox, operator, provider, sidecar};
use crate::chance::SEEDED;
use crate::config::Live;
use crate::flight::{Caller, Flight, Stage};
use crate::ledger::simulated::Disk;
use crate::ledger::{LedgerError, Tx};
use crate::net::{Connector, Socket};
use crate::time::{Clock, Time};

/// So that the day and the month end while asks are open.
const ORIGIN: &str = "2027-01-31T23:59:45Z";

/// What an HTTP actor sends back. With `None`, the connection breaks.
pub type Reply = Option<Response<String>>;

pub struct World {
    pub plan: Rc<Plan>,
    pub config: Live,
    /// True time, which no process sees.
    pub clock: Clock,
    /// One for each replica.
    pub machines: Vec<Machine>,
    pub disk: Rc<Disk>,
    pub sidecars: RefCell<Vec<Rc<Sidecar>>>,
    pub reviewers: Reviewers,
    pub dialogs: DialogAnswers,
    pub tasks: Tasks,
    pub commits: Cell<u64>,
    callers: RefCell<Vec<JoinHandle<()>>>,
    dice: RefCell<StdRng>,
    numbers: Cell<u64>,
    moments: RefCell<Vec<Moment>>,
    /// Set once the callers have left. No fault strikes after that.
    is_settling: Cell<bool>,
}

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

pub fn run(plan: Plan) -> History {
    // tokio keeps a task's panic to itself.
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            HAS_PANICKED.set(true);
            report(panic);
        }));
    });
    SEEDED.set(Some(StdRng::seed_from_u64(plan.seed)));
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let history = runtime.block_on(async { LocalSet::new().run_until(World::new(plan).live()).await });
    NETWORK.set(None);
    assert!(!HAS_PANICKED.get(), "a task panicked with the seed {}", history.plan.seed);
    history
}

fn only_tasks_are_open(tx: &Tx<'_>) -> Result<bool, LedgerError> {
    let flights = tx.flights_due::<Flight>(Time::from_millis(i64::MAX), usize::MAX)?;
    let open: Vec<_> = flights.into_iter().flatten().filter(|flight| !flight.is_over()).collect();
    let is_task = |flight: &Flight| *flight.stage() == Stage::Sent && *flight.caller() == Caller::Away(None);
    Ok(!open.is_empty() && open.iter().all(is_task))
}

impl World {
    fn new(plan: Plan) -> Rc<Self> {
        let (origin, started) = (ORIGIN.parse().unwrap(), Instant::now());
        Rc::new(Self {
            config: Arc::new(ArcSwap::from_pointee(plan.config())),
            clock: Clock::Virtual { origin, started },
            machines: (0..plan.replicas).map(|_| Machine::new(origin, started)).collect(),
            disk: Disk::new(),
            sidecars: RefCell::default(),
            reviewers: Reviewers::default(),
            dialogs: DialogAnswers::default(),
            tasks: Tasks::default(),
            commits: Cell::default(),
            dice: StdRng::seed_from_u64(plan.seed.rotate_left(32) ^ 1).into(),
            callers: RefCell::default(),
            numbers: Cell::default(),
            moments: RefCell::default(),
            is_settling: Cell::default(),
            plan: Rc::new(plan),
        })
    }

    async fn live(self: Rc<Self>) -> History {
        self.open_network();
        for &machine in &self.machines {
            spawn_local(sidecar::keep_running(Rc::clone(&self), machine));
        }
        for server in SERVERS.into_iter().filter(|server| self.plan.policy(server).governs_tools) {
            spawn_local(catalog::keep_listing(Rc::clone(&self), server));
        }
        if !self.plan.has_webhook {
            spawn_local(inbox::keep_watching(Rc::clone(&self)));
        }
        spawn_local(clocks::keep_jumping(Rc::clone(&self)));
        spawn_local(operator::work(Rc::clone(&self)));
        (0..self.plan.calls).for_each(|_| self.spawn_caller(host::call(Rc::clone(&self))));
        while let Some(caller) = { self.callers.borrow_mut().pop() } {
            drop(caller.await);
        }

        let commits = self.commits.get();
        self.is_settling.set(true);
        self.machines.iter().for_each(|machine| machine.put_right());
        // A model that is answering has one stage left, and the review of its answer another. The sweeper
        // may need a second try to find what a wrong clock has left.
        let deadline = Instant::now() + STAGE * 2 + Duration::from_secs(20);
        let books = loop {
            sleep(Duration::from_secs(3)).await;
            let sidecar = self.sidecar().await;
            let ledger = sidecar.ledger.clone();
            // A call whose task nobody followed to its end stays open for a day, which is too long to simulate.
            if matches!(ledger.read(only_tasks_are_open).await, Ok(true)) {
                sidecar.gate.withdraw_task("task:".to_owned());
            }
            if Instant::now() > deadline || matches!(ledger.read(Books::count_open).await, Ok(0)) {
                break ledger.read(Books::read).await.unwrap();
            }
        };
        History { plan: Rc::clone(&self.plan), moments: self.moments.take(), books, commits }
    }

    /// The run lasts until every caller has left.
    pub fn spawn_caller(&self, caller: impl Future<Output = ()> + 'static) {
        self.callers.borrow_mut().push(spawn_local(caller));
    }

    pub fn note(&self, seen: Seen) {
        self.moments.borrow_mut().push(Moment {
            time: self.clock.now(),
            durable: self.disk.last_receipt(),
            seen,
        });
    }

    /// A number that nothing else in this run has.
    pub fn number(&self) -> u64 {
        self.numbers.update(|last| last + 1);
        self.numbers.get()
    }

    pub fn one_in(&self, chances: u32) -> bool {
        self.dice.borrow_mut().random_ratio(1, chances)
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> Option<T> {
        items.choose(&mut *self.dice.borrow_mut()).cloned()
    }

    pub fn up_to(&self, millis: u64) -> Duration {
        Duration::from_millis(self.dice.borrow_mut().random_range(0..=millis))
    }

    /// Whether the fault is due. Use [`World::strikes`] where it is sure to take effect.
    pub fn threatens(&self, fault: Fault) -> bool {
        if self.is_settling.get() {
            return false;
        }
        let rate = self.plan.faults.iter().find(|(own, _)| *own == fault);
        rate.is_some_and(|(_, rate)| self.dice.borrow_mut().random_range(0..1000) < *rate)
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        let strikes = self.threatens(fault);
        if strikes {
            self.note(Seen::Fault(fault));
        }
        strikes
    }

    /// How long a step takes: usually up to `millis`, and now and then longer than a whole stage may.
    pub fn lag(&self, millis: u64) -> Duration {
        self.up_to(if self.strikes(Fault::LongDelay) {
            self.pick(&[5000, 10_000, 40_000]).unwrap()
        } else {
            millis
        })
    }

    pub async fn delay(&self, millis: u64) {
        sleep(self.lag(millis)).await;
    }

    /// Any process that is up, once there is one.
    pub async fn sidecar(&self) -> Rc<Sidecar> {
        loop {
            let any = self.pick(&self.sidecars.borrow());
            match any.filter(|sidecar| sidecar.is_up()) {
                Some(sidecar) => return sidecar,
                None => sleep(Duration::from_millis(200)).await,
            }
        }
    }

    /// Joins assent's HTTP client to the webhook and the provider.
    fn open_network(self: &Rc<Self>) {
        let (connections, mut accepted) = tokio::sync::mpsc::unbounded_channel();
        let world = Rc::clone(self);
        NETWORK.set(Some(Box::new(move |url| {
            let (near, far) = tokio::io::duplex(1 << 16);
            let is_open =
                !world.strikes(Fault::ConnectionRefused) && connections.send((url.port(), far)).is_ok();
            if is_open { Ok(near) } else { Err(std::io::ErrorKind::ConnectionRefused.into()) }
        })));
        let world = Rc::clone(self);
        spawn_local(async move {
            while let Some((port, stream)) = accepted.recv().await {
                spawn_local(Rc::clone(&world).serve(port, stream));
            }
        });
    }

    async fn serve(self: Rc<Self>, port: Option<u16>, stream: DuplexStream) {
        let respond = |request: Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let body = body.collect().await.map_err(|_| "cut")?.to_bytes();
            let request =
                Request::from_parts(head, serde_json::from_slice::<Value>(&body).unwrap_or_default());
            let reply = match port {
                Some(WEBHOOK_PORT) => self.reviewers.serve(&self, request).await,
                _ => provider::serve(&self, request.body()).await,
            };
            reply.map(|reply| reply.map(Full::<Bytes>::from)).ok_or("cut")
        };
        drop(
            http1::Builder::new()
                .serve_connection(TokioIo::new(stream), hyper::service::service_fn(respond))
                .await,
        );
    }
}

#[expect(clippy::unnecessary_wraps, reason = "it is what actors return")]
pub fn reply(status: u16, body: &Value) -> Reply {
    Some(Response::builder().status(status).body(body.to_string()).unwrap())
}

type Dial = Box<dyn Fn(&url::Url) -> std::io::Result<DuplexStream>>;

thread_local! {
    /// A connector must be `Send`, and the world is not. So the world's end of it stays on the simulation's thread.
    static NETWORK: std::cell::RefCell<Option<Dial>> = const { std::cell::RefCell::new(None) };
}

/// Takes the place of TCP.
pub struct Network;

impl Connector for Network {
    fn open<'a>(
        &'a self,
        url: &'a url::Url,
    ) -> futures_util::future::BoxFuture<'a, std::io::Result<Box<dyn Socket>>> {
        let socket = NETWORK.with_borrow(|dial| dial.as_ref().unwrap()(url));
        Box::pin(async { Ok(Box::new(socket?) as Box<dyn Socket>) })
    }
}
