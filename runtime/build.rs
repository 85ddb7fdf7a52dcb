//! Says so when a C dependency is built without a setting that only its environment can give.

use std::env::var;

/// Each variable, the value that `.cargo/config.toml` gives it, and what happens without that.
fn settings() -> [(&'static str, &'static str, &'static str); 2] {
    let is_native = var("HOST") == var("TARGET");
    [
        (
            "AWS_LC_SYS_NO_JITTER_ENTROPY",
            "1",
            "the first TLS handshake takes about 35 ms longer",
        ),
        (
            if is_native {
                "HOST_CFLAGS"
            } else {
                "TARGET_CFLAGS"
            },
            "-DHAVE_POLL",
            "connections fail once about 1,000 descriptors are open",
        ),
    ]
}

fn main() {
    for (name, value, otherwise) in settings() {
        println!("cargo::rerun-if-env-changed={name}");
        if !var(name).is_ok_and(|set| set.split_whitespace().any(|it| it == value)) {
            println!(
                "cargo::warning=without {name}={value} {otherwise}. Set it, or run cargo in a checkout of bingo, \
                 whose .cargo/config.toml does"
            );
        }
    }
}
