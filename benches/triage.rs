//! Times `autotester triage` against grep on a generated build log of 1 GiB, and watches its memory.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

const LOG_BYTES: usize = 1 << 30;
const ROUNDS: usize = 5;
const MOST_TIMES_GREP: f64 = 1.2;
const MOST_MIB: f64 = 64.;

fn main() -> io::Result<ExitCode> {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("build.log");
    write_log(&log)?;
    let mut grep = f64::MAX;
    let mut triage = f64::MAX;
    let mut peak = 0_f64;
    for _ in 0..ROUNDS {
        let baseline = run(Command::new("grep").env("LC_ALL", "C").args(["-ciE", "error|fail|fatal"]).arg(&log))?;
        let ours = run(Command::new(env!("CARGO_BIN_EXE_autotester")).args(["triage", "--json"]).arg(&log))?;
        assert!(ours.stdout.contains("undefined reference to `solve'"), "triage missed the cause: {}", ours.stdout);
        (grep, triage, peak) = (grep.min(baseline.seconds), triage.min(ours.seconds), peak.max(ours.peak_mib));
    }
    fs::remove_file(log)?;
    let ratio = triage / grep;
    println!("1 GiB, processor time, best of {ROUNDS}: grep {grep:.2} s, triage {triage:.2} s");
    println!("{ratio:.2} times grep (at most {MOST_TIMES_GREP}); peak memory {peak:.1} MiB (at most {MOST_MIB})");
    Ok(if ratio <= MOST_TIMES_GREP && peak <= MOST_MIB { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Verbose compiles with `-Werror`, warnings and passing tests, no two alike, and now and then a link error.
fn write_log(path: &Path) -> io::Result<()> {
    let mut log = BufWriter::new(File::create(path)?);
    let mut written = 0;
    let mut n = 0;
    while written < LOG_BYTES {
        n += 1;
        let mut text = format!(
            "[{:3}%] Building CXX object src/CMakeFiles/kernels.dir/Kernel_{n}.cpp.o\n\
             /usr/bin/g++ -I/src/impl -isystem /opt/cuda/include -O3 -Wall -Werror -std=c++17 -c /src/Kernel_{n}.cpp\n",
            n % 100
        );
        if n % 10 == 0 {
            text += &format!(
                "/src/Kernel_{n}.cpp:7:5: warning: unused variable 'rows{n}' [-Wunused-variable]\n    \
                 7 |   int rows{n} = 0;\n[ RUN      ] Sum.Case{n}\n[       OK ] Sum.Case{n} (0 ms)\n\
                 {n} Test #{n}: failure_modes_{n} .......   Passed    0.01 sec\n"
            );
        }
        if n % 1000 == 0 {
            text += &format!("Kernel_{n}.o: undefined reference to `solve'\nmake[2]: *** [app_{n}] Error 1\n");
        }
        log.write_all(text.as_bytes())?;
        written += text.len();
    }
    log.flush()
}

struct Run {
    seconds: f64,
    peak_mib: f64,
    stdout: String,
}

/// Processor time, unlike the clock's, means something on a busy machine. The output must fit in a pipe.
fn run(command: &mut Command) -> io::Result<Run> {
    let before = children_seconds()?;
    let mut child = command.stdout(Stdio::piped()).spawn()?;
    let mut peak_kib = 0.;
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")?.trim().parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        std::thread::sleep(Duration::from_millis(2));
    }
    let stdout = String::from_utf8_lossy(&child.wait_with_output()?.stdout).into_owned();
    Ok(Run { seconds: children_seconds()? - before, peak_mib: peak_kib / 1024., stdout })
}

/// `cutime` and `cstime` of proc(5), which counts hundredths of a second.
fn children_seconds() -> io::Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(after_name.skip(13).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.)
}
