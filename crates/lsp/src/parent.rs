//! Detects the exit of the client's process. Standard input stays open after that if another
//! process has inherited the pipe.

use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// On Windows a reused process id can make the chain of parents cyclic.
const MAX_ANCESTORS: usize = 64;

pub(crate) struct ParentProcess {
    system: System,
    id: Pid,
    /// Distinguishes it from a later process with the same id.
    start_time: u64,
}

impl ParentProcess {
    /// Returns `None` unless `process_id` is an ancestor of this process. The id of a client in
    /// another pid namespace or on another host identifies an unrelated process here, or none.
    pub fn find(process_id: u32) -> Option<ParentProcess> {
        let mut system = System::new().ok()?;
        let mut id = Pid::from_u32(std::process::id());
        for _ in 0..MAX_ANCESTORS {
            id = query_process(&mut system, id)?.parent()?;
            if id.as_u32() == process_id {
                let start_time = query_process(&mut system, id)?.start_time();
                return Some(ParentProcess { system, id, start_time });
            }
        }
        None
    }

    pub async fn wait_for_exit(mut self) {
        while query_process(&mut self.system, self.id).is_some_and(|process| {
            process.start_time() == self.start_time && process.status() != ProcessStatus::Zombie
        }) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

fn query_process(system: &mut System, id: Pid) -> Option<&Process> {
    let details = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, details);
    system.process(id)
}
