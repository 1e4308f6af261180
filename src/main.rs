fn main() -> std::process::ExitCode {
    subgrade::cli::main()
}
