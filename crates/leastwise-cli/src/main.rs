//! The `leastwise` program.

fn main() {
    leastwise_cli::main(&Vec::from_iter(std::env::args_os()))
}
