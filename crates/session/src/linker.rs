//! Links the compiled units into a program, and indexes their remarks.

use std::sync::Arc;
use std::time::Instant;

use hotlens_analysis::program::{LinkedUnit, Program};
use hotlens_analysis::remarks::index::RemarkIndex;
use hotlens_analysis::samples::build_stub_unit;
use hotlens_project::profiles::sampled::ResolvedSampleProfile;

use crate::compile_scheduler::CompileScheduler;
use crate::link_throttle::LinkThrottle;

pub(crate) struct Linker {
    pub program: Arc<Program>,
    pub remarks: Arc<RemarkIndex>,
    pub throttle: LinkThrottle,
    /// The units of `program`, without the stub unit that a sample profile provides for the files
    /// that are not compiled.
    compiled_units: Vec<LinkedUnit>,
}

impl Linker {
    pub fn new() -> Linker {
        Linker {
            program: Arc::default(),
            remarks: Arc::default(),
            throttle: LinkThrottle::new(),
            compiled_units: Vec::new(),
        }
    }

    /// Takes the new results of `scheduler`, if all its jobs have finished or the throttle allows.
    pub fn link_pending_results(
        &mut self,
        scheduler: &mut CompileScheduler,
        samples: Option<&ResolvedSampleProfile>,
    ) {
        let start_time = Instant::now();
        if !scheduler.has_pending_results()
            || start_time < self.throttle.get_next_link_time() && scheduler.count_pending_jobs() > 0
        {
            return;
        }
        if let Some(units) = scheduler.take_new_units() {
            self.compiled_units = units;
            self.link_program(self.build_stub_unit(samples));
        }
        if let Some(remarks) = scheduler.take_new_remarks() {
            self.remarks = Arc::new(RemarkIndex::new(remarks));
        }
        self.throttle = LinkThrottle::from_link_start(start_time);
    }

    /// Call this when the active sample profile has changed to `samples`.
    pub fn replace_stub_unit(&mut self, samples: Option<&ResolvedSampleProfile>) {
        let stub_unit = self.build_stub_unit(samples);
        if stub_unit.is_some() || self.program.units.len() > self.compiled_units.len() {
            self.link_program(stub_unit);
        }
    }

    fn build_stub_unit(&self, samples: Option<&ResolvedSampleProfile>) -> Option<LinkedUnit> {
        build_stub_unit(samples?, &self.compiled_units)
    }

    fn link_program(&mut self, stub_unit: Option<LinkedUnit>) {
        let units = self.compiled_units.iter().cloned().chain(stub_unit).collect();
        self.program = Arc::new(Program::link_units(units));
    }
}
