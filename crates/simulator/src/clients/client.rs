//! A connection that is made again whenever its broker goes away, or is no longer the right one.

#![expect(clippy::disallowed_methods, reason = "turmoil drives tokio's clock")]

use std::rc::Rc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use kampa_protocol::frame::{self, ResponseFrame};
use kampa_protocol::{Encoder, PartitionId, Request};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{sleep, timeout};
use turmoil::net::TcpStream;

use super::route::{self, Target};
use crate::Event;
use crate::ledger::{Ledger, Log};
use crate::topology::{PORT, name_of};

/// Short enough to leave a deposed leader while that still believes that it leads.
const TIMEOUT: Duration = Duration::from_secs(3);

/// Longer than a troubled cluster ever takes, so no request that was given up on can take effect later.
const PATIENT_TIMEOUT: Duration = Duration::from_secs(40);

/// One unreliable call in this many comes late, and as many lose their answers.
const MISHAP_ODDS: u8 = 25;

pub(super) struct Client {
    pub(super) ledger: Rc<Ledger>,
    pub(super) rng: Rng,
    timeout: Duration,
    target: Target,
    /// Who the target was last found to be.
    broker: Option<i32>,
    stream: Option<(i32, TcpStream)>,
    received: BytesMut,
    cache_era_at_send: Option<u64>,
}

impl Client {
    pub(super) fn new(ledger: Rc<Ledger>, rng: Rng) -> Self {
        Self {
            ledger,
            rng,
            timeout: TIMEOUT,
            target: Target::Any,
            broker: None,
            stream: None,
            received: BytesMut::new(),
            cache_era_at_send: None,
        }
    }

    /// Another client, with a connection of its own to `target`.
    pub(super) fn fork(&mut self, target: Target) -> Self {
        Self { target, ..Self::new(self.ledger.clone(), self.rng.fork()) }
    }

    /// Has it wait for every answer, as a client must whose requests would undo its later ones if they came late.
    pub(super) fn patient(self) -> Self {
        Self { timeout: PATIENT_TIMEOUT, ..self }
    }

    /// Sends the requests that follow to `target`.
    pub(super) fn aim(&mut self, target: Target) {
        if std::mem::replace(&mut self.target, target) != target {
            self.broker = None;
        }
    }

    /// Like [`Self::exchange`], with whichever broker is the target.
    pub(super) async fn pipeline<R: Request>(&mut self, version: i16, requests: &[R]) -> Vec<R::Response> {
        if self.broker.is_none() {
            self.broker = route::locate(self, self.target).await;
        }
        let Some(broker) = self.broker else { return Vec::new() };
        self.exchange(broker, version, requests).await
    }

    /// Sends the requests without waiting, and returns the responses that come before the connection is lost.
    pub(super) async fn exchange<R: Request>(&mut self, broker: i32, version: i16, requests: &[R]) -> Vec<R::Response> {
        let mut responses = Vec::new();
        if timeout(self.timeout, self.converse(broker, version, requests, &mut responses)).await != Ok(Some(())) {
            self.stream = None;
        }
        responses
    }

    /// The response, unless the connection is lost, which leaves open whether the request took effect.
    pub(super) async fn try_call<R: Request>(&mut self, version: i16, request: &R) -> Option<R::Response> {
        self.pipeline(version, std::slice::from_ref(request)).await.pop()
    }

    /// Like [`Self::try_call`], but now and then the answer is lost.
    pub(super) async fn call_lossily<R: Request>(&mut self, version: i16, request: &R) -> Option<R::Response> {
        let response = self.try_call(version, request).await?;
        let is_lost = self.rng.u8(..MISHAP_ODDS) == 0;
        self.ledger.add(Event::AnswerLost, is_lost.into());
        (!is_lost).then_some(response)
    }

