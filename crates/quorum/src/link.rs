//! Finding the active controller, and calling it.

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use kampa_client::{Address, CallError, Connection};
use kampa_config::BrokerConfig;
use kampa_host::{BoxFuture, Host};
use kampa_protocol::frame::{self, ResponseFrame};
use kampa_protocol::{BrokerId, Encoder, ErrorCode, Request};
use tokio::sync::watch;

use crate::rpc::{self, Answer};
use crate::voter::Voter;

/// The pause after a call that found no controller.
const RETRY_PAUSE: Duration = Duration::from_millis(25);

/// When a node that finds no controller says so, which is after longer than an election takes, and how often again.
const FIRST_COMPLAINT: Duration = Duration::from_secs(2);
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(5);

/// A connection that is opened when it is needed, and dropped if a call on it does not finish.
pub(crate) struct Line {
    host: Arc<dyn Host>,
    open: Option<(Address, Connection)>,
}

impl Line {
    pub(crate) fn new(host: Arc<dyn Host>) -> Self {
        Self { host, open: None }
    }

    pub(crate) async fn call<R: Request>(
        &mut self,
        address: &Address,
        request: &R,
        patience: Duration,
    ) -> Result<R::Response, CallError> {
        let call = async {
            let mut connection = match self.open.take() {
                Some((to, connection)) if to == *address => connection,
                _ => Connection::open(&*self.host, address).await?,
            };
            let response = connection.call(rpc::VERSION, request).await?;
            self.open = Some((address.clone(), connection));
            Ok(response)
        };
        let timed_out = || Err(io::Error::from(io::ErrorKind::TimedOut).into());
        self.host.timeout_at(self.host.now() + patience, call).await.unwrap_or_else(timed_out)
    }
}

/// Where the active controller is believed to be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Whereabouts {
    #[default]
    Unknown,
    Here,
    At(Address),
}

/// The controllers that the settings list, each with its `node.id` if they give that.
#[derive(Clone, Debug, Default)]
pub struct Listed(pub Vec<(Option<BrokerId>, Address)>);

impl Listed {
    /// Those of a node's settings.
    pub fn of(config: &BrokerConfig) -> Self {
        let entry = |kampa_config::Controller { id, endpoint }: &_| {
            (id.map(BrokerId), Address { host: endpoint.host_to_dial().into(), port: endpoint.port })
        };
        Self(config.controllers.iter().map(entry).collect())
    }

    pub(crate) fn addresses(&self) -> impl ExactSizeIterator<Item = &Address> {
        self.0.iter().map(|(_, address)| address)
    }

    /// Whether this is a list of voters rather than of bootstrap servers.
    pub(crate) fn has_ids(&self) -> bool {
        self.0.iter().any(|(id, _)| id.is_some())
    }

    /// Whether no controller is listed but the one that listens at `own`.
    pub(crate) fn has_only(&self, own: Option<&Address>) -> bool {
        match &self.0[..] {
            [] => true,
            [(id, address)] => id.is_some() || own.is_none_or(|own| own == address),
            _ => false,
        }
    }

    /// Where a voter is. The settings come before the log, so that a controller can be given another address.
    pub(crate) fn locate<'a>(&'a self, voter: BrokerId, logged: &'a Address) -> &'a Address {
        let listed = self.0.iter().find(|(id, _)| *id == Some(voter)).map(|(_, address)| address);
        listed.filter(|listed| !listed.is_wildcard() || logged.port == 0).unwrap_or(logged)
    }
}

/// What a node's links share.
pub(crate) struct Directions {
    pub(crate) host: Arc<dyn Host>,
    pub(crate) listed: Listed,
    /// On a voter that belongs to a quorum, Raft keeps this. Elsewhere the links do.
    pub(crate) whereabouts: watch::Sender<Whereabouts>,
    pub(crate) voter: Weak<Voter>,
}

/// One caller's way to the active controller.
pub(crate) struct Link {
    directions: Arc<Directions>,
    line: Line,
    /// Where the last voter that was asked said to go.
    hint: Option<Address>,
    /// How many of the listed controllers have been tried.
    turns: usize,
    /// A hint that led nowhere, as to a port that only other voters can reach, is not followed again before this turn.
    heeds_hints_from: usize,
    /// The listed controllers, by place, that have led to another cluster. One stray must not stop every broker.
    strays: BTreeSet<usize>,
    attempts: usize,
}

