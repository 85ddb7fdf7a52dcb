//! `cargo check -p no-std-check --features check` fails with a duplicate `panic_impl` when anything
//! under the core links std.
#![no_std]

extern crate bingo_core;

#[cfg(feature = "check")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