    /// Like [`Self::call_lossily`], but now and then the request is given up on before it arrives.
    pub(super) async fn call_unreliably<R>(&mut self, version: i16, request: &R) -> Option<R::Response>
    where
        R: Request + Clone + 'static,
    {
        if self.rng.u8(..MISHAP_ODDS) > 0 {
            return self.call_lossily(version, request).await;
        }
        // The shortest race with what the client does next, and the longest come several transactions later.
        let delay_max = 1 << self.rng.u8(4..13);
        self.send_and_abandon(version, request.clone(), delay_max);
        None
    }

    /// Sends a request on a connection of its own within `delay_max_ms`, and never hears the answer.
    pub(super) fn send_and_abandon<R: Request + 'static>(&mut self, version: i16, request: R, delay_max_ms: u64) {
        self.ledger.count(Event::LateRequest);
        let mut abandoned = Self { broker: self.broker, ..self.fork(self.target) };
        tokio::task::spawn_local(async move {
            abandoned.pause(delay_max_ms).await;
            abandoned.try_call(version, &request).await;
        });
    }

    /// Repeats a request until `settle` makes something of its response.
    pub(super) async fn insist<R: Request, T>(
        &mut self,
        version: i16,
        request: &R,
        mut settle: impl FnMut(R::Response) -> Option<T>,
    ) -> T {
        loop {
            match self.try_call(version, request).await.and_then(&mut settle) {
                Some(outcome) => return outcome,
                None => self.back_off().await,
            }
        }
    }

    /// Waits a little after a failure, and has the target looked up again.
    pub(super) async fn back_off(&mut self) {
        self.forget_broker();
        self.pause(200).await;
    }

    pub(super) fn forget_broker(&mut self) {
        self.broker = None;
    }

    pub(super) async fn pause(&mut self, millis_max: u64) {
        sleep(Duration::from_millis(self.rng.u64(1..=millis_max))).await;
    }

    /// One of the logs that are `suitable`, if there are any.
    pub(super) fn choose_log(&mut self, suitable: impl Fn(&Log) -> bool) -> Option<PartitionId> {
        let logs = self.ledger.logs.borrow();
        self.rng.choice(Vec::from_iter(logs.iter().filter(|(_, log)| suitable(log)).map(|(&id, _)| id)))
    }

    /// Whether the last response says anything of `log`. It may have been on its way while the cache was lost.
    pub(super) fn can_rely_on(&self, log: &Log) -> bool {
        !log.write_caching || self.cache_era_at_send.is_some_and(|era| self.ledger.cache_era() == Some(era))
    }

    async fn converse<R: Request>(
        &mut self,
        broker: i32,
        version: i16,
        requests: &[R],
        into: &mut Vec<R::Response>,
    ) -> Option<()> {
        self.cache_era_at_send = self.ledger.cache_era();
        if self.stream.as_ref().is_none_or(|(connected, _)| *connected != broker) {
            self.received.clear();
            self.stream = Some((broker, TcpStream::connect((name_of(broker), PORT)).await.ok()?));
        }
        for (correlation_id, request) in (0..).zip(requests) {
            let mut encoder = Encoder::new();
            frame::write_request(&mut encoder, correlation_id, None, version, request);
            self.stream.as_mut()?.1.write_all(encoder.bytes()).await.ok()?;
        }
        for correlation_id in 0..requests.len() as i32 {
            let bytes = self.next_frame().await?;
            self.ledger.trace((turmoil::elapsed(), &bytes));
            let frame = ResponseFrame::parse(bytes).expect("a response has a header");
            assert_eq!(frame.correlation_id, correlation_id, "responses keep the order of their requests");
            into.push(frame.decode::<R>(version).expect("the response is well formed"));
        }
        Some(())
    }

    async fn next_frame(&mut self) -> Option<Bytes> {
        loop {
            if let Some(frame) = frame::split(&mut self.received, usize::MAX).expect("a frame has a size") {
                return Some(frame);
            }
            self.received.reserve(4096);
            self.stream.as_mut()?.1.read_buf(&mut self.received).await.ok().filter(|&count| count > 0)?;
        }
    }
}
