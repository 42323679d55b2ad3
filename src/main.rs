use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    skilldelta::os::run_helper(&arguments).unwrap_or_else(|| skilldelta::cli::main(arguments))
}
