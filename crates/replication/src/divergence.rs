//! Finding where a follower's log parts from its leader's, by leader epochs (KIP-101, KIP-279, KIP-595).
//!
//! The high watermark never decides where to cut. It only forbids a cut that would lose committed records.

use kampa_protocol::{LeaderEpoch, Offset};
use kampa_storage::EpochEnd;

/// Whether a follower whose log ends at `end`, in `last_epoch`, has anything that the leader lacks.
pub(crate) fn diverges(last_epoch: LeaderEpoch, end: Offset, leaders: EpochEnd) -> bool {
    leaders.epoch < last_epoch || leaders.end < end
}

/// Where a follower cuts its log, given where it and the leader each end the epoch that the leader named.
///
/// If it lacks that epoch then `own` is the end of an earlier one, and the next fetch asks about that.
pub(crate) fn cut(leaders: EpochEnd, own: Option<EpochEnd>, own_end: Offset) -> Offset {
    match own {
        Some(own) if own.epoch < leaders.epoch => own.end,
        Some(own) => own.end.min(leaders.end),
        None => own_end.min(leaders.end),
    }
}

/// Whether a follower may drop the records from `cut` on, the first of which is from `epoch_at_cut`.
///
/// Only an unclean election since they were written explains a leader that lacks committed records.
pub(crate) fn may_cut(
    cut: Offset,
    high_watermark: Offset,
    epoch_at_cut: Option<LeaderEpoch>,
    unclean_epoch: Option<LeaderEpoch>,
) -> bool {
    cut >= high_watermark || unclean_epoch > epoch_at_cut
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends(epoch: i32, end: i64) -> EpochEnd {
        EpochEnd { epoch: LeaderEpoch(epoch), end: Offset(end) }
    }

    #[test]
    fn a_fetch_diverges_if_the_leader_lacks_its_epoch_or_ends_that_sooner() {
        for (leaders, expected) in [(ends(3, 10), false), (ends(3, 12), false), (ends(3, 9), true), (ends(2, 12), true)]
        {
            assert_eq!(diverges(LeaderEpoch(3), Offset(10), leaders), expected, "{leaders:?}");
        }
    }

    #[test]
    fn a_follower_cuts_to_the_sooner_end_of_a_shared_epoch() {
        assert_eq!(cut(ends(2, 7), Some(ends(2, 9)), Offset(20)), Offset(7));
        assert_eq!(cut(ends(2, 9), Some(ends(2, 7)), Offset(20)), Offset(7));
    }

    #[test]
    fn a_follower_that_lacks_the_epoch_cuts_to_the_end_of_its_previous_one() {
        assert_eq!(cut(ends(2, 7), Some(ends(1, 9)), Offset(20)), Offset(9));
    }

    #[test]
    fn committed_records_are_cut_only_after_a_later_unclean_election() {
        let cases = [(10, None, true), (9, None, false), (9, Some(3), false), (9, Some(4), true)];
        for (at, unclean, expected) in cases {
            let allowed = may_cut(Offset(at), Offset(10), Some(LeaderEpoch(3)), unclean.map(LeaderEpoch));
            assert_eq!(allowed, expected, "a cut at {at} after {unclean:?}");
        }
    }
}
