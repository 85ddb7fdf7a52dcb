//! Orders of events that the simulation meets too rarely to rely on it.

use super::*;
use crate::io::Text;

#[test]
fn a_response_that_is_retired_while_stdout_is_behind_is_still_cancelled() {
    let request = json!({"method": "GET", "url": Text::from("u"), "headers": [], "body": ""});
    let mut scheduler = Scheduler::new(0);
    let id = scheduler.start(Op::Http(serde_json::from_value(request).unwrap()));
    scheduler.set_congested(true);
    scheduler.pull(id, UNLIMITED_MS);
    scheduler.retire(id, 500);
    scheduler.set_congested(false);
    assert_eq!(scheduler.effects.back(), Some(&Effect::More(id)));

    scheduler.now = Time(500);
    scheduler.next_wake();
    assert_eq!(scheduler.effects.back(), Some(&Effect::Cancel(id)));
}