impl Link {
    pub(crate) fn new(directions: Arc<Directions>) -> Self {
        Self {
            line: Line::new(directions.host.clone()),
            directions,
            hint: None,
            turns: 0,
            heeds_hints_from: 0,
            strays: BTreeSet::new(),
            attempts: 0,
        }
    }

    /// Asks until an active controller answers. The request may reach several, or one of them twice.
    pub(crate) async fn ask<R: Request<Response = Answer>>(&mut self, request: &R, patience: Duration) -> Answer {
        let host = self.directions.host.clone();
        let mut complain_at = host.now() + FIRST_COMPLAINT;
        loop {
            let trouble = match self.ask_once(request, patience).await {
                Ok(answer) => return answer,
                Err(trouble) => trouble,
            };
            if host.now() >= complain_at {
                complain_at = host.now() + COMPLAINT_INTERVAL;
                let listed = list(self.directions.listed.addresses());
                tracing::warn!(
                    "waiting for a majority of the controllers at {listed} ({trouble}); \
                     start them, or what runs in ZooKeeper's place"
                );
            }
            if self.hint.is_none() || self.attempts.is_multiple_of(2) {
                host.sleep(RETRY_PAUSE).await;
            }
        }
    }

    /// Asks where the controller is most likely to be, and gives up early on hearing that it is elsewhere.
    pub(crate) async fn ask_once<R: Request<Response = Answer>>(
        &mut self,
        request: &R,
        patience: Duration,
    ) -> Result<Answer, String> {
        let Directions { listed, whereabouts, voter, .. } = &*self.directions;
        let (mut news, voter) = (whereabouts.subscribe(), voter.upgrade());
        let believed = news.borrow_and_update().clone();
        self.attempts += 1;
        let hint = self.hint.take().filter(|_| believed == Whereabouts::Unknown);
        let target = match (&believed, hint.clone()) {
            (_, Some(hint)) => Whereabouts::At(hint),
            (Whereabouts::Unknown, None) if !listed.0.is_empty() => {
                self.turns += 1;
                Whereabouts::At(listed.0[self.turns % listed.0.len()].1.clone())
            }
            (known, _) => known.clone(),
        };
        let call = async {
            match (&target, &voter) {
                (Whereabouts::At(address), _) => {
                    self.line.call(address, request, patience).await.map_err(|error| format!("{address}: {error}"))
                }
                (_, Some(voter)) => call_locally(voter, request).await.map_err(|error| error.to_string()),
                (_, None) => Err("this node is stopping".to_owned()),
            }
        };
        let moved = async { drop(news.wait_for(|now| *now != Whereabouts::Unknown && *now != target).await) };
        let outcome = tokio::select! {
            biased;
            outcome = call => outcome,
            () = moved => return Err("another controller has been elected".to_owned()),
        };
        if hint.is_some() && outcome.is_err() {
            self.heeds_hints_from = self.turns + listed.0.len();
        }
        let outcome = outcome.and_then(|answer| match answer.error_code {
            ErrorCode::NOT_CONTROLLER => {
                self.hint = answer.controller.map(Address::from).filter(|_| self.turns >= self.heeds_hints_from);
                Err("none has been elected".to_owned())
            }
            ErrorCode::INCONSISTENT_CLUSTER_ID if voter.is_none() => {
                self.strays.extend((believed == Whereabouts::Unknown).then(|| self.turns % listed.0.len()));
                if self.strays.len() > listed.0.len() / 2 { Ok(answer) } else { Err(answer.message.into()) }
            }
            _ => {
                self.strays.clear();
                Ok(answer)
            }
        });
        if voter.is_none() {
            let learned = if outcome.is_ok() { target } else { Whereabouts::Unknown };
            whereabouts.send_if_modified(|now| *now == believed && std::mem::replace(now, learned) != *now);
        }
        outcome
    }
}

pub(crate) fn list<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> String {
    Vec::from_iter(addresses.into_iter().map(Address::to_string)).join(", ")
}

async fn call_locally<R: Request>(voter: &Voter, request: &R) -> Result<R::Response, CallError> {
    let mut encoder = Encoder::new();
    frame::write_request(&mut encoder, 0, None, rpc::VERSION, request);
    let request = encoder.take().0.slice(frame::PREFIX_LEN..);
    // Boxed, so that no caller carries room for every handler.
    let answer: BoxFuture<'_, _> = Box::pin(voter.answer(request, None, &mut encoder));
    answer.await.map_err(io::Error::other)?;
    Ok(ResponseFrame::parse(encoder.take().0.slice(frame::PREFIX_LEN..))?.decode::<R>(rpc::VERSION)?)
}
