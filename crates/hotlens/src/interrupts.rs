//! Handles Ctrl-C and termination signals.

use std::sync::LazyLock;
use std::time::Duration;

use crossbeam_channel::Receiver;

/// Returns a channel that receives Ctrl-C and termination signals. The process exits one second
/// after a signal, which leaves time to stop compilers and remove temporary files.
pub fn get_interrupt_receiver() -> anyhow::Result<&'static Receiver<()>> {
    static INTERRUPTS: LazyLock<Result<Receiver<()>, ctrlc::Error>> = LazyLock::new(|| {
        let (sender, receiver) = crossbeam_channel::unbounded();
        ctrlc::set_handler(move || {
            _ = sender.send(());
            std::thread::sleep(Duration::from_secs(1));
            std::process::exit(1);
        })?;
        Ok(receiver)
    });
    Ok(INTERRUPTS.as_ref()?)
}
