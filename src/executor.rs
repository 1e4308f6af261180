//! Running numbered tasks as a Slurm job array. Slurm does the scheduling; this submits, waits, and
//! submits again what was lost.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::data::write_atomically;
use crate::{Error, Result};

const SUBMISSIONS: usize = 4;
/// Calls of `squeue` in a row that may fail, as they do while a controller restarts.
const FAILED_POLLS: usize = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Array<'a> {
    /// On a file system that the nodes share. It gets the script and the logs.
    pub folder: &'a Path,
    /// Each task runs this, with its number added.
    pub command: Vec<OsString>,
    /// For `sbatch`.
    pub options: &'a [String],
}

/// What a program printed, or its complaint.
fn call(command: &mut Command) -> Result<std::result::Result<String, String>> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| {
        Error::Usage(format!("--executor slurm needs `{program}`, which did not start: {cause}"))
    })?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    Ok(if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(format!("{program}: {}", text(&output.stderr)))
    })
}

impl Array<'_> {
    fn submit(&self, tasks: &[usize]) -> Result<String> {
        let script = self.folder.join("task.sh");
        write_atomically(&script, b"#!/bin/sh\nexec \"$@\" \"$SLURM_ARRAY_TASK_ID\"\n")?;
        let numbers: Vec<String> = tasks.iter().map(usize::to_string).collect();
        let mut sbatch = Command::new("sbatch");
        sbatch.args(["--parsable", "--job-name=subgrade", "--output=%A_%a.log"]).args(self.options);
        sbatch
            .arg(format!("--array={}", numbers.join(",")))
            .arg("--chdir")
            .arg(self.folder)
            .arg(script)
            .args(&self.command);
        // A federation adds the cluster's name.
        Ok(call(&mut sbatch)?.map_err(Error::Failed)?.split(';').next().unwrap_or_default().into())
    }

    fn wait(job: &str, undone: &mut dyn FnMut() -> Result<Vec<usize>>) -> Result<()> {
        let (mut pause, mut failures) = (FIRST_PAUSE, 0);
        while !undone()?.is_empty() {
            match call(Command::new("squeue").args(["--noheader", "--format=%i", "--jobs", job]))? {
                Ok(queued) if queued.is_empty() => break,
                Ok(_) => failures = 0,
                // Slurm forgets a job soon after its end.
                Err(complaint) if complaint.contains("Invalid job id") => break,
                Err(complaint) if failures == FAILED_POLLS => return Err(Error::Failed(complaint)),
                Err(_) => failures += 1,
            }
            std::thread::sleep(pause);
            pause = LONGEST_PAUSE.min(pause.mul_f64(1.2));
        }
        Ok(())
    }

    /// Returns when `undone` lists no task.
    pub fn run(
        &self,
        mut undone: impl FnMut() -> Result<Vec<usize>>,
        notice: impl Fn(&str),
    ) -> Result<()> {
        let mut tasks = undone()?;
        for submission in 1..=SUBMISSIONS {
            let job = self.submit(&tasks)?;
            Self::wait(&job, &mut undone)?;
            tasks = undone()?;
            if tasks.is_empty() {
                return Ok(());
            } else if submission < SUBMISSIONS {
                notice(&format!("Slurm job {job} lost {} of its tasks; resubmitting", tasks.len()));
            }
        }
        Err(Error::Failed(format!(
            "{} tasks were lost {SUBMISSIONS} times; their logs are in {}, and the same command resumes the sweep",
            tasks.len(),
            self.folder.display()
        )))
    }
}
