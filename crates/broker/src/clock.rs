//! Tells the log when the wall clock jumps.

use std::sync::Arc;
use std::time::Duration;

use kampa_host::{Calendar, Date, Host};

const INTERVAL: Duration = Duration::from_secs(1);

pub(crate) async fn report_jumps(host: Arc<dyn Host>) {
    let calendar = Calendar::new(host.clone());
    loop {
        host.sleep(INTERVAL).await;
        let Date { jump_millis, doubted_for, .. } = calendar.date();
        let jump = roughly(Duration::from_millis(jump_millis.unsigned_abs()));
        match jump_millis {
            0 => {}
            1.. => tracing::warn!(
                "the clock has jumped {jump} forward; retention and expiry disregard that for {}, so if the clock is \
                 wrong set it right by then, and if it is right a restart makes them follow it at once",
                roughly(doubted_for)
            ),
            ..0 => tracing::warn!(
                "the clock has jumped {jump} back; if it is wrong set it right, since it stamps commits and judges \
                 producers' timestamps"
            ),
        }
    }
}

fn roughly(span: Duration) -> String {
    let units = [(86_400, "days"), (3_600, "hours"), (60, "minutes")];
    let (unit, name) = units.into_iter().find(|(unit, _)| span.as_secs() >= 2 * unit).unwrap_or((1, "seconds"));
    format!("{} {name}", (span.as_secs() + unit / 2) / unit)
}
