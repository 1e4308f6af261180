//! What the GPU path launches.

use std::sync::{Arc, Mutex};
use std::thread::ThreadId;

use cubecl::logging::{LaunchObservation, LaunchObserver};
use subgrade::models::{Kind, Member};

use crate::tables::{dataset, fit, gpu, lab_csv, member};

/// Counts this thread's launches, as CubeCL itself reports them.
struct Launches(ThreadId, Mutex<usize>);

impl LaunchObserver for Launches {
    fn launched(&self, _: &'static str) {
        *self.1.lock().unwrap() += usize::from(std::thread::current().id() == self.0);
    }
}

#[test]
fn a_step_takes_two_launches_for_any_cohort_and_a_stopped_member_none() {
    let Some(device) = gpu() else { return };
    let data = dataset(lab_csv(200)).unwrap();
    let counter = Arc::new(Launches(std::thread::current().id(), Mutex::new(0)));
    let _observation = LaunchObservation::new(counter.clone());
    for kind in ["lstm", "ann", "soft-gbdt"].map(|name| Kind::named(name).unwrap()) {
        let launches = |members: Vec<Member>| {
            fit(kind, &data, &members, &device);
            std::mem::take(&mut *counter.1.lock().unwrap())
        };
        let shaped = |index: usize, steps: usize, epochs: usize| {
            let (batch, size) = (8 + index % 5 * 8, 1 + index % 13);
            let settings = format!(
                "hidden={size} trees={size} layers={} batch_size={batch} epochs={epochs} init=random ensemble=1 patience=0",
                1 + index % 3
            );
            member(kind, 0..batch * steps, &settings, 1)
        };
        for count in [10, 200] {
            // An epoch also clears its scratch and reports: two launches more.
            assert_eq!(
                launches((0..count).map(|index| shaped(index, 1 + index % 5, 1)).collect()),
                2 * 5 + 2
            );
        }
        assert_eq!(launches(vec![shaped(0, 20, 1), shaped(1, 1, 3)]), (2 * 20 + 2) + 2 * (2 + 2));
    }
    // The baselines' ops also serve the whole cohort with each launch: a level, a step or all distances.
    for (name, expected) in
        [("forest", 2 * 3), ("xgb", 2 * 3), ("catb", 2 * 3), ("mars", 2), ("lwp", 1)]
    {
        let kind = Kind::named(name).unwrap();
        let members: Vec<_> = (0..12)
            .map(|seed| {
                member(kind, seed..150, "n_estimators=2 iterations=2 max_depth=3 depth=3 nk=5", 1)
            })
            .collect();
        fit(kind, &data, &members, &device);
        assert_eq!(std::mem::take(&mut *counter.1.lock().unwrap()), expected, "{name}");
    }
}
