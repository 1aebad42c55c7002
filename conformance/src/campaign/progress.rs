//! Which of a shard's programs are done.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Runs of positions, rising and apart. There is a gap for each batch that is running, so they are few.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Done(Vec<Range<u64>>);

impl Done {
    pub fn insert(&mut self, run: Range<u64>) {
        if run.is_empty() {
            return;
        }
        self.0.insert(self.0.partition_point(|it| it.start < run.start), run);
        self.0.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
            touches
        });
    }

    /// The first run from `start` on that is not done.
    pub fn first_gap(&self, mut start: u64) -> Range<u64> {
        for run in &self.0 {
            if run.start > start {
                return start..run.start;
            }
            start = start.max(run.end);
        }
        start..u64::MAX
    }
}
